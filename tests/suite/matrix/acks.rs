//! When the client sends its acks, and that the server stays quick however it does.

use std::time::{Duration, Instant};

use muster::matrix::Channel::Reliable;
use muster_wire::impairment::Faults;
use muster_wire::matrix::{Client, Data, Inbox, Mark, Sequence};

use super::raw::{ID, Raw};
use crate::support::network::Network;
use crate::support::{bytes, millis, seconds};

fn connected(ack_delay: Option<Duration>) -> (Raw, Network) {
    let (mut raw, mut network) = (Raw::new(Some(0)), Network::new(Faults::default(), 0));
    network.connect(&mut raw.server, b"ticket");
    network.run(&mut raw.server, millis(100));
    ack_delay.into_iter().for_each(|delay| network.gamers[0].client.ack_delay = delay);
    (raw, network)
}

/// Gives the client packets of that size, and returns whether it then has a datagram to send.
fn answers(
    client: &mut Client,
    now: Instant,
    numbers: impl IntoIterator<Item = u16>,
    size: usize,
) -> bool {
    for sequence in numbers.into_iter().map(Sequence) {
        let (mut datagram, payload) = (bytes(ID), &vec![7; size]);
        Data { channel: Reliable, sequence, mark: Mark::ORIGINAL, split: false, payload }
            .write(&mut datagram);
        client.receive(now, &datagram, &mut Inbox::default()).unwrap();
    }
    client.write_datagram(now, &mut Vec::new())
}

#[test]
fn a_plain_ack_waits_for_the_next_message_or_60_ms() {
    let (raw, mut network) = connected(None);
    let (client, now) = (&mut network.gamers[0].client, raw.server.now());
    assert!(!answers(client, now, [0], 1));
    assert!(!answers(client, now + millis(59), [1], 1));
    assert_eq!(client.deadline(), Some(now + millis(60)));
    assert!(answers(client, now + millis(60), [], 1));

    assert!(!answers(client, now + millis(70), [2], 1));
    client.send(Reliable, b"x").unwrap();
    let mut datagram = Vec::new();
    client.write_datagram(now + millis(71), &mut datagram);
    assert_eq!(datagram, bytes(&format!("{ID} 0007 03 0003 0002 8005 0000 78")));
    assert!(client.deadline() > Some(now + millis(200)));
}

#[test]
fn a_gap_its_filling_a_duplicate_and_a_large_transfer_are_acked_at_once() {
    let (raw, mut network) = connected(None);
    let (client, now) = (&mut network.gamers[0].client, raw.server.now());
    assert_eq!(
        [1, 0, 0, 2].map(|number| answers(client, now, [number], 1)),
        [true, true, true, false]
    );
    assert_eq!([3..33, 33..34].map(|numbers| answers(client, now, numbers, 1)), [false, true]);
    assert_eq!([34..42, 42..43].map(|numbers| answers(client, now, numbers, 1000)), [false, true]);
}

#[test]
fn acks_that_wait_do_not_slow_the_resending_of_a_lost_packet() {
    let millis_to_recover = |ack_delay| {
        let (mut raw, mut network) = connected(ack_delay);
        for _ in 0..20 {
            network.gamers[0].client.send(Reliable, b"E").unwrap();
            network.run(&mut raw.server, millis(200));
        }
        network.gamers[0].received.clear();
        // The first echo is lost, and the second shows the gap.
        for is_lost in [true, false] {
            network.gamers[0].client.send(Reliable, b"E").unwrap();
            network.run(&mut raw.server, millis(15));
            network.gamers[0].is_cut_off = is_lost;
            network.run(&mut raw.server, millis(10));
            network.gamers[0].is_cut_off = false;
        }
        let start = raw.server.now();
        while network.gamers[0].received.len() < 2 && raw.server.now() < start + seconds(1) {
            network.run(&mut raw.server, millis(1));
        }
        (raw.server.now() - start).as_millis()
    };
    assert_eq!([None, Some(Duration::ZERO)].map(millis_to_recover), [15, 15]);
}
