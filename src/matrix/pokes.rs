//! How many POKEs a shard answers.
//!
//! An answer costs several times what reading does, and anyone can forge a POKE. A shard that
//! answered all of a flood would fall behind, and its socket would drop the players' datagrams too.
//! One that keeps up has short turns, and so is not held back.

use std::time::{Duration, Instant};

use muster_wire::rate_limit::RateLimit;

/// 64 for each tick. The burst is more than a socket's buffer holds, so a crowd that arrives at once
/// loses nothing here.
const LIMIT: RateLimit = RateLimit::new(64 * 128, TICK.saturating_mul(128));
const TICK: Duration = Duration::from_millis(1);

#[derive(Debug)]
pub(super) struct PokeLimiter {
    /// Advances by at least a tick for each turn of the shard, so short turns earn more answers.
    clock: Instant,
    last_turn: Instant,
    full_at: Instant,
}

impl PokeLimiter {
    pub fn new(now: Instant) -> Self {
        Self { clock: now, last_turn: now, full_at: now }
    }

    /// `now` is the same throughout a turn.
    pub fn take(&mut self, now: Instant) -> bool {
        if now > self.last_turn {
            self.clock += (now - self.last_turn).max(TICK);
            self.last_turn = now;
        }
        LIMIT.try_take(1, &mut self.full_at, self.clock)
    }
}
