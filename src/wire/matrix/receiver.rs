//! Receives on a reliable channel.

use super::control;
use super::limits::Limits;
use super::packet::{Channel, Data, Mark};
use super::sequence::{Sequence, WINDOW};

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

/// The receiving half of a reliable channel: ordering, duplicates and reassembly.
#[derive(Debug)]
pub(super) struct Receiver {
    channel: Channel,
    next: Sequence,
    ack_due: bool,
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
            ack_due: false,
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
        self.ack_due |= arrival != Arrival::Refused;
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
        self.ack_due
    }

    pub fn has_gap(&self) -> bool {
        !self.held.is_empty()
    }

    #[cfg(feature = "full")]
    pub fn next(&self) -> Sequence {
        self.next
    }

    pub fn write_due_ack(&mut self, out: &mut Vec<u8>) {
        if std::mem::take(&mut self.ack_due) {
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
