//! `--cpus` and `--busy-poll`, as `/proc` shows them.

use std::process::Command;
use std::time::Instant;

use muster_engine::CpuList;

use super::assert_refused;
use crate::support::live::{LiveLobby, PATIENCE};
use crate::support::process::{MUSTER, Process};
use crate::support::{millis, skips};

/// One field of each thread's status, with the thread's name.
fn statuses(server: &Process, field: &str) -> Vec<(String, String)> {
    let threads = std::fs::read_dir(format!("/proc/{}/task", server.ready.pid)).unwrap();
    let status = |thread: std::fs::DirEntry| {
        let text = std::fs::read_to_string(thread.path().join("status")).ok()?;
        let value = |field| text.lines().find_map(|line| line.strip_prefix(field)).map(str::trim);
        Some((value("Name:")?.to_owned(), value(field)?.to_owned()))
    };
    threads.flatten().filter_map(status).collect()
}

#[test]
fn shards_take_the_listed_cpus_and_other_threads_the_rest() {
    let allowed = CpuList::allowed().unwrap();
    let last = CpuList::from_iter(allowed.iter().last());
    let rest = Some(allowed.without(&last)).filter(|rest| !rest.is_empty()).unwrap_or(last.clone());
    for io in skips::drivers() {
        let (directory, options) =
            (tempfile::tempdir().unwrap(), [format!("--cpus={last}"), format!("--io={io}")]);
        let options = options.each_ref().map(String::as_str);
        let server = Process::start(Command::new(MUSTER), directory.path(), &options).unwrap();
        let mut lobby = LiveLobby::connect(server.listener("spring"));
        lobby.send("REGISTER ada secret");
        lobby.wait_for("REGISTRATION");
        let threads = statuses(&server, "Cpus_allowed_list:");
        assert!(server.ready.cores == 1 && threads.iter().any(|(name, _)| name == "store"));
        for (name, cpus) in threads {
            assert_eq!(cpus, if name == "shard-0" { &last } else { &rest }.to_string(), "{name}");
        }
    }
}

#[test]
fn a_bad_cpu_list_or_spin_is_refused() {
    let directory = tempfile::tempdir().unwrap();
    for (arguments, reason) in [
        ("serve --ephemeral-ports --cpus 1023", "CPU 1023 is absent"),
        ("serve --ephemeral-ports --cpus 3-1", "such as 2,4-7"),
        ("serve --ephemeral-ports --cpus 0 --cores 1", "cannot be used with"),
        ("serve --ephemeral-ports --busy-poll 100001", "100000"),
        ("doctor --cpus 1023", "would not start"),
    ] {
        assert_refused(directory.path(), arguments, reason);
    }
}

#[test]
fn a_busy_polling_shard_answers_and_then_sleeps() {
    for io in skips::drivers() {
        let directory = tempfile::tempdir().unwrap();
        let options = ["--cores=1", "--busy-poll=100000", &format!("--io={io}")];
        let server = Process::start(Command::new(MUSTER), directory.path(), &options).unwrap();
        let is_asleep = || {
            let states = statuses(&server, "State:");
            states.iter().any(|(name, state)| name == "shard-0" && state.starts_with('S'))
        };
        let mut lobby = LiveLobby::connect(server.listener("spring"));
        lobby.send("PING");
        lobby.wait_for("PONG");
        let deadline = Instant::now() + PATIENCE;
        while !is_asleep() {
            assert!(Instant::now() < deadline, "{io} spins while idle");
            std::thread::park_timeout(millis(2));
        }
    }
}
