//! What a service manager, a log collector and a shell see.

use std::io::Write;
use std::net::SocketAddr;
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};
use seccompiler::SeccompCmpArgLen::Dword;
use seccompiler::{SeccompCmpOp, SeccompCondition, SeccompRule};
use serde_json::Value;

use super::{assert_refused, muster};
use crate::support::live::{LiveLobby, PATIENCE};
use crate::support::namespaces::Hosts;
use crate::support::process::{MUSTER, Process};
use crate::support::skips;

#[test]
fn systemd_hears_of_start_and_stop_even_if_nobody_reads_the_log() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("notify");
    let manager = UnixDatagram::bind(&path).unwrap();
    manager.set_read_timeout(Some(PATIENCE)).unwrap();
    let (mut full, _unread) = UnixStream::pair().unwrap();
    full.set_nonblocking(true).unwrap();
    while full.write(b"x").is_ok() {}
    full.set_nonblocking(false).unwrap();

    let mut command = Command::new(MUSTER);
    command.args(["serve", "--ephemeral-ports", "--ready-file=ready"]).current_dir(&directory);
    command.env("NOTIFY_SOCKET", path).stderr(std::os::fd::OwnedFd::from(full));
    let mut server = command.spawn().unwrap();
    let next = || {
        let mut buffer = [0; 100];
        manager.recv(&mut buffer).map(|count| buffer[..count].to_vec()).ok()
    };
    let (first, was_ready) = (next(), directory.path().join("ready").exists());
    kill_process(Pid::from_child(&server), Signal::TERM).unwrap();
    assert!(server.wait().unwrap().success() && was_ready);
    assert_eq!([first.unwrap(), next().unwrap()], [&b"READY=1\n"[..], b"STOPPING=1\n"]);
}

#[test]
fn the_json_log_keeps_to_its_level_and_is_flushed_at_exit() {
    let directory = tempfile::tempdir().unwrap();
    let entries = |level: &str| {
        let options = ["--log-format=json", "--log-level", level];
        let mut server = Process::start(Command::new(MUSTER), directory.path(), &options).unwrap();
        assert!(server.terminate().success());
        Vec::from_iter(server.log().lines().map(|line| line.parse::<Value>().unwrap()))
    };
    let last = entries("info").pop().unwrap();
    assert!(last["message"].as_str().unwrap().starts_with("stopped"), "{last}");
    let warnings = entries("warn");
    assert!(!warnings.is_empty() && warnings.iter().all(|entry| entry["level"] == "WARN"));
    assert_refused(directory.path(), "serve --ephemeral-ports --log-level loud", "error, warn");
}

#[test]
fn the_doctor_has_a_remedy_for_each_warning_and_leaves_no_file() {
    let directory = tempfile::tempdir().unwrap();
    let mut command = Process::after_shell("ulimit -n 900", MUSTER);
    let output = command.args(["doctor", "--json"]).current_dir(&directory).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let checks = report["checks"].as_array().unwrap();
    let files = checks.iter().find(|check| check["name"] == "open_files").unwrap();
    assert!(files["status"] == "warn" && files["found"].as_str().unwrap().contains("is 900"));
    assert!(checks.iter().all(|check| (check["status"] == "warn") == check["remedy"].is_string()));
    assert!(output.status.success() && directory.path().read_dir().unwrap().next().is_none());
}

#[test]
fn completions_know_the_commands_and_their_options() {
    for shell in ["bash", "zsh", "fish"] {
        let script = muster(".".as_ref(), &format!("completions {shell}")).unwrap();
        assert!(script.contains("doctor") && script.contains("busy-poll"), "{shell}");
    }
    assert_refused(".".as_ref(), "completions dos", "bash");
}

#[test]
fn a_start_on_a_full_disk_says_so() {
    let directory = tempfile::tempdir().unwrap();
    let in_namespace = |script: &str| {
        let mut command = Command::new("unshare");
        let mount = "mkdir -p data && mount -t tmpfs -o size=64k tmpfs data";
        command.args(["--mount", "sh", "-c", &format!("{mount} && {script}"), MUSTER]);
        command.current_dir(&directory);
        command
    };
    if !in_namespace("true").output().is_ok_and(|output| output.status.success()) {
        return skips::skip("root");
    }
    let command = in_namespace(r#"{ cat /dev/zero > data/filler; exec "$0" "$@"; }"#);
    let log = Process::start(command, directory.path(), &[]).err().unwrap();
    assert!(log.contains("muster.db: its disk is full"), "{log}");
}

#[test]
fn every_address_means_ipv4_too_and_on_a_kernel_without_ipv6_only_that() {
    let Some(hosts) = Hosts::new(1) else { return };
    for (lacks_ipv6, served) in
        [(false, &["192.0.2.10", "2001:db8:1::10"][..]), (true, &["192.0.2.10"])]
    {
        let directory = tempfile::tempdir().unwrap();
        let server = hosts.server.enter(|| {
            if lacks_ipv6 {
                let family =
                    SeccompCondition::new(0, Dword, SeccompCmpOp::Eq, libc::AF_INET6 as u64);
                let rule = SeccompRule::new(vec![family.unwrap()]).unwrap();
                crate::xdp::fail_call(libc::SYS_socket, vec![rule], libc::EAFNOSUPPORT);
            }
            Process::start(Command::new(MUSTER), directory.path(), &["--bind=::"]).unwrap()
        });
        for host in served {
            let address = SocketAddr::new(host.parse().unwrap(), server.listener("spring").port());
            hosts.client.enter(|| LiveLobby::connect(address).wait_for("TASSERVER"));
        }
    }
}
