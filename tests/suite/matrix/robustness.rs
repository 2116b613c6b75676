use muster_wire::matrix::Datagram;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::raw::{ID, Raw, TIME_REQUEST, reliable};
use crate::support::{bytes, millis};

#[test]
fn a_malformed_packet_is_counted_and_ends_only_its_datagram() {
    let mut raw = Raw::logged_in(1);
    let packets = [
        "0000",
        "0001",
        "0002",
        "8003 00",
        "8004 0001",
        "87ff 0001 01",
        "0803 01",
        "1003 01",
        "c805 0001 01",
    ];
    for packet in packets {
        assert!(raw.packets(&format!("{packet} 8005 0001 09")).is_empty(), "{packet}");
    }
    for datagram in [vec![], bytes(ID), vec![0; 5], [bytes(ID), vec![0; 1397]].concat()] {
        assert!(raw.send_bytes(&datagram).is_empty());
    }
    assert_eq!(raw.server.counters().get("matrix_malformed"), packets.len() as u64 + 4);
    // Unknown control ids, keep-alives, probes and one stray byte are no error.
    assert_eq!(raw.packets("0003 7f  0003 01  0005 06 0000  8005 0001 01  ff").len(), 1);
    assert_eq!(raw.seen(), [reliable(&[1])]);
}

/// Mostly valid lengths and near numbers, so that the bytes get past the parser.
fn plausible_packet() -> impl Strategy<Value = Vec<u8>> {
    (0..32u16, vec(prop_oneof![0..6u8, Just(b'E'), any::<u8>()], 0..12)).prop_map(
        |(flags, body)| {
            let flags = if flags < 8 { 0 } else { flags };
            [&(flags << 11 | (body.len() as u16 + 2)).to_be_bytes()[..], &body].concat()
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn arbitrary_datagrams_are_dropped_and_counted(datagrams in vec(vec(any::<u8>(), 0..1500), 1..8)) {
        let mut raw = Raw::logged_in(1);
        for datagram in &datagrams {
            if let Ok(Datagram::Game { packets, .. }) = Datagram::parse(datagram) {
                prop_assert!(packets.count() <= datagram.len() / 2);
            }
            prop_assert!(raw.send_bytes(datagram).is_empty());
        }
        let counters = raw.server.counters();
        let dropped = counters.get("matrix_malformed") + counters.get("matrix_unknown_connection");
        prop_assert_eq!(dropped, datagrams.len() as u64);
        prop_assert_eq!(raw.packets(TIME_REQUEST).len(), 1);
    }

    #[test]
    fn arbitrary_packets_get_only_well_formed_answers(datagrams in vec(vec(plausible_packet(), 1..6), 1..60)) {
        let mut raw = Raw::logged_in(0);
        for packets in datagrams {
            raw.server.advance(millis(100));
            for answer in raw.send_bytes(&[bytes(ID), packets.concat()].concat()) {
                let answer = bytes(&answer);
                let parsed = Datagram::parse(&answer);
                let is_sound = matches!(parsed, Ok(Datagram::Game { packets, .. }) if packets.clone().all(|p| p.is_ok()));
                prop_assert!(is_sound);
            }
        }
    }
}
