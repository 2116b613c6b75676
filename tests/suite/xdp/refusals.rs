//! What `serve --xdp` and `doctor --xdp` say where AF_XDP cannot be used.

use std::process::Command;

use rustix::thread::CapabilitySet;
use seccompiler::{SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompRule};
use serde_json::Value;

use super::{fail_call, keep_only, serve, serve_here};
use crate::support::namespaces::Hosts;
use crate::support::process::{MUSTER, Process};

/// The doctor's finding about AF_XDP.
fn doctor(mut command: Command, options: &[&str]) -> Value {
    let output = command.args(["doctor", "--json"]).args(options).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let checks = report["checks"].as_array().unwrap();
    let finding = checks.iter().find(|check| check["name"] == "xdp").unwrap();
    assert_eq!(output.status.success(), finding["status"] != "fail", "{report}");
    finding.clone()
}

#[track_caller]
fn assert_both_refuse(shell_line: &str, interface: &str, cause: &str, remedy: &str) {
    let (directory, option) = (tempfile::tempdir().unwrap(), format!("--xdp={interface}"));
    let command =
        || Process::after_shell(&format!("unset MUSTER_STORE_URL && {shell_line}"), MUSTER);
    let log = Process::start(command(), directory.path(), &[&option]).err().unwrap();
    assert!(["cannot use --xdp", cause, remedy].iter().all(|part| log.contains(part)), "{log}");
    let finding = doctor(command(), &[&option]);
    let says = |key: &str, part| finding[key].as_str().unwrap().contains(part);
    assert!(says("status", "fail") && says("found", cause) && says("remedy", remedy), "{finding}");
}

#[test]
fn an_interface_that_is_unknown_down_or_not_ethernet_is_refused() {
    let Some(hosts) = Hosts::new(1) else { return };
    hosts.server.ip("link set eth1 down");
    hosts.server.enter(|| {
        for name in ["eth7", "", "a-name-that-is-too-long-for-any-interface"] {
            assert_both_refuse("true", name, &format!("no interface named \"{name}\""), "ip route");
        }
        assert_both_refuse("true", "lo", "lo is not an Ethernet interface", "ip route");
        assert_both_refuse("true", "eth1", "eth1 is down", "ip link set eth1 up");
    });
}

#[test]
fn so_is_a_process_without_the_privilege_or_the_locked_memory() {
    let Some(hosts) = Hosts::new(1) else { return };
    hosts.server.enter(|| {
        keep_only(CapabilitySet::empty());
        assert_both_refuse("true", "eth0", "may not open an AF_XDP socket", "CAP_NET_RAW");
        let unasked = doctor(Command::new(MUSTER), &[]);
        assert!(unasked["status"] == "ok" && unasked["found"].to_string().contains("may not open"));
    });
    hosts.server.enter(|| {
        keep_only(CapabilitySet::NET_RAW);
        assert_both_refuse("ulimit -l 1024", "eth0", "cannot lock the memory", "4096 KiB");
    });
}

#[test]
fn so_is_a_kernel_that_lacks_or_hides_an_address_family() {
    let Some(hosts) = Hosts::new(1) else { return };
    for (family, cause, remedy) in [
        (libc::AF_XDP, "offers this process no AF_XDP", "CONFIG_XDP_SOCKETS"),
        (libc::AF_NETLINK, "through netlink", "allow AF_NETLINK"),
    ] {
        hosts.server.enter(|| {
            let is_family =
                SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, family as u64);
            let rule = SeccompRule::new(vec![is_family.unwrap()]).unwrap();
            fail_call(libc::SYS_socket, vec![rule], libc::EAFNOSUPPORT);
            assert_both_refuse("true", "eth0", cause, remedy);
        });
    }
}

#[test]
fn a_second_server_is_refused_the_queue_but_a_restart_gets_it() {
    let Some(hosts) = Hosts::new(1) else { return };
    let directories = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let start = |index: usize| serve(&hosts.server, directories[index].path(), "--xdp=eth0");
    let first = start(0).unwrap();
    first.wait_for_log("--xdp has no effect while the server listens only on loopback");
    let log = start(1).err().unwrap();
    assert!(log.contains("another AF_XDP socket holds queue 0"), "{log}");
    drop(first);
    start(0).unwrap();
}

#[test]
fn the_doctor_compares_the_queues_with_the_shards() {
    let Some(hosts) = Hosts::new(1) else { return };
    let finding = hosts.server.enter(|| doctor(Command::new(MUSTER), &["--xdp=eth0"]));
    match std::thread::available_parallelism().unwrap().get() {
        1 => assert_eq!(finding["status"], "ok"),
        shards => assert_eq!(finding["remedy"], format!("`ethtool -L eth0 combined {shards}`")),
    }
}

#[test]
fn the_flag_is_refused_while_matrix_is_off() {
    let directory = tempfile::tempdir().unwrap();
    let log = serve_here(directory.path(), "--xdp=eth0 --protocols=spring").err().unwrap();
    assert!(log.contains("Matrix is off"), "{log}");
}
