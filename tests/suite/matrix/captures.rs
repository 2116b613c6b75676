//! `muster matrix decode`, and a recorded client against a live server.

use std::io::Write;
use std::net::UdpSocket;
use std::path::Path;
use std::process::{Command, Output};
use std::time::Instant;

use etherparse::PacketBuilder;
use muster::matrix::Departure;
use muster_engine::{Cores, Mailbox, Options, ShardSockets};
use muster_matrix::{Endpoint, EndpointConfig};
use muster_wire::matrix::{Grant, Sequence, SocketId, SocketIds};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::raw::{POKE, Seen, Witness};
use crate::support::live::PATIENCE;
use crate::support::process::MUSTER;
use crate::support::{bytes, skips};

/// Whether the client sent it, and its bytes.
type Record = (bool, Vec<u8>);

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn read_records(path: &Path) -> Vec<Record> {
    let text = std::fs::read_to_string(path).unwrap();
    let rows = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    rows.map(|row| (row["dir"] == "C", bytes(row["hex"].as_str().unwrap()))).collect()
}

pub fn decode(contents: &[u8], options: &[&str]) -> Output {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, contents).unwrap();
    Command::new(MUSTER).args(["matrix", "decode"]).arg(file.path()).args(options).output().unwrap()
}

pub fn summary(contents: &[u8]) -> Value {
    let output = decode(contents, &[]);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Ethernet frames. The server changes port after the handshake, as the real ones did.
fn frames(records: &[Record]) -> impl Iterator<Item = Vec<u8>> {
    records.iter().map(|(from_client, payload)| {
        let server_port = if payload.starts_with(&[0; 4]) { 25000 } else { 55166 };
        let mut ends = [([10, 0, 0, 2], 5000), ([10, 0, 0, 1], server_port)];
        ends.rotate_left(usize::from(!from_client));
        let builder = PacketBuilder::ethernet2([1; 6], [2; 6]).ipv4(ends[0].0, ends[1].0, 64);
        let mut frame = Vec::new();
        builder.udp(ends[0].1, ends[1].1).write(&mut frame, payload).unwrap();
        frame
    })
}

pub fn words(values: &[u32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn pcap(records: &[Record]) -> Vec<u8> {
    let packets = frames(records)
        .flat_map(|frame| [words(&[0, 0, frame.len() as u32, frame.len() as u32]), frame]);
    words(&[0xA1B2_C3D4, 0x0004_0002, 0, 0, 65535, 1])
        .into_iter()
        .chain(packets.flatten())
        .collect()
}

fn pcapng(records: &[Record]) -> Vec<u8> {
    let mut file = words(&[0x0A0D_0D0A, 28, 0x1A2B_3C4D, 1, !0, !0, 28, 1, 20, 1, 65535, 20]);
    for mut frame in frames(records) {
        let length = frame.len() as u32;
        frame.resize(frame.len().next_multiple_of(4), 0);
        let total = frame.len() as u32 + 32;
        file.extend([words(&[6, total, 0, 0, 0, length, length]), frame, words(&[total])].concat());
    }
    file
}

#[test]
fn every_capture_decodes_as_expected_in_every_format() {
    let Some(directory) = skips::vectors("matrix") else { return };
    for name in ["capture-1869", "capture-1869-wrap"] {
        let path = directory.join(format!("{name}.jsonl"));
        let (expected, records) =
            (read_json(&path.with_extension("expected.json")), read_records(&path));
        let mut gzipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzipped.write_all(&pcapng(&records)).unwrap();
        for contents in [std::fs::read(path).unwrap(), pcap(&records), gzipped.finish().unwrap()] {
            assert_eq!(summary(&contents), expected, "{name}");
        }
    }
}

#[test]
fn a_damaged_capture_gives_what_was_read_and_an_error() {
    let exchange = [
        POKE,
        "0000000048454845 00000008",
        "000000004b495353 00000008 42e2",
        "0000000048554747 0001 61a8",
    ];
    let mut records =
        Vec::from_iter((0..).zip(exchange).map(|(row, text)| (row % 2 == 0, bytes(text))));
    records
        .extend([(true, bytes("00000008 8005 0001 07")), (true, bytes("00000008 8005 0002 07"))]);
    let whole = pcapng(&records);
    assert_eq!(summary(&whole)["directions"]["C"]["channels"]["2"]["messages"], 2);

    let cut = decode(&whole[..whole.len() - 9], &[]);
    let partial: Value = serde_json::from_slice(&cut.stdout).unwrap();
    assert_eq!(partial["directions"]["C"]["channels"]["2"]["messages"], 1);
    for (output, message) in [
        (cut, "after frame 5"),
        (decode(b"", &[]), "no complete Matrix handshake"),
        (decode(b"\n{\"dir\":\"C\",\"hex\":\"0\"}", &[]), "line 2 is not like"),
    ] {
        let log = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && log.contains(message), "{log}");
    }
}

#[test]
fn a_live_server_delivers_what_the_real_client_sent() {
    let Some(path) = skips::vectors("matrix/capture-1869.jsonl") else { return };
    let (expected, records) =
        (read_json(&path.with_extension("expected.json")), read_records(&path));
    let id = bytes(expected["handshake"]["socket_id_hex"].as_str().unwrap());
    let start = Sequence(expected["handshake"]["sequence_start"].as_u64().unwrap() as u16);
    let grant = Grant { id: SocketId(u32::from_be_bytes(id.try_into().unwrap())), start };
    let settings = EndpointConfig::with_default_limits([0; 16], [0; 16], 1);
    for io in skips::drivers() {
        let udp = muster_engine::bind_udp(([127, 0, 0, 1], 0).into(), 1, None).unwrap().remove(0);
        let client = UdpSocket::bind("127.0.0.1:0").unwrap();
        client.connect(udp.local_addr().unwrap()).unwrap();
        client.set_read_timeout(Some(PATIENCE)).unwrap();
        let cores = Cores::claim(Some(std::num::NonZeroUsize::MIN)).unwrap();
        let ((witness, seen), settings) = (std::sync::mpsc::channel(), settings.clone());
        let lane = Mailbox::lane(cores.wakers()).remove(0);
        let build = move |now: Instant| {
            let mut endpoint = Endpoint::new(Witness(witness), settings, lane, now);
            endpoint.ids = SocketIds::from_fn(now, move |_| grant);
            endpoint
        };
        let shard = (ShardSockets { udp: Some(udp), listeners: Vec::new() }, build);
        let _running =
            muster_engine::start(&cores, Options { io, ..Options::default() }, [shard]).unwrap();

        let sent = records.iter().filter(|(from_client, _)| *from_client);
        for (number, (_, datagram)) in (0u64..).zip(sent) {
            client.send(datagram).unwrap();
            // A round trip now and then keeps the server's socket from overflowing.
            if number % 32 == 31 {
                let request = [&datagram[..4], &bytes("000b04"), &number.to_le_bytes()].concat();
                client.send(&request).unwrap();
                let mut reply = [0; 1400];
                while !reply.windows(8).any(|window| window == number.to_le_bytes()) {
                    client.recv(&mut reply).unwrap();
                }
            }
        }

        // The game is given the Login apart, so its hash is checked for channels 2 and 3 only.
        let mut delivered = [(1, Sha256::new()), (0, Sha256::new()), (0, Sha256::new())];
        let departure = loop {
            match seen.recv_timeout(PATIENCE).unwrap() {
                Seen::Left(departure) => break departure,
                Seen::Message(channel, message) => {
                    let (count, hash) = &mut delivered[channel as usize - 1];
                    *count += 1;
                    hash.update([&(message.len() as u32).to_be_bytes(), &message[..]].concat());
                }
            }
        };
        assert_eq!(departure, Departure::ClosedByPeer);
        for (channel, (count, hash)) in (1..).zip(delivered) {
            let wanted = &expected["directions"]["C"]["channels"][channel.to_string()];
            assert_eq!(wanted["messages"], count, "{io}, channel {channel}");
            assert!(
                channel == 1 || wanted["sha256"] == hex::encode(hash.finalize()),
                "{io}, channel {channel}"
            );
        }
    }
}
