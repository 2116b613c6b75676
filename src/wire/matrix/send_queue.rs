//! The queue of one channel's outgoing packets.

use std::collections::VecDeque;
use std::time::Instant;

use super::packet::{Channel, DATA_HEADER_BYTES, Data, Mark};
#[cfg(feature = "saving")]
use super::saved::{SavedPiece, SavedQueue};
use super::sequence::Sequence;

/// The capacity that an idle queue keeps, so that an occasional small message allocates nothing.
const IDLE_BYTES: usize = 128;
const IDLE_PIECES: usize = 4;
/// A queue that has grown beyond this is freed as soon as it is empty.
const KEPT_BYTES_MAX: usize = 128 << 10;

/// One packet's worth of a message.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Piece {
    /// Where the payload starts among all the bytes ever queued, wrapping.
    position: u32,
    /// When the message was queued, relative to the connection's other channels. It wraps.
    pub order: u32,
    length: u16,
    split: bool,
    pub sendings: u8,
    /// The sendings since the peer last acked anything new, plus at most one from before that.
    pub unanswered_sendings: u8,
    pub early_resends: u8,
    pub acked: bool,
    pub resend_due: bool,
    pub sent_at: Option<Instant>,
}

impl Piece {
    pub fn packet_bytes(&self) -> usize {
        DATA_HEADER_BYTES + usize::from(self.length)
    }
}

/// A channel's outgoing packets, numbered from `first`, with their payloads in one buffer.
#[derive(Debug)]
pub(super) struct SendQueue {
    channel: Channel,
    pub first: Sequence,
    pub pieces: VecDeque<Piece>,
    bytes: Vec<u8>,
    /// The position of `bytes[0]`.
    base: u32,
    /// Bytes at the front that belong to pieces already removed.
    spent: usize,
}

impl SendQueue {
    pub fn new(channel: Channel, start: Sequence) -> Self {
        Self {
            channel,
            first: start,
            pieces: VecDeque::new(),
            bytes: Vec::new(),
            base: 0,
            spent: 0,
        }
    }

    /// Memory in use, bookkeeping included, so that tiny messages cannot slip under a limit.
    pub fn backlog_bytes(&self) -> usize {
        self.bytes.len() - self.spent + self.pieces.len() * size_of::<Piece>()
    }

    pub fn held_bytes(&self) -> usize {
        self.bytes.capacity() + self.pieces.capacity() * size_of::<Piece>()
    }

    pub fn push(&mut self, message: &[u8], piece_bytes: usize, order: u32) {
        if self.spent >= self.bytes.len() - self.spent {
            self.discard_spent();
        }
        let mut chunks = message.chunks(piece_bytes);
        while let Some(chunk) = chunks.next() {
            self.pieces.push_back(Piece {
                position: self.base.wrapping_add(self.bytes.len() as u32),
                order,
                length: chunk.len() as u16,
                split: chunks.len() > 0,
                ..Piece::default()
            });
            self.bytes.extend_from_slice(chunk);
        }
    }

    /// Appends the packet at `index`, masked for its number of sendings. The stored copy stays plain.
    pub fn write(&mut self, index: usize, now: Instant, out: &mut Vec<u8>) {
        let piece = &mut self.pieces[index];
        let offset = piece.position.wrapping_sub(self.base) as usize;
        Data {
            channel: self.channel,
            sequence: self.first.plus(index as u16),
            mark: Mark::after(piece.sendings),
            split: piece.split,
            payload: &self.bytes[offset..][..usize::from(piece.length)],
        }
        .write(out);
        // Marks repeat every three sendings, so stepping back by three avoids overflow and keeps
        // their order.
        piece.sendings = piece.sendings.checked_add(1).unwrap_or(u8::MAX - 2);
        piece.unanswered_sendings += 1;
        piece.sent_at = Some(now);
    }

    pub fn pop(&mut self) {
        if let Some(piece) = self.pieces.pop_front() {
            self.spent += usize::from(piece.length);
            self.first = self.first.plus(1);
        }
        if self.pieces.is_empty() && self.held_bytes() > KEPT_BYTES_MAX {
            self.release_memory();
        }
    }

    pub fn release_memory(&mut self) {
        self.discard_spent();
        self.bytes.shrink_to(IDLE_BYTES);
        self.pieces.shrink_to(IDLE_PIECES);
    }

    fn discard_spent(&mut self) {
        self.bytes.drain(..self.spent);
        self.base = self.base.wrapping_add(self.spent as u32);
        self.spent = 0;
    }
}

#[cfg(feature = "saving")]
impl SendQueue {
    pub fn save(&self, now: Instant) -> SavedQueue {
        let mut unsaved = &self.bytes[self.spent..];
        let save = |piece: &Piece| SavedPiece {
            payload: unsaved.split_off(..piece.length.into()).expect("it was queued").to_vec(),
            is_split: piece.split,
            order: piece.order,
            sendings: piece.sendings,
            sent_ago: piece.sent_at.map(|time| now - time),
            is_acked: piece.acked,
        };
        SavedQueue { first: self.first.0, pieces: self.pieces.iter().map(save).collect() }
    }

    /// For a queue that has not been used.
    pub fn restore(&mut self, saved: SavedQueue, now: Instant) {
        self.first = Sequence(saved.first);
        for piece in saved.pieces {
            self.pieces.push_back(Piece {
                position: self.bytes.len() as u32,
                order: piece.order,
                length: piece.payload.len() as u16,
                split: piece.is_split,
                sendings: piece.sendings,
                acked: piece.is_acked,
                sent_at: piece.sent_ago.map(|age| now - age),
                ..Piece::default()
            });
            self.bytes.extend(piece.payload);
        }
    }
}
