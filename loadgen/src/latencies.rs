//! One kind of latency, over the whole run and for each interval of it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use hdrhistogram::Histogram;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// Cuts a run into intervals. All threads use the same one, so that their intervals can be merged.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    pub origin: Instant,
    pub origin_date: SystemTime,
    pub interval: Duration,
}

/// Values are in microseconds.
#[derive(Clone, Debug)]
pub struct Latencies {
    clock: Clock,
    all: Histogram<u64>,
    /// By interval, the count of each bucket that is in use. A histogram for each would take far
    /// more memory.
    intervals: BTreeMap<u32, FxHashMap<u32, u32>>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Percentiles {
    pub count: u64,
    pub p50: u64,
    pub p99: u64,
    pub p999: u64,
    pub max: u64,
}

impl Clock {
    pub fn start(interval: Duration) -> Self {
        Self { origin: Instant::now(), origin_date: SystemTime::now(), interval }
    }
}

pub fn new_histogram() -> Histogram<u64> {
    Histogram::new(3).expect("three digits are within its range")
}

impl Percentiles {
    pub fn of(histogram: &Histogram<u64>) -> Self {
        let [p50, p99, p999] = [0.5, 0.99, 0.999].map(|share| histogram.value_at_quantile(share));
        Self { count: histogram.len(), p50, p99, p999, max: histogram.max() }
    }
}

impl Latencies {
    pub fn new(clock: Clock) -> Self {
        Self { clock, all: new_histogram(), intervals: BTreeMap::new() }
    }

    pub fn clear(&mut self) {
        *self = Self::new(self.clock);
    }

    /// A wait belongs to the interval in which it ended.
    pub fn record(&mut self, began: Instant, ended: Instant) {
        let micros = (ended - began).as_micros() as u64;
        self.all.record(micros).expect("the histogram grows as needed");
        let number = (ended - self.clock.origin).div_duration_f64(self.clock.interval) as u32;
        let bucket = self.all.lowest_equivalent(micros).try_into().unwrap_or(u32::MAX);
        *self.intervals.entry(number).or_default().entry(bucket).or_default() += 1;
    }

    pub fn merge(&mut self, other: Self) {
        self.all.add(other.all).expect("the histogram grows as needed");
        for (number, buckets) in other.intervals {
            let own = self.intervals.entry(number).or_default();
            buckets
                .into_iter()
                .for_each(|(bucket, count)| *own.entry(bucket).or_default() += count);
        }
    }

    pub fn count(&self) -> u64 {
        self.all.len()
    }

    pub fn percentiles(&self) -> Percentiles {
        Percentiles::of(&self.all)
    }

    pub fn histogram(&self) -> &Histogram<u64> {
        &self.all
    }

    /// Each interval's number and histogram, from the first that has a sample to the last.
    pub fn intervals(&self) -> impl Iterator<Item = (u32, Histogram<u64>)> {
        let ends = self.intervals.keys().next().zip(self.intervals.keys().next_back());
        ends.into_iter().flat_map(|(&first, &last)| first..=last).map(|number| {
            let mut histogram = new_histogram();
            for (&bucket, &count) in self.intervals.get(&number).into_iter().flatten() {
                histogram.record_n(bucket.into(), count.into()).expect("it grows as needed");
            }
            (number, histogram)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merging_adds_up_each_interval_and_keeps_the_empty_ones_between() {
        let clock = Clock::start(Duration::from_secs(1));
        let of = |waits: &[(u64, u64)]| {
            let mut latencies = Latencies::new(clock);
            for &(ended_millis, micros) in waits {
                let ended = clock.origin + Duration::from_millis(ended_millis);
                latencies.record(ended - Duration::from_micros(micros), ended);
            }
            latencies
        };
        let mut merged = of(&[(1100, 10), (1999, 30)]);
        merged.merge(of(&[(1500, 30), (3000, 900_000)]));
        let rows = merged.intervals().map(|(number, one)| (number, one.len(), one.max()));
        let longest = merged.percentiles().max;
        assert_eq!(Vec::from_iter(rows), [(1, 3, 30), (2, 0, 0), (3, 1, longest)]);
        assert!(merged.count() == 4 && longest.abs_diff(900_000) < 900);
    }
}
