//! `muster matrix decode` on what tcpdump does to a connection: offload, cooked headers, copies,
//! fragments, snap lengths and drops.

use etherparse::{IpFragOffset, IpNumber, Ipv4Header, Ipv6FragmentHeader, Ipv6Header, UdpHeader};
use serde_json::Value;

use super::captures::{decode, summary, words};
use super::raw::POKE;
use crate::support::bytes;

const RAW_IP: u32 = 101;
const COOKED_V1: u32 = 113;
const COOKED_V2: u32 = 276;
/// The rows of `exchange` that hold the pieces of a long message.
const PIECES: std::ops::Range<usize> = 4..7;

/// Each a UDP datagram, with whether the client sent it.
type Exchange = Vec<(bool, Vec<u8>)>;

/// A handshake, a message of 2,876 bytes in three pieces, its ack, and two on channel 3.
fn exchange(id: u32) -> Exchange {
    let rows = [
        (true, POKE.to_owned()),
        (false, format!("00000000 48454845 {id:08x}")),
        (true, format!("00000000 4b495353 {id:08x} 42e2")),
        (false, "00000000 48554747 ffff 61a8".to_owned()),
        (false, format!("{id:08x} 8d70 ffff {}", "01".repeat(1388))),
        (false, format!("{id:08x} 8d70 0000 {}", "02".repeat(1388))),
        (false, format!("{id:08x} 8068 0001 {}", "03".repeat(100))),
        (true, format!("{id:08x} 0007 03 0002 0001")),
        // Its payload starts with the socket ID, which must not be taken for the next datagram's.
        (true, format!("{id:08x} c008 ffff {id:08x}")),
        (true, format!("{id:08x} c008 0000 05060708")),
    ];
    rows.map(|(from_client, text)| (from_client, bytes(&text))).into()
}

/// IP packets with at most `mtu` bytes of payload. The client has this `port`.
fn packets(exchange: &Exchange, port: u16, is_v6: bool, mtu: usize) -> Vec<Vec<u8>> {
    let mut packets = Vec::new();
    for (id, (from_client, payload)) in (0..).zip(exchange) {
        let ([from, to], [source_port, destination_port]) =
            if *from_client { ([2, 1], [port, 25000]) } else { ([1, 2], [25000, port]) };
        let header = UdpHeader {
            source_port,
            destination_port,
            length: 8 + payload.len() as u16,
            checksum: 0,
        };
        let udp = [&header.to_bytes()[..], payload].concat();
        for (start, piece) in (0..).step_by(mtu).zip(udp.chunks(mtu)) {
            let (offset, has_more) =
                (IpFragOffset::try_new(start as u16 / 8).unwrap(), start + mtu < udp.len());
            let head = if is_v6 {
                let ip = Ipv6Header {
                    payload_length: 8 + piece.len() as u16,
                    next_header: IpNumber::IPV6_FRAGMENTATION_HEADER,
                    source: [from; 16],
                    destination: [to; 16],
                    ..Default::default()
                };
                [
                    &ip.to_bytes()[..],
                    &Ipv6FragmentHeader::new(IpNumber::UDP, offset, has_more, id.into()).to_bytes(),
                ]
                .concat()
            } else {
                let mut ip =
                    Ipv4Header::new(piece.len() as u16, 64, IpNumber::UDP, [from; 4], [to; 4])
                        .unwrap();
                (ip.identification, ip.fragment_offset, ip.more_fragments) = (id, offset, has_more);
                ip.to_bytes().to_vec()
            };
            packets.push([&head, piece].concat());
        }
    }
    packets
}

fn whole_packets(exchange: &Exchange) -> Vec<Vec<u8>> {
    packets(exchange, 5000, false, 65_000)
}

fn file(link_type: u32, snap_length: usize, frames: &[Vec<u8>]) -> Vec<u8> {
    let mut file = words(&[0xA1B2_C3D4, 0x0004_0002, 0, 0, snap_length as u32, link_type]);
    for frame in frames {
        let kept = &frame[..frame.len().min(snap_length)];
        file.extend([&words(&[0, 0, kept.len() as u32, frame.len() as u32]), kept].concat());
    }
    file
}

fn raw_file(packets: &[Vec<u8>]) -> Vec<u8> {
    file(RAW_IP, 65_535, packets)
}

fn expected() -> Value {
    let summary = summary(&raw_file(&whole_packets(&exchange(8))));
    assert_eq!(summary["directions"]["S"]["channels"]["2"]["message_bytes"], 2876);
    assert_eq!(summary["directions"]["C"]["channels"]["3"]["message_bytes"], 8);
    summary
}

