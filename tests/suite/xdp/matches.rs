//! The real binary relays matches through a router.

use std::net::{IpAddr, SocketAddr};

use muster_wire::matrix::{Channel, ClientState};

use super::serve;
use crate::operations::seccomp;
use crate::support::live::{LiveLobby, LiveMatrix};
use crate::support::namespaces::Hosts;
use crate::support::process::Process;
use crate::support::{skips, until};

/// Stops the server, and returns a way to read the counters that it logs last.
fn stop(mut server: Process) -> impl Fn(&str) -> u64 {
    server.signal(rustix::process::Signal::INT);
    assert!(server.terminate().success());
    let log = server.log();
    let counters = log.rsplit_once("stopped").unwrap().1.to_owned();
    move |name| {
        let value =
            counters.split_whitespace().find_map(|one| one.strip_prefix(&format!("{name}=")));
        value.map_or(0, |value| value.parse().unwrap())
    }
}

/// The kernel's own count of the UDP datagrams that the server's namespace has sent.
fn sent_by_kernel(hosts: &Hosts) -> u64 {
    let read = |name| std::fs::read_to_string(format!("/proc/thread-self/net/{name}")).unwrap();
    let [v4, v6] = hosts.server.enter(|| ["snmp", "snmp6"].map(read));
    let v4 = v4.lines().rfind(|line| line.starts_with("Udp:")).unwrap().split(' ').nth(4);
    let v6 = v6.lines().find_map(|line| line.strip_prefix("Udp6OutDatagrams"));
    [v4, v6].iter().map(|count| count.unwrap().trim().parse::<u64>().unwrap()).sum()
}

struct Duel {
    players: [LiveMatrix; 2],
    _lobbies: [LiveLobby; 2],
    number: u32,
}

impl Duel {
    /// Each player uses one of the server's addresses, and takes datagrams from that one only.
    fn start(hosts: &Hosts, server: &Process, addresses: [&str; 2]) -> Self {
        let address = |player: usize, listener| {
            let ip: IpAddr = addresses[player].parse().unwrap();
            SocketAddr::new(ip, server.listener(listener).port())
        };
        hosts.client.enter(|| {
            let mut lobbies = [(0, "ada"), (1, "bob")].map(|(player, name)| {
                let mut lobby = LiveLobby::connect(address(player, "spring"));
                lobby.send(&format!("REGISTER {name} secret\nLOGIN {name} secret 0 * test"));
                lobby.wait_for("LOGININFOEND");
                lobby
            });
            let tickets = LiveLobby::play(&mut lobbies);
            let mut players =
                [0, 1].map(|one| LiveMatrix::connect(address(one, "matrix"), &tickets[one]));
            players[0].wait_for(|message| message.ends_with(b"bob"));
            Self { players, _lobbies: lobbies, number: 0 }
        })
    }

    /// Each player sends the other 20 messages, some of them split, which must come whole and in order.
    fn play(&mut self) {
        for _ in 0..2 {
            let bodies = [(); 20].map(|()| {
                self.number += 1;
                let filler = vec![self.number as u8; (self.number as usize * 331) % 3000];
                [&filler[..], &self.number.to_le_bytes()].concat()
            });
            let [sender, receiver] = &mut self.players;
            for body in &bodies {
                sender.send(Channel::Reliable, &[&[0, 0], &body[..]].concat());
            }
            let mut expected = bodies.iter().peekable();
            until(|| {
                receiver
                    .take_messages(|message| _ = expected.next_if(|body| message.ends_with(body)));
                sender.take_messages(|_| {});
                expected.peek().is_none()
            });
            self.players.reverse();
        }
    }

    /// Plays until a whole round has passed with no datagram on the UDP socket.
    #[track_caller]
    fn play_until_only_xdp_is_used(&mut self, hosts: &Hosts) {
        until(|| {
            let before = sent_by_kernel(hosts);
            self.play();
            sent_by_kernel(hosts) == before
        });
    }
}

