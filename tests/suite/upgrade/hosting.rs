//! What the shell, the container or the service manager that started the server sees.

use std::os::unix::net::UnixDatagram;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

use super::{Duel, Installation, upgrade};
use crate::admin::Operated;
use crate::support::live::PATIENCE;
use crate::support::process::MUSTER;
use crate::support::{skips, until};

fn signal(pid: u64, signal: Signal) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

fn is_running(pid: u64) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{pid}/stat"));
    status.is_ok_and(|text| !text.contains(") Z "))
}

#[test]
fn the_first_process_passes_signals_on_and_ends_with_the_server() {
    let mut own = Operated::start("");
    let mut duel = Duel::start(&own.server);
    let second = upgrade(&own);
    own.server.signal(Signal::USR2);
    until(|| !is_running(second));
    own.server.signal(Signal::HUP);
    own.server.wait_for_log("reloaded");
    let third = own.server.current_ready().pid.into();

    // Ctrl-C reaches both, and must not count as two.
    own.server.signal(Signal::INT);
    signal(third, Signal::INT);
    own.server.wait_for_log("stopping within");
    duel.play();
    assert!(own.server.terminate().success() && !is_running(third));
    assert!(own.path("data/resume.json").exists() && !own.path("data/admin.sock").exists());
}

#[test]
fn the_death_of_either_process_ends_the_other() {
    let mut own = Operated::start("");
    signal(upgrade(&own), Signal::KILL);
    assert_eq!(own.server.wait().code(), Some(128 + 9));

    let own = Operated::start("");
    let server = upgrade(&own);
    own.server.signal(Signal::KILL);
    until(|| !is_running(server));
}

#[test]
fn systemd_keeps_its_main_process_and_its_stop_lets_the_match_finish() {
    let directory = tempfile::tempdir().unwrap();
    let manager = UnixDatagram::bind(directory.path().join("notify")).unwrap();
    manager.set_read_timeout(Some(PATIENCE)).unwrap();
    let next = || {
        let mut buffer = [0; 100];
        let count = manager.recv(&mut buffer).unwrap();
        String::from_utf8(buffer[..count].to_vec()).unwrap()
    };
    let mut command = Command::new(MUSTER);
    command.env("NOTIFY_SOCKET", directory.path().join("notify"));
    let mut own = Operated::start_by(command, "");
    let mut duel = Duel::start(&own.server);
    let [_, server] = [upgrade(&own), upgrade(&own)];
    // It signals every process of the unit.
    own.server.signal(Signal::TERM);
    signal(server, Signal::TERM);
    assert_eq!([next(), next()], ["READY=1\n", "STOPPING=1\n"]);
    own.server.wait_for_log("stopping within");
    duel.play();
    assert!(own.server.terminate().success() && !is_running(server));
}

#[test]
fn a_stop_calls_off_an_upgrade_whose_new_build_hangs() {
    let installed = Installation::new();
    let mut own = Operated::start_by(Command::new(installed.path()), "");
    installed.install_script("exec cat > /dev/null");
    own.server.signal(Signal::USR2);
    own.server.wait_for_log("upgrading");
    assert!(own.server.terminate().success() && own.path("data/resume.json").exists());
    assert!(own.server.log().contains("nothing was upgraded: the server is stopping"));
}

#[test]
fn a_container_outlasts_upgrades_of_its_first_process() {
    let container = || {
        let mut command = Command::new("unshare");
        command.args(["--pid", "--kill-child", "--mount-proc"]);
        command
    };
    if !container().arg("true").output().is_ok_and(|output| output.status.success()) {
        return skips::skip("root, for a PID namespace");
    }
    let mut command = container();
    command.arg(MUSTER);
    let mut own = Operated::start_by(command, "stop.drain_seconds = 0");
    assert_eq!(own.server.ready.pid, 1);
    let mut duel = Duel::start(&own.server);
    duel.play_during(|| [upgrade(&own), upgrade(&own)]);
    duel.assert_still_logged_in();

    let children = |pid| {
        let list = std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
        Vec::from_iter(list.split_whitespace().map(|one| one.parse::<u64>().unwrap()))
    };
    let first = children(own.server.id().into())[0];
    // The builds in between have been reaped.
    until(|| children(first).len() == 1);
    signal(first, Signal::TERM);
    assert!(own.server.wait().success() && own.path("data/resume.json").exists());
}
