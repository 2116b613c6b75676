//! `--target`, with a server on another loopback address.

use std::net::SocketAddr;

use socket2::{Domain, Socket, Type};

use crate::support::{PRODUCER_PASSWORD, Server, assert_clean, output, refusal, run};

#[test]
fn ports_are_enough_and_what_needs_the_servers_proc_is_absent() {
    let server =
        Server::start(&format!("[[liveview.producers]]\npassword = '{PRODUCER_PASSWORD}'"));
    for scenario in ["journey", "presence", "rlink", "spectate"] {
        let target = format!("--target 127.0.0.2 {}", server.ports());
        let report =
            assert_clean(&format!("{scenario} --players 4 --seconds 1 --threads 2 {target}"), 4);
        for unknown in ["server", "io", "cores", "login_costs"] {
            assert!(report[unknown].is_null(), "{report}");
        }
    }
}

#[test]
fn the_host_replaces_a_ready_files_wildcard_and_loopback_addresses() {
    let server = Server::start("");
    for address in ["0.0.0.0", "127.0.0.3"] {
        let file = server.edited_ready_file("127.0.0.2", address);
        let target = format!("--target 127.0.0.2 --ready-file {}", file.display());
        let report = assert_clean(&format!("journey --players 2 --seconds 1 {target}"), 2);
        // The file's process id is alive here, but on another machine it would be a stranger's.
        assert!(report["server"].is_null() && report["io"] == server.ready["io"], "{report}");
    }
}

#[test]
fn a_refusal_for_sharing_an_address_names_the_key() {
    // Through this form of the address all players share one source, as they do on a real network.
    let command = |scenario, server: &Server| {
        format!(
            "{scenario} --players 4 --seconds 1 --patience 5 --target ::ffff:127.0.0.2 {}",
            server.ports()
        )
    };
    for key in ["limits.connections_per_address", "limits.registrations_per_address_per_hour"] {
        for scenario in ["journey", "presence", "rlink"] {
            let server = Server::start(&format!("{key} = 2"));
            let output = output(&command(scenario, &server));
            let text = String::from_utf8(output.stdout).unwrap();
            // RLink lets logins that are already under way exceed the limit on registrations.
            let is_allowed = scenario == "rlink" && key.contains("registrations");
            assert!(
                output.status.success() && is_allowed || text.contains(key),
                "{scenario}: {text}"
            );
        }
    }
    let limit = "limits.connections_per_address = 2";
    let (success, report) = run(&command("capacity", &Server::start(limit)));
    assert!(!success && report["capacity"]["verdict"] == "inconclusive", "{report}");
    assert!(report["advice"][0].as_str().unwrap().contains("limits.exempt_addresses"));
    let exempt = Server::start(&format!("{limit}\nlimits.exempt_addresses = ['127.0.0.1']"));
    assert_clean(&command("journey", &exempt), 4);
}

#[test]
fn a_closed_port_and_a_malformed_target_are_explained() {
    // Holding the port without listening keeps it closed.
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket.bind(&SocketAddr::from(([127, 0, 0, 2], 0)).into()).unwrap();
    let port = socket.local_addr().unwrap().as_socket().unwrap().port();
    for (arguments, words) in [
        (&*format!("--target 127.0.0.2 --port spring={port}"), "cannot reach the spring listener"),
        (&format!("--target 127.0.0.2:{port}"), "--port spring=8200"),
        ("--target 127.0.0.2 --port sprung=1", "the listeners are matrix, spring"),
        ("--target 127.0.0.2 --port spring=0", "from 1 to 65535"),
        ("--target 127.0.0.2 --cores 2", "cannot be used with"),
        ("--port spring=1", "--target"),
    ] {
        let message = refusal(&format!("journey {arguments}"));
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn a_generator_that_runs_out_of_descriptors_does_not_blame_the_server() {
    let server = Server::start("");
    let options =
        format!("--players 30 --seconds 1 --patience 2 --target 127.0.0.2 {}", server.ports());
    let line = format!("ulimit -n 24 && exec \"$0\" capacity --json {options}");
    let mut command = std::process::Command::new("sh");
    let output =
        command.args(["-c", &line, env!("CARGO_BIN_EXE_muster-loadgen")]).output().unwrap();
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["capacity"]["verdict"], "inconclusive", "{report}");
}
