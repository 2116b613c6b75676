//! Receives on a reliable channel.

use super::control;
use super::limits::Limits;
use super::packet::{Channel, Data, Mark};
#[cfg(feature = "saving")]
use super::saved::{SavedEarlyPacket, SavedReceiver};
use super::sequence::{Sequence, WINDOW};

/// An ack is urgent once it covers this much, so that a large transfer is not slowed.
const UNACKED_PACKETS_MAX: u16 = 32;
const UNACKED_BYTES_MAX: u16 = 8 * 1024;

/// Whole messages, unmasked and in order. The caller empties and reuses it.
#[derive(Debug, Default)]
pub struct Inbox {
    bytes: Vec<u8>,
    ends: Vec<(Channel, usize)>,
}

impl Inbox {
    pub fn messages(&self) -> impl Iterator<Item = (Channel, &[u8])> {
        self.ends.iter().scan(0, |start, &(channel, end)| {
            Some((channel, &self.bytes[std::mem::replace(start, end)..end]))
        })
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }

    pub(super) fn push(&mut self, channel: Channel, head: &[u8], mark: Mark, tail: &[u8]) {
        self.bytes.extend_from_slice(head);
        mark.append_masked(tail, &mut self.bytes);
        self.ends.push((channel, self.bytes.len()));
    }
}

/// What became of a reliable packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Arrival {
    InOrder,
    Early,
    Duplicate,
    /// Neither stored nor acked, so the sender will try again.
    Refused,
}

#[derive(Debug)]
pub(super) struct MessageTooLarge;

#[derive(Clone, Copy, Debug)]
struct Held {
    sequence: Sequence,
    length: u16,
    mark: Mark,
    split: bool,
}

/// What has arrived since the last ack.
#[derive(Clone, Copy, Debug, Default)]
struct OwedAck {
    packets: u16,
    bytes: u16,
    /// A packet was repeated, or lay in or beyond a gap, so the sender is about to resend.
    shows_loss: bool,
}

/// The receiving half of a reliable channel: ordering, duplicates and reassembly.
#[derive(Debug)]
pub(super) struct Receiver {
    channel: Channel,
    next: Sequence,
    owed_ack: Option<OwedAck>,
    /// Packets beyond a gap, nearest first, and their payloads in the same order.
    held: Vec<Held>,
    held_payloads: Vec<u8>,
    /// The pieces of a split message that have arrived so far.
    partial: Vec<u8>,
}

impl Receiver {
    pub fn new(channel: Channel, start: Sequence) -> Self {
        Self {
            channel,
            next: start,
            owed_ack: None,
            held: Vec::new(),
            held_payloads: Vec::new(),
            partial: Vec::new(),
        }
    }

    /// If `accepting` is false, new packets are refused, and only duplicates are acked.
    pub fn receive(
        &mut self,
        packet: &Data,
        accepting: bool,
        limits: &Limits,
        inbox: &mut Inbox,
    ) -> Result<Arrival, MessageTooLarge> {
        let had_gap = !self.held.is_empty();
        let arrival = match packet.sequence.past(self.next) {
            None => Arrival::Duplicate,
            Some(_) if !accepting => Arrival::Refused,
            Some(0) => {
                self.take(packet, limits, inbox)?;
                self.release_held(limits, inbox)?;
                Arrival::InOrder
            }
            Some(1..WINDOW) => self.hold(packet, limits),
            Some(_) => Arrival::Refused,
        };
        if arrival != Arrival::Refused {
            let owed = self.owed_ack.get_or_insert_default();
            owed.packets = owed.packets.saturating_add(1);
            owed.bytes = owed.bytes.saturating_add(packet.payload.len() as u16);
            owed.shows_loss |= had_gap || arrival != Arrival::InOrder;
        }
        Ok(arrival)
    }

    fn take(
        &mut self,
        packet: &Data,
        limits: &Limits,
        inbox: &mut Inbox,
    ) -> Result<(), MessageTooLarge> {
        if self.partial.len() + packet.payload.len() > limits.message_bytes {
            return Err(MessageTooLarge);
        }
        if packet.split {
            packet.mark.append_masked(packet.payload, &mut self.partial);
        } else {
            inbox.push(self.channel, &self.partial, packet.mark, packet.payload);
            self.partial.clear();
        }
        self.next = self.next.plus(1);
        Ok(())
    }

