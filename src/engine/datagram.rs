//! A datagram's addresses, and the queue of datagrams to send.

use std::net::{IpAddr, SocketAddr};
use std::ops::Range;

/// The limit for one turn. The rest wait for the next turn, so that sending does not starve receiving.
const OUTBOX_DATAGRAMS_MAX: usize = 2048;

/// Both ends of a datagram.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Path {
    pub remote: SocketAddr,
    /// Our own address, if the socket is bound to all addresses. Replies must be sent from it.
    pub local: Option<IpAddr>,
}

/// One turn's outgoing datagrams, back to back in one buffer.
#[derive(Debug, Default)]
pub struct Outbox {
    bytes: Vec<u8>,
    ends: Vec<(Path, usize)>,
}

impl Outbox {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn is_full(&self) -> bool {
        self.ends.len() >= OUTBOX_DATAGRAMS_MAX
    }

    /// Lets `write` append a datagram in place, unless the outbox is full. Returns whether one was
    /// added.
    pub fn push_with(&mut self, path: Path, write: impl FnOnce(&mut Vec<u8>)) -> bool {
        if self.is_full() {
            return false;
        }
        let start = self.bytes.len();
        write(&mut self.bytes);
        let written = self.bytes.len() > start;
        if written {
            self.ends.push((path, self.bytes.len()));
        }
        written
    }

    pub fn iter(&self) -> impl Iterator<Item = (Path, &[u8])> {
        self.ranges().map(|(path, range)| (path, &self.bytes[range]))
    }

    /// Where each datagram lies in `bytes`.
    pub(super) fn ranges(&self) -> impl Iterator<Item = (Path, Range<usize>)> {
        self.ends
            .iter()
            .scan(0, |start, &(path, end)| Some((path, std::mem::replace(start, end)..end)))
    }

    /// Removes the datagrams for which `keep` returns false. It sees each once, in order.
    pub fn retain(&mut self, mut keep: impl FnMut(Path, &[u8]) -> bool) {
        let (mut start, mut kept_bytes) = (0, 0);
        self.ends.retain_mut(|(path, end)| {
            let range = std::mem::replace(&mut start, *end)..*end;
            let is_kept = keep(*path, &self.bytes[range.clone()]);
            if is_kept {
                *end = kept_bytes + range.len();
                self.bytes.copy_within(range, std::mem::replace(&mut kept_bytes, *end));
            }
            is_kept
        });
        self.bytes.truncate(kept_bytes);
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }
}
