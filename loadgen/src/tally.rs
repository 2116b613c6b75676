//! The counts and latencies that a run collects.

use std::collections::BTreeMap;
use std::time::Duration;

use hdrhistogram::Histogram;
use serde::Serialize;

/// Further kinds of error are counted together.
const ERROR_KINDS_MAX: usize = 16;

/// A way in which the server broke one of its guarantees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Violation {
    Lost,
    Repeated,
    OutOfOrder,
    Corrupt,
    WrongShape,
    TwoMatches,
    PartySplit,
    WrongResult,
    WrongRating,
    WrongState,
    Stuck,
}

#[derive(Clone, Debug)]
pub struct Latencies(Histogram<u64>);

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Percentiles {
    pub count: u64,
    pub p50: u64,
    pub p99: u64,
    pub p999: u64,
    pub max: u64,
}

impl Default for Latencies {
    fn default() -> Self {
        Self(Histogram::new(3).expect("three digits are within its range"))
    }
}

impl Latencies {
    pub fn record(&mut self, latency: Duration) {
        self.0.record(latency.as_micros() as u64).expect("the histogram grows as needed");
    }

    pub fn count(&self) -> u64 {
        self.0.len()
    }

    pub fn percentiles(&self) -> Percentiles {
        let [p50, p99, p999] = [0.5, 0.99, 0.999].map(|share| self.0.value_at_quantile(share));
        Percentiles { count: self.0.len(), p50, p99, p999, max: self.0.max() }
    }
}

#[derive(Debug, Default)]
pub struct Tally {
    pub completed: u32,
    /// With `--persevere`, how often players connected again, and how many lost their room.
    pub retries: u64,
    pub seats_lost: u64,
    pub errors: BTreeMap<String, u64>,
    pub violations: BTreeMap<Violation, u64>,
    pub relayed: Latencies,
    pub heartbeats: Latencies,
    pub pings: Latencies,
    pub requests: Latencies,
    pub sign_ins: Latencies,
    /// The time from joining the queue to the room's Welcome, or to RLink's start of the match.
    pub matchmaking: Latencies,
    /// The time from a report to its receipt, which waits for the disk.
    pub result: Latencies,
    /// How far behind its schedule the generator sent.
    pub lateness: Latencies,
}

impl Tally {
    pub fn error(&mut self, what: &str) {
        let has_room = self.errors.len() < ERROR_KINDS_MAX || self.errors.contains_key(what);
        *self.errors.entry(if has_room { what } else { "others" }.to_owned()).or_default() += 1;
    }

    pub fn add_failures(&mut self, other: &Self) {
        other.errors.iter().for_each(|(what, count)| (0..*count).for_each(|_| self.error(what)));
        other.violations.iter().for_each(|(&violation, &count)| self.violation(violation, count));
    }

    pub fn violation(&mut self, violation: Violation, count: u64) {
        if count > 0 {
            *self.violations.entry(violation).or_default() += count;
        }
    }
}
