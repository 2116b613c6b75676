//! A token-bucket rate limit.

use std::time::{Duration, Instant};

use crate::refusal::Refusal;

/// A count per period. The whole count may be spent in a burst, and refills at an even rate.
#[derive(Clone, Copy, Debug)]
pub struct Allowance(pub u32, pub Duration);

impl Allowance {
    /// `paid_until` is the bucket's state: the time at which it will be full again.
    pub fn spend(self, paid_until: &mut Instant, now: Instant) -> Result<(), Refusal> {
        self.spend_many(1, paid_until, now)
    }

    /// Spends the whole amount, or refuses and spends nothing.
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
