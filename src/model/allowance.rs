//! Limits how often something may happen.

use std::time::{Duration, Instant};

use crate::refusal::Refusal;

/// So many of something in a period. All may go at once, and they then return evenly.
#[derive(Clone, Copy, Debug)]
pub struct Allowance(pub u32, pub Duration);

impl Allowance {
    /// `paid_until` is when those so far will have returned.
    pub fn spend(self, paid_until: &mut Instant, now: Instant) -> Result<(), Refusal> {
        self.spend_many(1, paid_until, now)
    }

    /// Spends all or none.
    pub fn spend_many(
        self,
        amount: u32,
        paid_until: &mut Instant,
        now: Instant,
    ) -> Result<(), Refusal> {
        let Self(count, period) = self;
        let later = (*paid_until).max(now) + period / count * amount;
        Refusal::TooManyAttempts.unless(later <= now + period).map(|()| *paid_until = later)
    }
}
