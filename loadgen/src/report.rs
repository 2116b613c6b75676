//! The outcome of a run, as a table or as JSON.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::io::Write;

use serde::Serialize;

use crate::arguments::Scenario;
use crate::tally::{Percentiles, Tally, Violation};
use crate::target::Target;
use crate::usage::Usage;

const GENERATOR_LOAD_MAX: f64 = 0.9;
const GENERATOR_LATENESS_MICROS_MAX: u64 = 5000;

/// The CPU time and memory of the server and of the load generator, at one moment.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub server: Option<Usage>,
    generator: Option<Usage>,
}

impl Sample {
    pub fn take(target: &Target) -> Self {
        Self {
            server: target.local_pid().and_then(Usage::of),
            generator: Usage::of(std::process::id()),
        }
    }
}

/// The samples before the first player, and around the measured part of a run.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub empty: Sample,
    pub start: Sample,
    pub end: Sample,
    /// How many messages the clients received between `start` and `end`.
    pub messages: u64,
}

#[derive(Debug, Serialize)]
pub struct Report {
    scenario: Scenario,
    io: String,
    cores: usize,
    players: u32,
    completed: u32,
    errors: u64,
    violations: u64,
    retries: u64,
    seats_lost: u64,
    errors_by_kind: BTreeMap<String, u64>,
    violations_by_kind: BTreeMap<Violation, u64>,
    /// The first of `latencies_us` that has samples.
    pub latency_us: Percentiles,
    #[serde(serialize_with = "as_map")]
    latencies_us: Vec<(&'static str, Percentiles)>,
    messages: u64,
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
    load_cores: Option<f64>,
    lateness_p99_us: u64,
    pub was_bottleneck: bool,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    Latency,
    Failures,
    /// The load generator fell behind, so the server may hold more.
    Generator,
}

#[derive(Debug, Serialize)]
pub struct Trial {
    pub players: u32,
    pub p99_us: u64,
    /// Why the trial failed, if it did.
    pub obstacle: Option<Obstacle>,
}

#[derive(Debug, Serialize)]
pub struct Capacity {
    /// The largest number of players that passed.
    pub players: u32,
    pub bound_us: u64,
    pub trials: Vec<Trial>,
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
        scenario: Scenario,
        target: &Target,
        players: u32,
        tally: Tally,
        window: Window,
    ) -> Self {
        let Window { empty, start, end, messages } = window;
        let server = || {
            let (empty, start, end) = (empty.server?, start.server?, end.server?);
            let micros = end.cpu.saturating_sub(start.cpu).as_secs_f64() * 1e6;
            Some(ServerCost {
                start_up_seconds: target.start_up.map(|time| time.as_secs_f64()),
                empty_resident_bytes: empty.resident_bytes,
                cpu_us_per_message: (messages > 0).then(|| micros / messages as f64),
                load_cores: end.load_since(start),
                resident_bytes: end.resident_bytes,
                peak_resident_bytes: Usage::of(target.ready.pid).unwrap_or(end).peak_resident_bytes,
                bytes_per_player: end.resident_bytes.saturating_sub(empty.resident_bytes)
                    / u64::from(players),
            })
        };
        let load_cores =
            end.generator.zip(start.generator).map(|(end, start)| end.load_since(start));
        let lateness_p99_us = tally.lateness.percentiles().p99;
        let was_bottleneck = lateness_p99_us > GENERATOR_LATENESS_MICROS_MAX
            || load_cores.is_some_and(|load| load > GENERATOR_LOAD_MAX);
        let kinds = [
            ("relay", &tally.relayed),
            ("heartbeat", &tally.heartbeats),
            ("ping", &tally.pings),
            ("request", &tally.requests),
            ("sign_in", &tally.sign_ins),
            ("queue_to_room", &tally.matchmaking),
            ("report", &tally.result),
        ];
        let measured = kinds.into_iter().filter(|(_, latencies)| latencies.count() > 0);
        let latencies_us = Vec::from_iter(measured.map(|(name, all)| (name, all.percentiles())));
        Self {
            scenario,
            io: target.ready.io.clone(),
            cores: target.ready.cores,
            players,
            completed: tally.completed,
            retries: tally.retries,
            seats_lost: tally.seats_lost,
            errors: tally.errors.values().sum(),
            violations: tally.violations.values().sum(),
            latency_us: latencies_us.first().map_or(tally.relayed.percentiles(), |first| first.1),
            errors_by_kind: tally.errors,
            violations_by_kind: tally.violations,
            latencies_us,
            messages,
            recovery_seconds: None,
            login_costs: Vec::new(),
            stalled: None,
            capacity: None,
            attack: None,
            server: server(),
            generator: Generator { load_cores, lateness_p99_us, was_bottleneck },
        }
    }

