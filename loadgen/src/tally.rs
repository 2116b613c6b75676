//! The counts and latencies that a run collects.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::latencies::{Clock, Latencies};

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

#[derive(Debug)]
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

#[cfg(test)]
impl Default for Tally {
    fn default() -> Self {
        Self::new(Clock::start(std::time::Duration::from_secs(1)))
    }
}

impl Tally {
    pub fn new(clock: Clock) -> Self {
        let none = || Latencies::new(clock);
        Self {
            completed: 0,
            retries: 0,
            seats_lost: 0,
            errors: BTreeMap::new(),
            violations: BTreeMap::new(),
            relayed: none(),
            heartbeats: none(),
            pings: none(),
            requests: none(),
            sign_ins: none(),
            matchmaking: none(),
            result: none(),
            lateness: none(),
        }
    }

    pub fn error(&mut self, what: &str) {
        let has_room = self.errors.len() < ERROR_KINDS_MAX || self.errors.contains_key(what);
        *self.errors.entry(if has_room { what } else { "others" }.to_owned()).or_default() += 1;
    }

    pub fn merge(&mut self, other: Self) {
        self.completed += other.completed;
        self.retries += other.retries;
        self.seats_lost += other.seats_lost;
        other.errors.iter().for_each(|(what, count)| (0..*count).for_each(|_| self.error(what)));
        other.violations.iter().for_each(|(&violation, &count)| self.violation(violation, count));
        self.relayed.merge(other.relayed);
        self.heartbeats.merge(other.heartbeats);
        self.pings.merge(other.pings);
        self.requests.merge(other.requests);
        self.sign_ins.merge(other.sign_ins);
        self.matchmaking.merge(other.matchmaking);
        self.result.merge(other.result);
        self.lateness.merge(other.lateness);
    }

    pub fn violation(&mut self, violation: Violation, count: u64) {
        if count > 0 {
            *self.violations.entry(violation).or_default() += count;
        }
    }
}
