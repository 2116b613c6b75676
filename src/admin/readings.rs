//! A shard's statistics. It copies them out on request, so that counting needs no shared memory.

use std::time::Duration;

use muster_engine::{Counters, Traffic};

/// All but `lag` and `connections` are totals since the start.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// How long the request for this reading waited for the shard.
    pub lag: Duration,
    pub cpu: Duration,
    pub traffic: Traffic,
    /// The open connections of each listener.
    pub connections: Vec<(&'static str, usize)>,
    /// The time from sending a command to the home until its reply is back.
    pub latency: Histogram,
    /// The copies of relayed messages whose sender, room and receiver were all on this shard.
    pub local_deliveries: u64,
    /// The other copies that this shard's rooms have sent.
    pub crossed_deliveries: u64,
    pub counters: Counters,
}

/// A histogram of times. Its buckets are fixed, so two can be subtracted and Prometheus can add them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Histogram {
    /// The last bucket counts the times beyond the highest bound.
    counts: [u64; Self::BOUNDS_MICROS.len() + 1],
    pub sum: Duration,
}

impl Histogram {
    const BOUNDS_MICROS: [u32; 19] = [
        10, 25, 50, 100, 250, 500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000,
        500_000, 1_000_000, 2_500_000, 5_000_000, 10_000_000,
    ];

    pub fn record(&mut self, time: Duration) {
        let micros = time.as_micros();
        self.counts[Self::BOUNDS_MICROS.partition_point(|&bound| u128::from(bound) < micros)] += 1;
        self.sum += time;
    }

    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    pub fn since(&self, earlier: &Self) -> Self {
        let counts = std::array::from_fn(|index| self.counts[index] - earlier.counts[index]);
        Self { counts, sum: self.sum - earlier.sum }
    }

    /// Each bucket's upper bound in seconds, with the number of times up to that bound.
    pub fn buckets(&self) -> impl Iterator<Item = (f64, u64)> {
        Self::BOUNDS_MICROS.into_iter().zip(self.counts).scan(0, |total, (bound, count)| {
            *total += count;
            Some((f64::from(bound) / 1e6, *total))
        })
    }

    /// Estimates a quantile in seconds, assuming that times are spread evenly within a bucket.
    pub fn quantile(&self, share: f64) -> Option<f64> {
        let rank = Some(share * self.count() as f64).filter(|&rank| rank > 0.0)?;
        let (mut floor, mut below) = (0.0, 0.0);
        for (bound, within) in self.buckets().map(|(bound, count)| (bound, count as f64)) {
            if within >= rank {
                return Some(floor + (bound - floor) * (rank - below) / (within - below));
            }
            (floor, below) = (bound, within);
        }
        Some(floor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_are_of_the_times_since_an_earlier_reading() {
        let mut histogram = Histogram::default();
        histogram.record(Duration::from_secs(60));
        let earlier = histogram;
        assert_eq!(
            (earlier.quantile(0.5), histogram.since(&earlier).quantile(0.5)),
            (Some(10.0), None)
        );
        for micros in [600, 1_000, 1_001, 2_000] {
            histogram.record(Duration::from_micros(micros));
        }
        let recent = histogram.since(&earlier);
        assert_eq!(
            [0.25, 0.5, 1.0].map(|share| recent.quantile(share)),
            [0.00075, 0.001, 0.0025].map(Some)
        );
    }
}