    /// The latencies of the bystanders' commands are in `bystanders.requests`.
    pub fn add_attack(&mut self, bystanders: &Tally, attack: Attack) {
        self.latencies_us.push(("command", bystanders.requests.percentiles()));
        self.errors_by_kind.extend(bystanders.errors.clone());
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
        let has_capacity = self.capacity.as_ref().is_none_or(|capacity| capacity.players > 0);
        self.errors == 0 && self.violations == 0 && self.completed == self.players && has_capacity
    }

    pub fn print(&self, as_json: bool) -> anyhow::Result<()> {
        let text = if as_json { serde_json::to_string(self)? + "\n" } else { self.to_string() };
        Ok(std::io::stdout().write_all(text.as_bytes())?)
    }
}

fn as_map<S: serde::Serializer>(
    pairs: &[(&str, Percentiles)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().copied())
}

impl Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { players, completed, errors, violations, io, cores, messages, .. } = self;
        if let Some(Capacity { players, bound_us, trials }) = &self.capacity {
            for Trial { players, p99_us, obstacle } in trials {
                let verdict = match obstacle {
                    None => "",
                    Some(Obstacle::Latency) => ", too slow",
                    Some(Obstacle::Failures) => ", with errors or violations",
                    Some(Obstacle::Generator) => ", but the generator could not keep up",
                };
                writeln!(out, "{players:8} players: p99 {p99_us} us{verdict}")?;
            }
            writeln!(out, "{players} players can play at once within a p99 of {bound_us} us\n")?;
        }
        writeln!(
            out,
            "{completed} of {players} players completed: {errors} errors, {violations} violations"
        )?;
        for (kind, count) in &self.errors_by_kind {
            writeln!(out, "  error, {count} times: {}", kind.escape_debug())?;
        }
        for (kind, count) in &self.violations_by_kind {
            writeln!(out, "  violation, {count} times: {kind:?}")?;
        }
        if self.retries + self.seats_lost > 0 {
            writeln!(
                out,
                "players connected again {} times, and {} lost their room",
                self.retries, self.seats_lost
            )?;
        }
        if let Some(seconds) = self.recovery_seconds {
            writeln!(out, "the last was back after {seconds:.1} s")?;
        }
        if let Some(Attack { commands_answered, sent_bytes, rounds, .. }) = self.attack {
            writeln!(
                out,
                "the attackers sent {} MiB, had {commands_answered} commands answered, and ran every attack {rounds} times",
                sent_bytes >> 20
            )?;
        }
        if let Some(Stalled { count, dropped }) = self.stalled {
            writeln!(out, "the server dropped {dropped} of {count} stalled spectators")?;
        }
        writeln!(out, "\nlatency (us)       count       p50       p99     p99.9       max")?;
        for (name, Percentiles { count, p50, p99, p999, max }) in &self.latencies_us {
            writeln!(out, "{name:14}{count:10}{p50:10}{p99:10}{p999:10}{max:10}")?;
        }
        write!(out, "\nserver: {io}, {cores} shard(s)")?;
        if let Some(server) = &self.server {
            write!(
                out,
                ", {:.2} cores busy, {} MiB",
                server.load_cores,
                server.resident_bytes >> 20
            )?;
            write!(out, " ({} bytes more per player)", server.bytes_per_player)?;
            write!(out, ", {} MiB at its peak", server.peak_resident_bytes >> 20)?;
            if let Some(micros) = server.cpu_us_per_message {
                write!(out, "\nserver CPU per message: {micros:.1} us, over {messages} messages")?;
            }
        }
        writeln!(out)?;
        for LoginCost { online, cpu_us, cpu_us_with_handshakes } in &self.login_costs {
            writeln!(
                out,
                "server CPU per login with {online} online: {cpu_us:.0} us, or \
                 {cpu_us_with_handshakes:.0} us with its TLS handshakes"
            )?;
        }
        if self.generator.was_bottleneck {
            let Generator { load_cores, lateness_p99_us, .. } = self.generator;
            writeln!(
                out,
                "The generator was the bottleneck, so the latencies overstate the server's: it used \
                 {:.2} cores and sent up to {lateness_p99_us} us late (p99).",
                load_cores.unwrap_or(f64::NAN)
            )?;
        }
        Ok(())
    }
}
