//! The public API, as an emulator's author uses it.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::num::NonZeroUsize;
use std::process::Command;
use std::sync::mpsc::channel;

use muster::matrix::{Channel, Game, Login, PeerId, Peers, Server};
use muster::unstable::wire::matrix::ClientState;

use super::raw::Witness;
use crate::support::live::LiveMatrix;
use crate::support::skips;

/// The client's socket is connected, so it ignores replies from any other address.
#[test]
fn replies_leave_from_the_address_that_the_client_used() {
    let has_ipv6 = UdpSocket::bind("[::1]:0").is_ok();
    let (other_loopback, any6) = (Ipv4Addr::new(127, 0, 0, 9).into(), Ipv6Addr::UNSPECIFIED.into());
    let cases = [
        (Ipv4Addr::UNSPECIFIED.into(), other_loopback),
        (any6, other_loopback),
        (any6, Ipv6Addr::LOCALHOST.into()),
    ];
    for io in skips::drivers() {
        for (bound, used) in cases.into_iter().take(if has_ipv6 { 3 } else { 1 }) {
            let builder =
                Server::on(SocketAddr::new(bound, 0)).io(io).cores(NonZeroUsize::new(2).unwrap());
            let server = builder.start(|_| Witness(channel().0)).unwrap();
            assert_eq!(server.io(), io);
            let mut matrix =
                LiveMatrix::connect(SocketAddr::new(used, server.address().port()), "key");
            assert_eq!(
                matrix.client.state(),
                ClientState::Welcomed { player_id: 5 },
                "{io} {bound} {used}"
            );
            matrix.send(Channel::Unreliable, &[b'E'; 5000]);
            matrix.wait_for(|message| message == [b'E'; 5000]);
        }
    }
}

#[test]
fn a_second_server_cannot_share_the_port() {
    let start = |address| {
        Server::on(address).cores(NonZeroUsize::new(2).unwrap()).start(|_| Witness(channel().0))
    };
    let first = start(([127, 0, 0, 1], 0).into()).unwrap();
    assert_eq!(start(first.address()).unwrap_err().kind(), std::io::ErrorKind::AddrInUse);
}

#[test]
fn a_panic_in_a_shard_ends_the_process_with_a_message() {
    struct Fragile;

    impl Game for Fragile {
        fn login(&mut self, _: &mut Peers, _: PeerId, _: &Login) {
            panic!("a bug in the game");
        }

        fn message(&mut self, _: &mut Peers, _: PeerId, _: Channel, _: &[u8]) {}
    }

    // The test runs itself again, as the process that is to end.
    const DRIVER: &str = "MUSTER_TEST_PANIC_ON";
    if let Ok(io) = std::env::var(DRIVER) {
        let server =
            Server::on(([127, 0, 0, 1], 0).into()).io(io.parse().unwrap()).start(|_| Fragile);
        LiveMatrix::connect(server.as_ref().unwrap().address(), "key");
        return;
    }
    for io in skips::drivers() {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--nocapture", "a_panic_in_a_shard"]).env(DRIVER, io.to_string());
        let output = command.output().unwrap();
        let log = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(70), "{log}");
        assert!(
            log.contains("a bug in the game") && log.contains("thread shard-0 panicked"),
            "{log}"
        );
    }
}

#[test]
fn the_manual_shows_the_example_that_is_compiled() {
    let example = include_str!("../../../docs/matrix_chat.rs");
    assert!(include_str!("../../../docs/embedding.md").contains(example));
}
