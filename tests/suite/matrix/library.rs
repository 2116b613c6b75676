//! The public API, as an emulator's author uses it.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::num::{NonZeroU32, NonZeroUsize};
use std::process::Command;
use std::sync::mpsc::channel;
use std::time::{Instant, SystemTime};

use muster::matrix::{Builder, Channel, Departure, Game, Login, PeerId, Peers, Server};
use muster_wire::matrix::ClientState;

use super::raw::{POKE, Seen, TIME_REQUEST, Witness};
use crate::support::live::{LiveMatrix, PATIENCE};
use crate::support::{bytes, millis, skips};

#[allow(dead_code, reason = "its `main` takes a fixed port")]
#[path = "../../../src/matrix/examples/matrix_zone.rs"]
mod matrix_zone;

fn on_loopback() -> Builder {
    Server::on(([127, 0, 0, 1], 0).into())
}

/// A client that speaks in literal bytes.
struct Scripted {
    socket: UdpSocket,
    id: String,
}

impl Scripted {
    /// Sends POKE and KISS.
    fn kiss(server: &Server, streaming_version: &str) -> Self {
        let mut own = Self { socket: UdpSocket::bind("127.0.0.1:0").unwrap(), id: String::new() };
        own.socket.connect(server.address()).unwrap();
        own.socket.set_read_timeout(Some(PATIENCE)).unwrap();
        own.send(POKE);
        own.id = own.receive()[16..].to_owned();
        own.send(&format!("00000000 4b495353 {} {streaming_version}", own.id));
        own
    }

    fn send(&self, datagram: &str) {
        self.socket.send(&bytes(datagram)).unwrap();
    }

    fn receive(&self) -> String {
        let mut datagram = [0; 1400];
        let length = self.socket.recv(&mut datagram).unwrap();
        hex::encode(&datagram[..length])
    }

    /// What follows `start` in the next datagram that has it.
    fn receive_after(&self, start: &str) -> String {
        let start = start.replace(' ', "");
        std::iter::repeat_with(|| self.receive())
            .find_map(|own| Some(own.split_once(&start)?.1.to_owned()))
            .unwrap()
    }
}

#[test]
fn the_zone_example_takes_a_client_into_its_zone_with_the_streaming_version_of_its_kiss() {
    let server = on_loopback().start(|_| matrix_zone::Emulator::default()).unwrap();
    let client = Scripted::kiss(&server, "1234");
    let (id, start) = (&client.id, u16::from_str_radix(&client.receive()[16..20], 16).unwrap());
    let [first, second, third] =
        [0, 1, 2].map(|count| format!("{:04x}", start.wrapping_add(count)));
    client.send(&format!("{id} {TIME_REQUEST} {TIME_REQUEST}"));
    client.send(&format!(
        "{id} 4020 {first} 11 00 4d070000 00 0900000000000000 {} 54",
        "00".repeat(12)
    ));

    let zone = bytes(
        &client.receive_after(&format!("400f {first} 22 0900000000000000 0000 407a {second}")),
    );
    let head = format!(
        "24 fb01000000000000 c0010000 5f0e277a4b010000 00 {} 3412 {} {} 00 0000000000000000 00004041 00000000",
        hex::encode("r5_exec\0"),
        "00".repeat(18),
        hex::encode("New Eden\0"),
    );
    let (clocks, tail) = zone.strip_prefix(&*bytes(&head)).unwrap().split_at(16);
    let clock =
        std::time::Duration::from_micros(u64::from_le_bytes(*clocks.first_chunk().unwrap()));
    assert!((SystemTime::UNIX_EPOCH + clock).elapsed().unwrap() < PATIENCE);
    assert_eq!(tail, bytes(&format!("000000000000f03f {}", "00".repeat(18))));

    client.send(&format!("{id} 401d {second} 19 {}", "00".repeat(24)));
    assert_eq!(client.receive_after(&format!("4010 {third} 28")), "00".repeat(11));
}

#[test]
fn the_builder_limits_connections() {
    let one = NonZeroU32::MIN;
    for builder in
        [on_loopback().max_connections(one), on_loopback().max_connections_per_address(one)]
    {
        let server = builder.start(|_| Witness(channel().0)).unwrap();
        let clients = [(); 2].map(|()| Scripted::kiss(&server, "42e2"));
        // A HUGG would come before the answer to this.
        clients[1].send(POKE);
        assert_eq!(clients.map(|client| bytes(&client.receive()[8..16])), [b"HUGG", b"HEHE"]);
    }
}

#[test]
fn the_builder_limits_what_a_connection_holds() {
    for (builder, departure) in [
        (on_loopback().max_message_bytes(2000), Departure::MessageTooLarge),
        (on_loopback().max_backlog_bytes(2000), Departure::TooSlow),
        (on_loopback().max_buffer_bytes(2000), Departure::TooSlow),
    ] {
        let (witness, seen) = channel();
        let server = builder.start(move |_| Witness(witness.clone())).unwrap();
        LiveMatrix::connect(server.address(), "key").send(Channel::Reliable, &[b'E'; 5000]);
        let mut events = std::iter::repeat_with(|| seen.recv_timeout(PATIENCE).unwrap());
        assert_eq!(
            events.find(|event| matches!(event, Seen::Left(_))),
            Some(Seen::Left(departure))
        );
    }
}

#[test]
fn the_flush_interval_spaces_the_sendings_and_has_a_limit() {
    let start = |builder: Builder| builder.start(|_| Witness(channel().0));
    let server = start(on_loopback().flush_interval(millis(50))).unwrap();
    let (mut matrix, began) = (LiveMatrix::connect(server.address(), "key"), Instant::now());
    for round in 0..6 {
        matrix.send(Channel::Reliable, &[b'E', round]);
        matrix.wait_for(|message| message == [b'E', round]);
    }
    assert!(began.elapsed() >= millis(200));
    for builder in [on_loopback().flush_interval(millis(51)), on_loopback().max_backlog_bytes(0)] {
        assert_eq!(start(builder).unwrap_err().kind(), std::io::ErrorKind::InvalidInput);
    }
}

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
    let example = include_str!("../../../src/matrix/examples/matrix_chat.rs");
    assert!(include_str!("../../../docs/embedding.md").contains(example));
}
