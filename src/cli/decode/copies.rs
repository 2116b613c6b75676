//! Recognises a datagram that was sent once and captured twice, as on a bridge and its port.

use std::collections::{HashMap, VecDeque};

use crate::cli::capture::Interface;
use muster_wire::matrix::{Channel, Datagram, Direction, Packet};

/// Copies are captured close together. Sequence numbers cannot wrap within so few datagrams.
const REMEMBERED_MAX: usize = 4096;

type Key = (Direction, Vec<u8>);

#[derive(Default)]
pub struct Copies {
    /// How often each recent datagram was seen on each interface.
    sightings: HashMap<Key, HashMap<Interface, u64>>,
    order: VecDeque<Key>,
}

impl Copies {
    /// A datagram that one interface sees twice was resent, and is not a copy. The exception is one
    /// with an unreliable packet, which is never resent.
    pub fn is_copy(&mut self, direction: Direction, interface: Interface, bytes: &[u8]) -> bool {
        if self.order.len() == REMEMBERED_MAX {
            self.order.pop_front().and_then(|oldest| self.sightings.remove(&oldest));
        }
        let counts = self.sightings.entry((direction, bytes.to_vec())).or_insert_with_key(|key| {
            self.order.push_back(key.clone());
            HashMap::new()
        });
        let sent_count = counts.values().copied().max().unwrap_or(0);
        let own = counts.entry(interface).or_default();
        *own += 1;
        *own <= sent_count || sent_count > 0 && has_unreliable_packet(bytes)
    }
}

fn has_unreliable_packet(bytes: &[u8]) -> bool {
    let Ok(Datagram::Game { mut packets, .. }) = Datagram::parse(bytes) else { return false };
    packets.any(
        |packet| matches!(packet, Ok(Packet::Data(data)) if data.channel == Channel::Unreliable),
    )
}
