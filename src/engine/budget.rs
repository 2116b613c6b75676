//! A bound on what a shard's connections hold together. Each one's own limit, times all that may
//! connect, is more than a host has.

use std::cmp::Reverse;

/// Holdings are added up only after an eighth of the budget has passed through them.
#[derive(Debug)]
pub struct Budget {
    pub bytes_max: usize,
    bytes_since_audit: usize,
}

impl Budget {
    pub const DEFAULT_MEGABYTES: u32 = 512;

    /// For bytes that may have been added to a holding.
    pub fn note(&mut self, bytes: usize) {
        self.bytes_since_audit += bytes;
    }

    /// Who must go, if the budget is overdrawn: those that hold most, until a quarter is free.
    pub fn audit<K>(&mut self, holdings: impl Iterator<Item = (K, usize)> + Clone) -> Vec<K> {
        if self.bytes_since_audit < self.bytes_max / 8 {
            return Vec::new();
        }
        self.bytes_since_audit = 0;
        let mut total: usize = holdings.clone().map(|(_, bytes)| bytes).sum();
        if total <= self.bytes_max {
            return Vec::new();
        }
        let mut holdings = Vec::from_iter(holdings);
        holdings.sort_by_key(|&(_, bytes)| Reverse(bytes));
        let must_go = |(key, bytes)| {
            (total > self.bytes_max / 4 * 3).then(|| {
                total -= bytes;
                key
            })
        };
        holdings.into_iter().map_while(must_go).collect()
    }
}

impl Default for Budget {
    fn default() -> Self {
        Self { bytes_max: (Self::DEFAULT_MEGABYTES as usize) << 20, bytes_since_audit: 0 }
    }
}
