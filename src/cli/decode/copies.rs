//! Recognises a datagram that was sent once and captured twice, as on a bridge and its port.

use std::collections::{HashMap, VecDeque};

use crate::cli::capture::Interface;
use muster_wire::matrix::{Channel, Datagram, Direction, Packet};

/// Copies lie close together. This is far too few for a sequence number to come round again.
const REMEMBERED_MAX: usize = 4096;

type Key = (Direction, Vec<u8>);

#[derive(Default)]
pub struct Copies {
    /// How often each interface has shown each of the latest datagrams.
    sightings: HashMap<Key, HashMap<Interface, u64>>,
    order: VecDeque<Key>,
}

impl Copies {
    /// A sender may repeat a datagram, and one interface then shows it twice. But it never repeats
    /// a packet of channel 3.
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
