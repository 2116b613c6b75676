//! How many POKEs a shard answers.
//!
//! An answer costs several times what reading does, and anyone can forge a POKE. A shard that
//! answered all of a flood would fall behind, and its socket would drop the players' datagrams too.
//! One that keeps up has short turns, and so is not held back.

use std::time::Instant;

/// More than a socket's buffer holds, so that a crowd which arrives at once loses nothing here.
const BURST: u32 = 8192;
/// For each turn, or each millisecond if turns are rarer.
const SHARE: u32 = 64;

#[derive(Debug)]
pub(super) struct PokeAllowance {
    left: u32,
    renewed_at: Instant,
}

impl PokeAllowance {
    pub fn new(now: Instant) -> Self {
        Self { left: BURST, renewed_at: now }
    }

    /// `now` is the same throughout a turn.
    pub fn take(&mut self, now: Instant) -> bool {
        if now > self.renewed_at {
            let millis = (now - self.renewed_at).as_millis().clamp(1, BURST.into()) as u32;
            (self.left, self.renewed_at) = ((self.left + SHARE * millis).min(BURST), now);
        }
        self.left.checked_sub(1).map(|left| self.left = left).is_some()
    }
}
