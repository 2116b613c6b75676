//! The server under the seccomp profile that is shipped for containers.

use std::process::Command;

use muster_wire::matrix::ClientState;
use seccompiler::BpfProgram;
use serde_json::{Value, json};

use super::muster;
use crate::support::live::{LiveLobby, LiveMatrix};
use crate::support::process::{MUSTER, Process};
use crate::support::skips;

/// Turns the profile from Docker's notation into seccompiler's.
pub fn shipped_filter() -> BpfProgram {
    let profile: Value = include_str!("../../../docs/deploy/seccomp.json").parse().unwrap();
    let condition = |argument: &Value| {
        let (operation, value) = match argument["op"].as_str().unwrap() {
            "SCMP_CMP_EQ" => (json!("eq"), &argument["value"]),
            "SCMP_CMP_MASKED_EQ" => {
                (json!({ "masked_eq": argument["value"] }), &argument["valueTwo"])
            }
            other => panic!("{other} is not translated"),
        };
        json!({ "index": argument["index"], "type": "dword", "op": operation, "val": value })
    };
    let mut rules = Vec::new();
    for group in profile["syscalls"].as_array().unwrap() {
        assert_eq!(group["action"], "SCMP_ACT_ALLOW");
        let conditions =
            group["args"].as_array().map(|all| Vec::from_iter(all.iter().map(condition)));
        let names = group["names"].as_array().unwrap();
        rules.extend(names.iter().map(|name| json!({ "syscall": name, "args": conditions })));
    }
    let refusal = json!({ "errno": profile["defaultErrnoRet"] });
    let filter = json!({ "mismatch_action": refusal, "match_action": "allow", "filter": rules });
    let (text, architecture) =
        (json!({ "all": filter }).to_string(), seccompiler::TargetArch::x86_64);
    seccompiler::compile_from_json(text.as_bytes(), architecture).unwrap().remove("all").unwrap()
}

#[test]
fn each_driver_serves_a_match_a_backup_and_an_operator_under_the_profile() {
    if !cfg!(target_arch = "x86_64") {
        return skips::skip("x86-64");
    }
    let (filter, drivers) = (shipped_filter(), skips::drivers());
    // The filter binds this thread and its children only.
    let confined = std::thread::spawn(move || {
        if seccompiler::apply_filter(&filter).is_err() {
            return skips::skip("seccomp");
        }
        let forbidden = rustix::process::setsid();
        assert_eq!(forbidden, Err(rustix::io::Errno::NOSYS));
        for io in drivers {
            let (home, options) =
                (tempfile::tempdir().unwrap(), ["--cores=2", &format!("--io={io}")]);
            let mut server = Process::start(Command::new(MUSTER), home.path(), &options).unwrap();
            let mut lobbies = ["ada", "bob"].map(|name| {
                let mut lobby = LiveLobby::connect(server.listener("spring"));
                lobby.send(&format!("REGISTER {name} secret\nLOGIN {name} secret 0 * test"));
                lobby.wait_for("LOGININFOEND");
                lobby
            });
            for ticket in LiveLobby::play(&mut lobbies) {
                let matrix = LiveMatrix::connect(server.listener("matrix"), &ticket);
                assert!(matches!(matrix.client.state(), ClientState::Welcomed { .. }));
            }
            for arguments in [
                "admin grant ada bot --data-dir data",
                "backup saved --data-dir data",
                "restore saved --data-dir copy",
                "doctor",
            ] {
                muster(home.path(), arguments).unwrap();
            }
            assert!(!server.log().contains("not implemented"), "{}", server.log());
            drop(lobbies);
            // A stop may wait for the match, so a server with none shows that.
            drop(server);
            server = Process::start(Command::new(MUSTER), home.path(), &options).unwrap();
            assert!(server.terminate().success());
        }
    });
    confined.join().unwrap();
}
