//! The real binary on hosts that refuse it something.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use muster_wire::matrix::ClientState;
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use crate::support::live::{LiveLobby, LiveMatrix};
use crate::support::process::{MUSTER, Process};
use crate::support::skips;

fn assert_serving(server: &Process) {
    let matrix = LiveMatrix::connect(server.listener("matrix"), "");
    assert_eq!(matrix.client.state(), ClientState::Welcomed { player_id: 0 });
    LiveLobby::connect(server.listener("spring")).wait_for("TASSERVER");
}

#[test]
fn where_io_uring_is_refused_auto_warns_once_and_uses_epoll() {
    // The filter binds this thread and its children only.
    let refusing = std::thread::spawn(|| {
        let (calls, refusal) =
            ([(libc::SYS_io_uring_setup, vec![])], SeccompAction::Errno(libc::EPERM as u32));
        let architecture = std::env::consts::ARCH.try_into().unwrap();
        let filter = SeccompFilter::new(calls.into(), SeccompAction::Allow, refusal, architecture);
        if seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).is_err() {
            return skips::skip("seccomp");
        }
        let directory = tempfile::tempdir().unwrap();
        let server =
            Process::start(Command::new(MUSTER), directory.path(), &["--cores=2"]).unwrap();
        assert_eq!(server.ready.io, "epoll");
        assert_serving(&server);
        let log = server.log();
        assert!(
            log.matches("using epoll").count() == 1 && log.contains("seccomp profile"),
            "{log}"
        );

        drop(server);
        let log =
            Process::start(Command::new(MUSTER), directory.path(), &["--io=uring"]).err().unwrap();
        assert!(log.contains("io_uring is not available: Operation not permitted"), "{log}");
    });
    refusing.join().unwrap();
}

#[test]
fn an_ordinary_user_can_run_each_driver() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::set_permissions(&directory, PermissionsExt::from_mode(0o777)).unwrap();
    let binary = directory.path().join("muster");
    // Copied by a child, so that no other test's child inherits it open for writing.
    assert!(Command::new("cp").arg(MUSTER).arg(&binary).status().unwrap().success());
    for io in skips::drivers() {
        let mut command = Process::after_shell("{ ulimit -l 8192 || true; }", &binary);
        if rustix::process::getuid().is_root() {
            command.uid(65534).gid(65534);
        }
        let options = ["--cores=4", &format!("--io={io}")];
        assert_serving(&Process::start(command, directory.path(), &options).unwrap());
    }
}

#[test]
fn out_of_descriptors_it_serves_those_it_has_and_accepts_again_later() {
    for io in skips::drivers() {
        let directory = tempfile::tempdir().unwrap();
        let command = Process::after_shell("ulimit -n 64", MUSTER);
        let server =
            Process::start(command, directory.path(), &["--cores=1", &format!("--io={io}")])
                .unwrap();
        let lobbies =
            Vec::from_iter((0..100).map(|_| LiveLobby::connect(server.listener("spring"))));
        while !server.log().contains("cannot accept a connection") {
            LiveMatrix::connect(server.listener("matrix"), "");
        }
        for mut lobby in lobbies {
            lobby.send("PING");
            assert_eq!(lobby.wait_for("PO"), "PONG");
        }
    }
}

#[test]
fn shards_are_pinned_within_the_cpu_set_of_the_process() {
    let restricted = std::thread::spawn(|| {
        let allowed = rustix::thread::sched_getaffinity(None).unwrap();
        let last = (0..rustix::thread::CpuSet::MAX_CPU).rfind(|&cpu| allowed.is_set(cpu)).unwrap();
        let mut only_last = rustix::thread::CpuSet::new();
        only_last.set(last);
        rustix::thread::sched_setaffinity(None, &only_last).unwrap();
        let directory = tempfile::tempdir().unwrap();
        let server = Process::start(Command::new(MUSTER), directory.path(), &[]).unwrap();
        assert_eq!(server.ready.cores, 1);
        let threads = std::fs::read_dir(format!("/proc/{}/task", server.ready.pid)).unwrap();
        let statuses = threads
            .filter_map(|thread| std::fs::read_to_string(thread.ok()?.path().join("status")).ok());
        let shards = Vec::from_iter(statuses.filter(|status| status.starts_with("Name:\tshard-0")));
        assert!(!shards.is_empty());
        assert!(
            shards.iter().all(|status| status.contains(&format!("Cpus_allowed_list:\t{last}\n")))
        );
    });
    restricted.join().unwrap();
}
