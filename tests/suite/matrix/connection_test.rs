//! The client's `matrix_connectionTest`, against the whole server with no configuration.

use std::time::{Duration, Instant, SystemTime};

use muster::server::NodeParameters;
use muster_engine::{Path, Simulation};
use muster_wire::matrix::{ClientState, Grant, Sequence, SocketId, SocketIds};
use serde_json::Value;

use crate::support::live::{Launcher, LiveMatrix};
use crate::support::simulated::{alone, assemble_node, seeded_store};
use crate::support::{bytes, skips};

const SERVER_TIMES: [u64; 2] = [1_451_669_049_768_683, 1_451_669_049_802_722];

/// Plays the client's datagrams with the recorded ID, start, port and clock.
fn answers(requests: impl Iterator<Item = Vec<u8>>) -> Vec<Vec<u8>> {
    let grant = Grant { id: SocketId(0xAE75_EA41), start: Sequence(39694) };
    let (now, role) = (Instant::now(), alone(seeded_store(&[])));
    let (node, wakers) =
        assemble_node("ports.matrix = 55166", 2, now, |usual| NodeParameters { role, ..usual });
    let mut shards = Vec::from_iter(node.shards.into_iter().map(|build| build(now)));
    shards.iter_mut().for_each(|shard| shard.matrix.ids = SocketIds::from_fn(now, move |_| grant));
    let mut server = Simulation::new(now, shards.into_iter().zip(wakers));
    let path = Path { remote: ([192, 0, 2, 1], 5000).into(), local: None };
    for (index, request) in requests.enumerate() {
        let micros = SERVER_TIMES[usize::from(index > 2)];
        server.set_wall_clock(SystemTime::UNIX_EPOCH + Duration::from_micros(micros));
        server.send_datagram(1, path, &request);
    }
    server.advance(Duration::from_secs(60));
    server.take_datagrams().into_iter().map(|(_, datagram)| datagram).collect()
}

#[test]
fn the_server_answers_byte_for_byte() {
    let requests = [
        "00000000 504F4B45 0004 5BA3",
        "00000000 4B495353 AE75EA41 42E2",
        "AE75EA41 000B 04 5829D4B70B000000",
        "AE75EA41 000B 04 E0B9D4B70B000000",
        &format!("AE75EA41 401F 9B0E 11 00 4D070000 {}", "00".repeat(21)),
        "AE75EA41 0007 02 9B0F 9B0E",
        "AE75EA41 0007 00 00000000",
    ];
    let expected = [
        "00000000 48454845 AE75EA41",
        "00000000 48554747 9B0E D77E",
        "AE75EA41 0013 05 5829D4B70B000000 EBFA0A0A49280500",
        "AE75EA41 0013 05 E0B9D4B70B000000 E27F0B0A49280500",
        "AE75EA41 0007 02 9B0F 9B0E  400F 9B0E 22 00000000000000000000",
        "AE75EA41 0007 00 00000000",
    ];
    assert_eq!(answers(requests.into_iter().map(bytes)), expected.map(bytes));
}

#[test]
fn it_agrees_with_the_published_exchange() {
    let Some(path) = skips::vectors("matrix/connection-test.json") else { return };
    let vector: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let side = |direction: &'static str| {
        let rows = vector["datagrams"].as_array().unwrap().iter();
        rows.filter(move |row| row["dir"] == direction)
            .map(|row| bytes(row["hex"].as_str().unwrap()))
    };
    // The ack and the Welcome share a datagram, as the vector's notes allow.
    let mut expected = Vec::from_iter(side("S"));
    let welcome = expected.remove(5);
    expected[4].extend_from_slice(&welcome[4..]);
    assert_eq!(answers(side("C")), expected);
}

#[test]
fn it_passes_on_each_driver_and_the_kernel_steers_every_datagram() {
    for io in skips::drivers() {
        let server = Launcher { io, ..Launcher::default() }.start();
        let clients = [(); 40].map(|()| LiveMatrix::join(&server, "").client);
        assert!(
            clients.iter().all(|client| client.state() == ClientState::Welcomed { player_id: 0 })
        );
        let shards = clients.map(|client| client.connection().unwrap().id().shard(2));
        assert!(shards.contains(&0) && shards.contains(&1));
        assert_eq!(server.server.stop().get("matrix_forwarded"), 0, "{io}");
    }
}
