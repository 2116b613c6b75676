//! Per-address limits that hold across shards, in fixed memory.
//!
//! Addresses are hashed with a secret key into a table of atomics. Two addresses rarely share a
//! slot, and an attacker cannot choose a victim's. The tables are used for connections and their
//! messages, never for each datagram.

use std::hash::{Hash, Hasher};
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use muster_wire::rate_limit::RateLimit;
use siphasher::sip::SipHasher13;

pub(super) const SLOTS: usize = 1 << 16;

/// Decides which slot an address uses, or that it is exempt.
#[derive(Clone, Debug)]
pub struct AddressKeys {
    key: [u8; 16],
    exempt: Arc<[IpAddr]>,
}

impl AddressKeys {
    pub fn new(key: [u8; 16], exempt: &[IpAddr]) -> Self {
        Self { key, exempt: exempt.iter().map(IpAddr::to_canonical).collect() }
    }

    pub(super) fn slot(&self, address: IpAddr) -> Option<usize> {
        let address = address.to_canonical();
        let mut hasher = SipHasher13::new_with_key(&self.key);
        match address {
            _ if self.exempt.contains(&address) => return None,
            IpAddr::V4(address) => address.hash(&mut hasher),
            // One subscriber holds a whole /64.
            IpAddr::V6(address) => address.segments()[..4].hash(&mut hasher),
        }
        Some(hasher.finish() as usize % SLOTS)
    }
}

/// Limits how many of something, such as connections, each address holds at once.
#[derive(Clone, Debug)]
pub struct AddressCounts {
    keys: AddressKeys,
    limit: u32,
    counts: Arc<[AtomicU32]>,
}

/// One unit of an address's count. Dropping it gives the unit back. The default holds none.
#[derive(Debug, Default)]
pub struct Occupancy(Option<(Arc<[AtomicU32]>, usize)>);

impl AddressCounts {
    pub fn new(keys: AddressKeys, limit: u32) -> Self {
        Self { keys, limit, counts: (0..SLOTS).map(|_| AtomicU32::new(0)).collect() }
    }

    /// Shares this one's counts. `keys` must have the same secret.
    pub fn with_limit(&self, keys: &AddressKeys, limit: u32) -> Self {
        Self { keys: keys.clone(), limit, counts: self.counts.clone() }
    }

    pub fn occupy(&self, address: IpAddr) -> Option<Occupancy> {
        let Some(slot) = self.keys.slot(address) else { return Some(Occupancy(None)) };
        let below_limit = |count| (count < self.limit).then(|| count + 1);
        self.counts[slot].fetch_update(Relaxed, Relaxed, below_limit).ok()?;
        Some(Occupancy(Some((Arc::clone(&self.counts), slot))))
    }
}

impl Drop for Occupancy {
    fn drop(&mut self) {
        if let Some((counts, slot)) = &self.0 {
            counts[*slot].fetch_sub(1, Relaxed);
        }
    }
}

/// A [`RateLimit`] with a bucket for each address.
#[derive(Clone, Debug)]
pub struct AddressRates {
    keys: AddressKeys,
    origin: Instant,
    period: Duration,
    limit: RateLimit,
    /// When each slot's bucket will be full again, in nanoseconds since `origin`.
    full_at: Arc<[AtomicU64]>,
}

impl AddressRates {
    pub fn new(keys: AddressKeys, count: u32, period: Duration, now: Instant) -> Self {
        let full_at = (0..SLOTS).map(|_| AtomicU64::new(0)).collect();
        Self { keys, origin: now, period, limit: RateLimit::new(count, period), full_at }
    }

    /// Shares this one's buckets and period. `keys` must have the same secret.
    pub fn with_count(&self, keys: &AddressKeys, count: u32) -> Self {
        Self { keys: keys.clone(), limit: RateLimit::new(count, self.period), ..self.clone() }
    }

    pub fn is_exempt(&self, address: IpAddr) -> bool {
        self.keys.slot(address).is_none()
    }

    /// Charges the address one unit if it has one left, and returns whether it had.
    pub fn admit(&self, address: IpAddr, now: Instant) -> bool {
        self.permits(address, now).then(|| self.charge(address, now)).is_some()
    }

    pub fn permits(&self, address: IpAddr, now: Instant) -> bool {
        self.keys.slot(address).is_none_or(|slot| {
            self.limit.try_take(1, &mut self.instant(self.full_at[slot].load(Relaxed)), now)
        })
    }

    pub fn charge(&self, address: IpAddr, now: Instant) {
        self.overdraw(address, 1, now);
    }

    /// Charges the address even beyond its limit. If it is then in debt, returns when that ends.
    pub fn overdraw(&self, address: IpAddr, count: u64, now: Instant) -> Option<Instant> {
        let count = count.try_into().unwrap_or(u32::MAX);
        let charged = |nanos| self.limit.after_taking(count, self.instant(nanos), now);
        let update = |nanos| (charged(nanos) - self.origin).as_nanos() as u64;
        let before = self.full_at[self.keys.slot(address)?].update(Relaxed, Relaxed, update);
        self.limit.overdrawn_until(charged(before), now)
    }

    /// Undoes a `charge`.
    pub fn refund(&self, address: IpAddr) {
        if let Some(slot) = self.keys.slot(address) {
            let unit = self.limit.interval().as_nanos() as u64;
            self.full_at[slot].update(Relaxed, Relaxed, |nanos| nanos.saturating_sub(unit));
        }
    }

    fn instant(&self, nanos: u64) -> Instant {
        self.origin + Duration::from_nanos(nanos)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ip(text: &str) -> IpAddr {
        text.parse().unwrap()
    }

    fn keys() -> AddressKeys {
        AddressKeys::new([3; 16], &[ip("192.0.2.9")])
    }

    #[test]
    fn a_count_is_per_subscriber_and_returns_on_drop() {
        let counts = AddressCounts::new(keys(), 1);
        let held = ["192.0.2.1", "2001:db8::1", "192.0.2.9"].map(|text| counts.occupy(ip(text)));
        assert!(held.iter().all(Option::is_some));
        for (text, free) in [
            ("::ffff:192.0.2.1", false),
            ("2001:db8::2", false),
            ("2001:db8:0:1::1", true),
            ("::ffff:192.0.2.9", true),
        ] {
            assert_eq!(counts.occupy(ip(text)).is_some(), free, "{text}");
        }
        drop(held);
        assert!(counts.occupy(ip("192.0.2.1")).is_some());
    }

    #[test]
    fn a_rate_allows_a_burst_and_then_returns_evenly() {
        let (now, address) = (Instant::now(), ip("192.0.2.1"));
        let rates = AddressRates::new(keys(), 3, Duration::from_secs(60), now);
        for _ in 0..3 {
            assert!(rates.permits(address, now));
            rates.charge(address, now);
        }
        assert!(!rates.permits(address, now + Duration::from_secs(19)));
        assert!(rates.permits(address, now + Duration::from_secs(20)));
        assert!(rates.permits(ip("192.0.2.2"), now));
    }
}
