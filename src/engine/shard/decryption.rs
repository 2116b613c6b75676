//! Decrypts what TLS streams receive, and spreads their handshakes over turns.

use std::collections::VecDeque;
use std::time::Instant;

use super::{Io, Shard};
use crate::streams::StreamId;

/// A handshake step can take 0.2 ms, so without a limit many new connections would delay everyone
/// else.
const HANDSHAKE_STEPS_PER_TURN: usize = 6;
/// A stream with this much input waiting for its handshake step skips the queue.
const HELD_BYTES_MAX: usize = 16 * 1024;

#[derive(Debug, Default)]
pub(super) struct Decryption {
    pub handshakes: VecDeque<StreamId>,
    clear_text: Vec<u8>,
}

impl Io {
    /// Empty `bytes` mean the end of the peer's data.
    pub(super) fn deliver_encrypted(
        &mut self,
        shard: &mut impl Shard,
        stream: StreamId,
        bytes: &[u8],
    ) {
        let Some(tls) = self.streams.tls(stream) else { return };
        if bytes.is_empty() && tls.held.is_empty() {
            self.deliver_plain(shard, stream.index(), &mut []);
        } else if bytes.is_empty() {
            // The close waits its turn, or a client could use it to skip the queue of handshakes.
            tls.ends_after_held = true;
            self.streams.note_peer_finished(stream.index());
        } else if !tls.is_handshaking() {
            self.decrypt(shard, stream, bytes);
        } else {
            if tls.held.is_empty() {
                self.decryption.handshakes.push_back(stream);
            }
            tls.held.extend_from_slice(bytes);
            tls.handshake_bytes += bytes.len();
            let (is_full, unread) = (tls.held.len() >= HELD_BYTES_MAX, tls.handshake_bytes);
            self.streams.note_unread(stream, unread);
            if is_full {
                self.release_held(shard, stream);
            }
        }
    }

    /// Runs one turn's share of handshake steps. Returns the current time if more are waiting.
    pub(super) fn advance_handshakes(&mut self, shard: &mut impl Shard) -> Option<Instant> {
        let mut steps = 0;
        while steps < HANDSHAKE_STEPS_PER_TURN {
            let stream = self.decryption.handshakes.pop_front()?;
            steps += usize::from(self.streams.tls(stream).is_some());
            self.release_held(shard, stream);
        }
        Some(self.now)
    }

    fn release_held(&mut self, shard: &mut impl Shard, stream: StreamId) {
        let Some(tls) = self.streams.tls(stream) else { return };
        let (held, ends) =
            (std::mem::take(&mut tls.held), std::mem::take(&mut tls.ends_after_held));
        if !self.decrypt(shard, stream, &held) && ends {
            self.deliver_plain(shard, stream.index(), &mut []);
        }
    }

    /// Returns whether the peer has ended its data.
    fn decrypt(&mut self, shard: &mut impl Shard, stream: StreamId, bytes: &[u8]) -> bool {
        let mut clear_text = std::mem::take(&mut self.decryption.clear_text);
        clear_text.clear();
        let outcome = self.streams.tls(stream).and_then(|tls| tls.unseal(bytes, &mut clear_text));
        if !clear_text.is_empty() {
            self.deliver_plain(shard, stream.index(), &mut clear_text);
        }
        self.decryption.clear_text = clear_text;
        match outcome {
            Some(true) => self.deliver_plain(shard, stream.index(), &mut []),
            Some(false) => {}
            None => {
                self.counters.count("tls_failed");
                self.streams.close(stream, self.now);
            }
        }
        outcome == Some(true)
    }
}