fn play_through_changes(bind: &str, addresses: [&str; 2]) {
    for io in skips::drivers() {
        let (Some(hosts), directory) = (Hosts::new(2), tempfile::tempdir().unwrap()) else {
            return;
        };
        let options = format!("--xdp=eth0 --cores=2 --io={io} --bind={bind}");
        let server = serve(&hosts.server, directory.path(), &options).unwrap();
        server.wait_for_log("AF_XDP: interface=eth0 zero_copy_queues=0 copy_queues=2");
        let mut duel = Duel::start(&hosts, &server, addresses);
        duel.players.iter_mut().for_each(|player| player.loss = 0.1);
        duel.play_until_only_xdp_is_used(&hosts);

        hosts.change_gateway();
        duel.play_until_only_xdp_is_used(&hosts);

        hosts.router.sysctl("ipv4/conf/down0/arp_notify", 1);
        hosts.router.sysctl("ipv6/conf/down0/ndisc_notify", 1);
        hosts.router.ip("link set down0 address 02:00:00:00:00:03");
        duel.play_until_only_xdp_is_used(&hosts);

        drop(duel);
        let count = stop(server);
        assert!(count("xdp_sent") >= 120 && count("xdp_fallback_unresolved") >= 4, "{io}");
        assert_eq!(count("xdp_fallback_other_route") + count("xdp_fallback_no_queue"), 0, "{io}");
    }
}

#[test]
fn an_ipv4_match_with_loss_outlasts_a_new_gateway_and_a_new_link_address() {
    play_through_changes("0.0.0.0", ["192.0.2.10", "192.0.2.11"]);
}

#[test]
fn so_does_an_ipv6_match_on_one_address() {
    play_through_changes("2001:db8:1::10", ["2001:db8:1::10"; 2]);
}

#[test]
fn so_does_a_match_with_both_families_on_one_socket() {
    play_through_changes("::", ["192.0.2.11", "2001:db8:1::10"]);
}

#[test]
fn a_player_on_another_interface_takes_the_socket() {
    let (Some(hosts), directory) = (Hosts::new(1), tempfile::tempdir().unwrap()) else { return };
    let server = serve(&hosts.server, directory.path(), "--xdp=eth0 --cores=1 --bind=::").unwrap();
    let mut duel = Duel::start(&hosts, &server, ["192.0.2.10", "203.0.113.10"]);
    (0..10).for_each(|_| duel.play());
    let count = stop(server);
    assert!(count("xdp_sent") > 0 && count("xdp_fallback_other_route") > 0);
}

#[test]
fn the_connection_test_passes_on_a_shard_with_a_queue_and_on_one_without() {
    let (Some(hosts), directory) = (Hosts::new(1), tempfile::tempdir().unwrap()) else { return };
    let server = serve(&hosts.server, directory.path(), "--xdp=eth0 --cores=2 --bind=192.0.2.10");
    let server = server.unwrap();
    server.wait_for_log("eth0 has a transmit queue for only 1 of the 2 shards");
    for _ in 0..40 {
        let matrix = hosts.client.enter(|| LiveMatrix::connect(server.listener("matrix"), ""));
        assert_eq!(matrix.client.state(), ClientState::Welcomed { player_id: 0 });
    }
    let count = stop(server);
    assert!(count("xdp_sent") > 0 && count("xdp_fallback_no_queue") > 0);
}

#[test]
fn it_works_through_upgrades_under_the_seccomp_profile_with_no_capability_but_net_raw() {
    let (Some(hosts), directory) = (Hosts::new(2), tempfile::tempdir().unwrap()) else { return };
    if !cfg!(target_arch = "x86_64") {
        return skips::skip("x86-64");
    }
    let server = hosts.server.enter(|| {
        super::keep_only(rustix::thread::CapabilitySet::NET_RAW);
        seccompiler::apply_filter(&seccomp::shipped_filter()).unwrap();
        super::serve_here(directory.path(), "--xdp=eth0 --cores=1 --io=epoll --bind=::").unwrap()
    });
    let mut duel = Duel::start(&hosts, &server, ["192.0.2.10", "2001:db8:1::10"]);
    for _ in 0..2 {
        duel.play_until_only_xdp_is_used(&hosts);
        let before = server.current_ready().pid;
        server.signal(rustix::process::Signal::USR2);
        until(|| {
            duel.play();
            server.current_ready().pid != before
        });
    }
    duel.play_until_only_xdp_is_used(&hosts);
}
