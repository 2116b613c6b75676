//! Which shard should take the next connection from an address. All shards of a node share one
//! table, of fixed size.
//!
//! A hint only saves work: a connection that has none, or a wrong one, is served all the same.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_utils::atomic::AtomicCell;

use super::address_limits::{AddressKeys, SLOTS};

/// Stands for the shard of an address that is expected on several. Favouring one of them would
/// pile all the players behind a proxy onto it.
const SEVERAL: u16 = u16::MAX;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(align(8))]
struct Hint {
    shard: u16,
    /// The connections that have yet to arrive.
    expected: u16,
    /// In seconds since the table was made.
    expires_at: u32,
}

const _: () = assert!(AtomicCell::<Hint>::is_lock_free());

#[derive(Clone, Debug)]
pub struct ShardHints {
    keys: AddressKeys,
    origin: Instant,
    hints: Arc<[AtomicCell<Hint>]>,
}

impl ShardHints {
    pub fn new(key: [u8; 16], now: Instant) -> Self {
        let hints = (0..SLOTS).map(|_| AtomicCell::default()).collect();
        Self { keys: AddressKeys::new(key, &[]), origin: now, hints }
    }

    /// Expects one more connection from `address` on `shard`, within `life`.
    pub fn expect(&self, address: IpAddr, shard: usize, now: Instant, life: Duration) {
        let (shard, expires_at) = (shard as u16, self.seconds(now + life));
        self.update(address, now, |hint| {
            Some(match hint {
                None => Hint { shard, expected: 1, expires_at },
                Some(old) => Hint {
                    shard: if old.shard == shard { shard } else { SEVERAL },
                    expected: old.expected.saturating_add(1),
                    // One unused ticket must not keep a busy address without a hint for ever.
                    expires_at: if old.shard == SEVERAL { old.expires_at } else { expires_at },
                },
            })
        });
    }

    pub fn shard_for(&self, address: IpAddr, now: Instant) -> Option<usize> {
        let hint = self.hints[self.keys.slot(address)?].load();
        (self.is_current(hint, now) && hint.shard != SEVERAL).then_some(hint.shard.into())
    }

    /// Expects one connection fewer from `address`.
    pub fn settle(&self, address: IpAddr, now: Instant) {
        self.update(address, now, |hint| {
            hint.map(|hint| Hint { expected: hint.expected - 1, ..hint })
        });
    }

    pub fn forget(&self, address: IpAddr, now: Instant) {
        self.update(address, now, |_| Some(Hint::default()));
    }

    /// `change` gets the hint if it is current, and returns `None` to leave it.
    fn update(&self, address: IpAddr, now: Instant, change: impl Fn(Option<Hint>) -> Option<Hint>) {
        let Some(slot) = self.keys.slot(address) else { return };
        let current = |hint| self.is_current(hint, now).then_some(hint);
        _ = self.hints[slot].fetch_update(|hint| change(current(hint)));
    }

    fn is_current(&self, hint: Hint, now: Instant) -> bool {
        hint.expected > 0 && self.seconds(now) <= hint.expires_at
    }

    fn seconds(&self, time: Instant) -> u32 {
        (time - self.origin).as_secs().try_into().unwrap_or(u32::MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIFE: Duration = Duration::from_secs(30);

    fn table() -> (ShardHints, IpAddr, Instant) {
        let now = Instant::now();
        (ShardHints::new([1; 16], now), [192, 0, 2, 1].into(), now)
    }

    #[test]
    fn a_hint_lasts_until_all_have_arrived_or_its_time_is_up() {
        let (hints, address, now) = table();
        (0..2).for_each(|_| hints.expect(address, 3, now, LIFE));
        assert_eq!(hints.shard_for([192, 0, 2, 2].into(), now), None);
        assert_eq!(hints.shard_for(address, now + LIFE), Some(3));
        assert_eq!(hints.shard_for(address, now + LIFE + Duration::from_secs(1)), None);
        for expected in [Some(3), None, None] {
            hints.settle(address, now);
            assert_eq!(hints.shard_for(address, now), expected);
        }
    }

    #[test]
    fn an_address_that_two_shards_expect_has_no_hint_until_both_have_been_served() {
        let (hints, address, now) = table();
        for shard in [1, 2] {
            hints.expect(address, shard, now, LIFE);
        }
        for _ in 0..2 {
            assert_eq!(hints.shard_for(address, now), None);
            hints.settle(address, now);
        }
        for (shard, time) in [(2, now), (1, now), (1, now + LIFE), (3, now + 2 * LIFE)] {
            hints.expect(address, shard, time, LIFE);
            assert_eq!(hints.shard_for(address, time), Some(shard).filter(|&shard| shard != 1));
        }
    }
}