    fn hold(&mut self, packet: &Data, limits: &Limits) -> Arrival {
        let distance = packet.sequence.past(self.next);
        let search =
            self.held.binary_search_by_key(&distance, |held| held.sequence.past(self.next));
        let Err(position) = search else {
            return Arrival::Duplicate;
        };
        if self.held_payloads.len() + packet.payload.len() > limits.held_bytes {
            return Arrival::Refused;
        }
        let offset: usize = self.held[..position].iter().map(|held| usize::from(held.length)).sum();
        self.held_payloads.splice(offset..offset, packet.payload.iter().copied());
        let Data { sequence, mark, split, .. } = *packet;
        let length = packet.payload.len() as u16;
        self.held.insert(position, Held { sequence, length, mark, split });
        Arrival::Early
    }

    fn release_held(&mut self, limits: &Limits, inbox: &mut Inbox) -> Result<(), MessageTooLarge> {
        if self.held.is_empty() {
            return Ok(());
        }
        let mut bytes = std::mem::take(&mut self.held_payloads);
        let (mut count, mut offset, mut outcome) = (0, 0, Ok(()));
        while let Some(&Held { sequence, length, mark, split }) = self.held.get(count)
            && sequence == self.next
            && outcome.is_ok()
        {
            let payload = &bytes[offset..][..usize::from(length)];
            let packet = Data { channel: self.channel, sequence, mark, split, payload };
            outcome = self.take(&packet, limits, inbox);
            count += 1;
            offset += payload.len();
        }
        self.held.drain(..count);
        bytes.drain(..offset);
        self.held_payloads = bytes;
        outcome
    }

    pub fn is_ack_due(&self) -> bool {
        self.owed_ack.is_some()
    }

    pub fn is_ack_urgent(&self) -> bool {
        self.owed_ack.is_some_and(|OwedAck { packets, bytes, shows_loss }| {
            shows_loss || packets >= UNACKED_PACKETS_MAX || bytes >= UNACKED_BYTES_MAX
        })
    }

    #[cfg(feature = "full")]
    pub fn next(&self) -> Sequence {
        self.next
    }

    pub fn write_due_ack(&mut self, out: &mut Vec<u8>) {
        if self.owed_ack.take().is_some() {
            let held = self.held.iter().map(|held| held.sequence);
            control::write_ack(self.channel, self.next, held, out);
        }
    }

    pub fn held_bytes(&self) -> usize {
        self.held_payloads.capacity() + self.partial.capacity()
    }

    pub fn release_memory(&mut self) {
        self.held.shrink_to_fit();
        self.held_payloads.shrink_to_fit();
        self.partial.shrink_to_fit();
    }
}

#[cfg(feature = "saving")]
impl Receiver {
    pub fn save(&self) -> SavedReceiver {
        let mut unsaved = &self.held_payloads[..];
        let save = |held: &Held| {
            let (masked, mut payload) = (unsaved.split_off(..held.length.into()), Vec::new());
            held.mark.append_masked(masked.expect("it is held"), &mut payload);
            SavedEarlyPacket { sequence: held.sequence.0, is_split: held.split, payload }
        };
        SavedReceiver {
            next: self.next.0,
            is_ack_due: self.is_ack_due(),
            early: self.held.iter().map(save).collect(),
            partial: self.partial.clone(),
        }
    }

    /// For a receiver that has not been used.
    pub fn restore(&mut self, saved: SavedReceiver) {
        (self.next, self.partial) = (Sequence(saved.next), saved.partial);
        self.owed_ack = saved.is_ack_due.then(OwedAck::default);
        for SavedEarlyPacket { sequence, is_split, payload } in saved.early {
            let (sequence, length) = (Sequence(sequence), payload.len() as u16);
            self.held.push(Held { sequence, length, mark: Mark::ORIGINAL, split: is_split });
            self.held_payloads.extend(payload);
        }
    }
}
