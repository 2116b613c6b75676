//! A seeded model of a bad network, for tests and the load generator.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

/// The longest extra delay of a reordered or duplicated datagram.
const EXTRA_DELAY_MICROS_MAX: u64 = 50_000;

/// The chance of each fault per datagram, from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Faults {
    pub loss: f64,
    pub reordering: f64,
    pub duplication: f64,
}

/// One direction of a link. The same seed and inputs give the same faults.
#[derive(Debug)]
pub struct LossyLink<T> {
    faults: Faults,
    latency: Duration,
    random: SmallRng,
    under_way: BTreeMap<(Instant, u64), T>,
    count: u64,
}

impl<T: Clone> LossyLink<T> {
    pub fn new(faults: Faults, latency: Duration, seed: u64) -> Self {
        let random = SmallRng::seed_from_u64(seed);
        Self { faults, latency, random, under_way: BTreeMap::new(), count: 0 }
    }

    pub fn send(&mut self, now: Instant, datagram: T) {
        if self.random.random::<f64>() < self.faults.loss {
            return;
        }
        if self.random.random::<f64>() < self.faults.duplication {
            self.schedule(now, true, datagram.clone());
        }
        let held_back = self.random.random::<f64>() < self.faults.reordering;
        self.schedule(now, held_back, datagram);
    }

    pub fn receive(&mut self, now: Instant) -> Option<T> {
        let first = self.under_way.first_entry()?;
        (first.key().0 <= now).then(|| first.remove())
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.under_way.keys().next().map(|&(arrival, _)| arrival)
    }

    fn schedule(&mut self, now: Instant, held_back: bool, datagram: T) {
        let extra =
            if held_back { self.random.random_range(1..=EXTRA_DELAY_MICROS_MAX) } else { 0 };
        self.count += 1;
        let arrival = now + self.latency + Duration::from_micros(extra);
        self.under_way.insert((arrival, self.count), datagram);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn carry(faults: Faults) -> Vec<u32> {
        let start = Instant::now();
        let mut link = LossyLink::new(faults, Duration::ZERO, 1);
        (0..1000).for_each(|number| link.send(start, number));
        std::iter::from_fn(|| link.receive(start + Duration::from_secs(1))).collect()
    }

    #[test]
    fn each_fault_happens_at_about_its_rate() {
        let none = Faults::default();
        assert_eq!(carry(none), Vec::from_iter(0..1000));
        assert!((750..850).contains(&carry(Faults { loss: 0.2, ..none }).len()));
        assert!((1150..1250).contains(&carry(Faults { duplication: 0.2, ..none }).len()));
        let reordered = carry(Faults { reordering: 0.2, ..none });
        assert!(reordered.len() == 1000 && !reordered.is_sorted());
    }
}