#[track_caller]
fn assert_fails(contents: &[u8], options: &[&str], message: &str) {
    let output = decode(contents, options);
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && log.contains(message), "{log}");
}

#[test]
fn a_run_of_datagrams_that_offload_has_joined_is_split_again() {
    let mut joined = exchange(8);
    for rows in [8..10, PIECES] {
        let run = (
            joined[rows.start].0,
            joined[rows.clone()].iter().flat_map(|row| row.1.clone()).collect(),
        );
        joined.splice(rows, [run]);
    }
    assert_eq!(summary(&raw_file(&whole_packets(&joined))), expected());
}

#[test]
fn a_packet_that_crosses_two_interfaces_counts_once() {
    let cooked = |link_type, headers: [&str; 2]| {
        let packets = packets(&exchange(8), 5000, false, 1000);
        let copies =
            |packet: &Vec<u8>| headers.map(|header| [bytes(header), packet.clone()].concat());
        summary(&file(link_type, 65_535, &Vec::from_iter(packets.iter().flat_map(copies))))
    };
    let [coming, going] =
        ["0000 0001 0006 0000000000000000 0800", "0004 0001 0006 0000000000000000 0800"];
    let by_index = [
        "0800 0000 00000002 0001 00 06 0000000000000000",
        "0800 0000 00000003 0001 00 06 0000000000000000",
    ];
    assert_eq!(cooked(COOKED_V2, by_index), expected());
    assert_eq!(cooked(COOKED_V1, [coming, going]), expected());
    // Version 1 cannot tell a bridge from its port. The counts of packets rise, and no message repeats.
    let (alike, expected) = (cooked(COOKED_V1, [coming; 2]), expected());
    for hash in ["/directions/S/channels/2/sha256", "/directions/C/channels/3/sha256"] {
        assert_eq!(alike.pointer(hash).unwrap(), expected.pointer(hash).unwrap());
    }
}

#[test]
fn ip_fragments_are_put_together_in_any_order_or_missed() {
    for is_v6 in [false, true] {
        let mut fragments = packets(&exchange(8), 5000, is_v6, 512);
        fragments.swap(4, 6);
        assert_eq!(summary(&raw_file(&fragments)), expected());
        fragments.remove(5);
        assert_fails(
            &raw_file(&fragments),
            &[],
            "1 datagrams, from number 5 on, are missing IP fragments",
        );
    }
}

#[test]
fn every_snap_length_that_cuts_a_frame_is_named() {
    let packets = whole_packets(&exchange(8));
    for length in [10, 24, 30, 36, 96, 1423] {
        assert_fails(&file(RAW_IP, length, &packets), &[], "cut short by the snap length");
    }
    assert_eq!(summary(&file(RAW_IP, 1424, &packets)), expected());
}

#[test]
fn a_reliable_packet_that_the_capture_dropped_is_named() {
    // A later packet shows the gap, or an ack, or the unfinished message.
    for (dropped, sequence) in [(5..6, 0), (PIECES, 65535), (6..8, 1)] {
        let mut packets = whole_packets(&exchange(8));
        packets.drain(dropped);
        assert_fails(
            &raw_file(&packets),
            &[],
            &format!("the server's packet {sequence} on channel 2 is missing"),
        );
    }
}

#[test]
fn a_malformed_datagram_and_an_unknown_link_type_are_named() {
    let mut damaged = exchange(8);
    assert_fails(&file(147, 65_535, &whole_packets(&damaged)), &[], "link type 147");
    damaged.push((true, bytes("00000008 c0ff 0001 00")));
    assert_fails(&raw_file(&whole_packets(&damaged)), &[], "from number 11 on, are malformed");
}

#[test]
fn one_of_several_connections_must_be_chosen() {
    let [first, second] =
        [(7, 4000), (8, 5000)].map(|(id, port)| packets(&exchange(id), port, false, 65_000));
    let both = raw_file(&Vec::from_iter(
        first.iter().zip(&second).flat_map(|(a, b)| [a.clone(), b.clone()]),
    ));
    assert_fails(&both, &[], "only the first of 2 connections");
    assert_fails(&both, &["--connection=3"], "no connection 3, only 2");
    let chosen = decode(&both, &["--connection=2"]);
    assert!(chosen.status.success());
    assert_eq!(serde_json::from_slice::<Value>(&chosen.stdout).unwrap(), expected());

    assert_eq!(
        summary(&raw_file(&[&first[..2], &second].concat())),
        expected(),
        "a lone POKE is none"
    );
    assert_fails(
        &raw_file(&[&second, &first[4..]].concat()),
        &[],
        "1 connections began before the capture",
    );
}
