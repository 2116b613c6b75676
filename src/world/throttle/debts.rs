//! What each payer owes, as the time at which they will have earned it back.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::Instant;

use muster_model::Age;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_with::{As, Same};

/// Payers who owe nothing are forgotten.
#[derive(Debug, Serialize, Deserialize)]
#[serde(bound = "K: Serialize + DeserializeOwned")]
pub struct Debts<K: Eq + Hash>(#[serde(with = "As::<HashMap<Same, Age>>")] HashMap<K, Instant>);

impl<K: Eq + Hash> Default for Debts<K> {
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
            // With as much room again, sweeps cost a constant time for each new payer.
            self.0.reserve(self.0.len());
        }
        self.0.entry(payer).or_insert(now)
    }
}
