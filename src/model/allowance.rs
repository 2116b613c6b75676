use std::collections::HashMap;
use std::hash::Hash;
use std::time::{Duration, Instant};

use super::refusal::Refusal;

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

/// When each payer will have earned all that they have spent. Those who have are forgotten.
#[derive(Debug)]
pub struct Debts<K>(HashMap<K, Instant>);

impl<K> Default for Debts<K> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: Eq + Hash> Debts<K> {
    pub fn paid_until(&self, payer: &K) -> Option<Instant> {
        self.0.get(payer).copied()
    }

    pub fn entry(&mut self, payer: K, now: Instant) -> &mut Instant {
        if self.0.len() == self.0.capacity() {
            self.0.retain(|_, paid_until| now < *paid_until);
            // So that the next sweep is as far off as this one was long.
            self.0.reserve(self.0.len());
        }
        self.0.entry(payer).or_insert(now)
    }
}
