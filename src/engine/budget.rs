//! Limits the memory that all of a shard's connections hold together. Each has a limit of its own
//! too, but those limits add up to more than a host has.

use std::cmp::Reverse;

/// To stay cheap, it adds up the connections' memory only after an eighth of the budget has been
/// noted.
#[derive(Debug)]
pub struct Budget {
    pub bytes_max: usize,
    bytes_since_audit: usize,
}

impl Budget {
    pub const DEFAULT_MEGABYTES: u32 = 512;

    /// Notes bytes that a connection may now be holding.
    pub fn note(&mut self, bytes: usize) {
        self.bytes_since_audit += bytes;
    }

    /// If the budget is exceeded, returns the connections to close: the largest, until a quarter of
    /// it is free.
    pub fn audit<K>(&mut self, holdings: impl Iterator<Item = (K, usize)> + Clone) -> Vec<K> {
        if self.bytes_since_audit < self.bytes_max / 8 {
            return Vec::new();
        }
        self.bytes_since_audit = 0;
        largest_beyond(self.bytes_max, holdings)
    }
}

/// If the total is over `bytes_max`, returns the largest holders, down to three quarters of it.
pub(crate) fn largest_beyond<K>(
    bytes_max: usize,
    holdings: impl Iterator<Item = (K, usize)> + Clone,
) -> Vec<K> {
    let mut total: usize = holdings.clone().map(|(_, bytes)| bytes).sum();
    if total <= bytes_max {
        return Vec::new();
    }
    let mut holdings = Vec::from_iter(holdings);
    holdings.sort_by_key(|&(_, bytes)| Reverse(bytes));
    let must_go = |(key, bytes)| {
        (total > bytes_max / 4 * 3).then(|| {
            total -= bytes;
            key
        })
    };
    holdings.into_iter().map_while(must_go).collect()
}

impl Default for Budget {
    fn default() -> Self {
        Self { bytes_max: (Self::DEFAULT_MEGABYTES as usize) << 20, bytes_since_audit: 0 }
    }
}
