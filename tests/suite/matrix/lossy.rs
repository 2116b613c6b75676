use muster::matrix::Channel;
use muster_wire::impairment::Faults;

use super::raw::{Raw, Seen};
use crate::support::millis;
use crate::support::network::Network;

/// The messages start 100 numbers before the wrap, and one in ten is split.
#[test]
fn every_reliable_message_arrives_once_and_in_order_on_a_bad_network() {
    for seed in 0..25 {
        let (mut raw, mut random) = (Raw::new(Some(65436)), fastrand::Rng::with_seed(seed));
        // The fixed ID allows no second handshake, so the faults start after it.
        let mut network = Network::new(Faults::default(), seed);
        let gamer = network.connect(&mut raw.server, b"ticket");
        if seed % 2 == 0 {
            network.gamers[gamer].client.ack_delay = millis(0);
        }
        let faults = Faults { loss: 0.2, reordering: 0.2, duplication: 0.2 };
        let mut network = network.with_faults(faults, seed);
        let mut sent = Vec::new();
        for number in 0..600u32 {
            let length =
                if number % 10 == 0 { random.usize(1300..6000) } else { random.usize(0..100) };
            let filler = std::iter::repeat_with(|| random.u8(..)).take(length);
            sent.push(Vec::from_iter([b'E'].into_iter().chain(number.to_le_bytes()).chain(filler)));
            network.gamers[gamer].client.send(Channel::Reliable, &sent[sent.len() - 1]).unwrap();
            network.run(&mut raw.server, millis(random.u64(0..40)));
        }
        network.run(&mut raw.server, millis(30_000));

        let delivered = raw.seen().into_iter().filter_map(|seen| match seen {
            Seen::Message(Channel::Reliable, message) => Some(message),
            _ => None,
        });
        assert!(delivered.eq(sent.iter().cloned()), "to the server, seed {seed}");
        let echoes = network.gamers[gamer].received.iter().map(|(_, message)| message);
        assert!(echoes.eq(&sent), "to the client, seed {seed}");
    }
}

/// The ticket needs two datagrams, and the lengths cross every size at which a message is split.
#[test]
fn every_reliable_message_arrives_over_the_smallest_path_that_ipv6_allows() {
    for loss in [0.0, 0.2] {
        let (mut raw, mut network) = (Raw::new(Some(0)), Network::new(Faults::default(), 1));
        network.datagram_bytes_max = 1280 - 40 - 8;
        let gamer = network.connect(&mut raw.server, &[7; 1300]);
        let mut network = network.with_faults(Faults { loss, ..Faults::default() }, 1);
        let lengths = (1200..=1400).chain([2000, 2448, 2449, 60_000]);
        let sent = Vec::from_iter(lengths.map(|length| vec![b'E'; length]));
        for message in &sent {
            network.gamers[gamer].client.send(Channel::Reliable, message).unwrap();
            network.run(&mut raw.server, millis(5));
        }
        network.run(&mut raw.server, millis(60_000));
        let echoes = network.gamers[gamer].received.iter().map(|(_, message)| message);
        assert!(echoes.eq(&sent), "with loss {loss}");
        assert_eq!(raw.server.counters().get("matrix_resends") > 0, loss > 0.0);
    }
}
