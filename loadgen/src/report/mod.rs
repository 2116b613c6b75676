//! The outcome of a run, and the forms in which it is written.

mod capacity;
mod chart;
mod files;
mod hlog;
mod provenance;
mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use serde::Serialize;

pub use self::capacity::{Capacity, Obstacle, Trial, Verdict};
pub use self::files::Files;
use self::provenance::Provenance;
use crate::arguments::{Arguments, Scenario};
use crate::latencies::{Clock, Latencies, Percentiles};
use crate::obstacles;
use crate::tally::{Tally, Violation};
use crate::target::Target;
use crate::threads::{Measurement, ThreadLoad};
use crate::usage::Usage;

#[derive(Debug, Serialize)]
pub struct Report {
    scenario: Scenario,
    #[serde(flatten)]
    pub provenance: Provenance,
    /// Without a ready file, this and `cores` are unknown.
    io: Option<String>,
    cores: Option<usize>,
    players: u32,
    completed: u32,
    errors: u64,
    violations: u64,
    retries: u64,
    seats_lost: u64,
    errors_by_kind: BTreeMap<String, u64>,
    violations_by_kind: BTreeMap<Violation, u64>,
    /// What to change on the server, if the errors look like its limits on one address.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub advice: BTreeSet<String>,
    /// The first of `latencies_us` that has samples.
    pub latency_us: Percentiles,
    #[serde(serialize_with = "as_map")]
    pub latencies_us: Vec<(&'static str, Percentiles)>,
    interval_millis: u128,
    #[serde(serialize_with = "as_map")]
    intervals_us: Vec<(&'static str, Vec<Interval>)>,
    #[serde(skip)]
    pub clock: Clock,
    #[serde(skip)]
    latencies: Vec<(&'static str, Latencies)>,
    messages: u64,
    messages_per_second: f64,
    /// In `reconnect`, the time from the disconnection until the last player is back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recovery_seconds: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub login_costs: Vec<LoginCost>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stalled: Option<Stalled>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capacity: Option<Capacity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    attack: Option<Attack>,
    server: Option<ServerCost>,
    pub generator: Generator,
}

#[derive(Debug, Serialize)]
struct Interval {
    /// When it began, counted from the report's date.
    at_seconds: f64,
    #[serde(flatten)]
    percentiles: Percentiles,
}

/// Server CPU for an RLink login and its logout, while others are online.
#[derive(Debug, Serialize)]
pub struct LoginCost {
    pub online: usize,
    /// The cost of the two requests alone, on an open connection.
    pub cpu_us: f64,
    /// The cost with a new connection and a new WebSocket, and so two TLS handshakes.
    pub cpu_us_with_handshakes: f64,
}

#[derive(Debug, Serialize)]
struct ServerCost {
    start_up_seconds: Option<f64>,
    empty_resident_bytes: u64,
    cpu_us_per_message: Option<f64>,
    load_cores: f64,
    resident_bytes: u64,
    peak_resident_bytes: u64,
    /// The growth of resident memory since before the first player, divided by the players.
    bytes_per_player: u64,
}

#[derive(Debug, Serialize)]
pub struct Generator {
    /// That of the whole process.
    load_cores: Option<f64>,
    lateness_p99_us: u64,
    /// Whether any thread was.
    pub was_bottleneck: bool,
    /// Whether it ran out of descriptors, ports or buffers.
    pub ran_short: bool,
    threads: Vec<ThreadLoad>,
}

#[derive(Debug, Serialize)]
pub struct Attack {
    pub commands_answered: usize,
    pub sent_bytes: usize,
    /// How many times the least-used script was run through.
    pub rounds: usize,
    pub memory_cap_bytes: u64,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Stalled {
    pub count: u32,
    /// How many of them the server disconnected.
    pub dropped: u32,
}

impl Report {
    pub fn new(
        arguments: &Arguments,
        target: &Target,
        players: u32,
        measured: Measurement,
    ) -> Self {
        let Measurement { clock, tally, samples: [empty, start, end], messages, threads } =
            measured;
        let server = || {
            let (empty, start, end) = (empty.server?, start.server?, end.server?);
            let micros = end.cpu.saturating_sub(start.cpu).as_secs_f64() * 1e6;
            Some(ServerCost {
                start_up_seconds: target.start_up().map(|time| time.as_secs_f64()),
                empty_resident_bytes: empty.resident_bytes,
                cpu_us_per_message: (messages > 0).then(|| micros / messages as f64),
                load_cores: end.load_since(start),
                resident_bytes: end.resident_bytes,
                peak_resident_bytes: target
                    .local_pid()
                    .and_then(Usage::of)
                    .unwrap_or(end)
                    .peak_resident_bytes,
                bytes_per_player: end.resident_bytes.saturating_sub(empty.resident_bytes)
                    / u64::from(players),
            })
        };
        let load_cores =
            end.generator.zip(start.generator).map(|(end, start)| end.load_since(start));
        let lateness_p99_us = tally.lateness.percentiles().p99;
        let was_bottleneck = threads.iter().any(|thread| thread.was_bottleneck);
        let ran_short = tally.errors.keys().any(|error| obstacles::is_local_shortage(error));
        // A throwaway server has an address for each player, so there the same errors mean overload.
        let suspects = tally.errors.keys().filter(|_| !target.is_throwaway());
        let advice = suspects.filter_map(|error| obstacles::advice(error)).collect();
        let mut report = Self {
            scenario: arguments.scenario,
            provenance: Provenance::new(arguments, clock.origin_date),
            io: target.ready.as_ref().map(|ready| ready.io.clone()),
            cores: target.ready.as_ref().map(|ready| ready.cores),
            players,
            completed: tally.completed,
            retries: tally.retries,
            seats_lost: tally.seats_lost,
            errors: tally.errors.values().sum(),
            violations: tally.violations.values().sum(),
            advice,
            errors_by_kind: tally.errors,
            violations_by_kind: tally.violations,
            latency_us: Percentiles::default(),
            latencies_us: Vec::new(),
            interval_millis: clock.interval.as_millis(),
            intervals_us: Vec::new(),
            clock,
            latencies: Vec::new(),
            messages,
            messages_per_second: messages as f64 / (end.at - start.at).as_secs_f64(),
            recovery_seconds: None,
            login_costs: Vec::new(),
            stalled: None,
            capacity: None,
            attack: None,
            server: server(),
            generator: Generator {
                load_cores,
                lateness_p99_us,
                was_bottleneck,
                ran_short,
                threads,
            },
        };
        let kinds = [
            ("relay", tally.relayed),
            ("heartbeat", tally.heartbeats),
            ("ping", tally.pings),
            ("request", tally.requests),
            ("sign_in", tally.sign_ins),
            ("queue_to_room", tally.matchmaking),
            ("report", tally.result),
        ];
        for (name, latencies) in kinds.into_iter().filter(|kind| kind.1.count() > 0) {
            report.add_latencies(name, latencies);
        }
        report.latency_us = report.latencies_us.first().map(|first| first.1).unwrap_or_default();
        report
    }

    fn add_latencies(&mut self, name: &'static str, latencies: Latencies) {
        let intervals = latencies.intervals().map(|(number, histogram)| Interval {
            at_seconds: (self.interval_millis * u128::from(number)) as f64 / 1000.0,
            percentiles: Percentiles::of(&histogram),
        });
        self.intervals_us.push((name, intervals.collect()));
        self.latencies_us.push((name, latencies.percentiles()));
        self.latencies.push((name, latencies));
    }

    /// The latencies of the bystanders' commands are in `bystanders.requests`.
    pub fn add_attack(&mut self, bystanders: Tally, attack: Attack) {
        self.add_latencies("command", bystanders.requests);
        self.errors_by_kind.extend(bystanders.errors);
        if self
            .server
            .as_ref()
            .is_none_or(|own| own.peak_resident_bytes > attack.memory_cap_bytes * 2 / 3)
        {
            self.errors_by_kind
                .insert("the server came close to its cap on memory, or died".to_owned(), 1);
        }
        (self.errors, self.attack) = (self.errors_by_kind.values().sum(), Some(attack));
    }

    /// Whether there was a violation that overload cannot explain.
    pub fn shows_a_fault(&self) -> bool {
        self.violations_by_kind
            .keys()
            .any(|kind| !matches!(kind, Violation::Lost | Violation::Stuck))
    }

    pub fn is_clean(&self) -> bool {
        let has_capacity = self.capacity.as_ref().is_none_or(|capacity| capacity.players > Some(0));
        self.errors == 0 && self.violations == 0 && self.completed == self.players && has_capacity
    }

    pub fn print(&self, as_json: bool) -> anyhow::Result<()> {
        let text = if as_json { serde_json::to_string(self)? + "\n" } else { self.to_string() };
        Ok(std::io::stdout().write_all(text.as_bytes())?)
    }
}

fn as_map<S: serde::Serializer>(
    pairs: &[(&str, impl Serialize)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(name, value)| (name, value)))
}
