//! `muster simulate`: runs the matchmaker in virtual time, and prints how it did.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use crate::server::Config;
use crate::simulator::{Arrivals, Comparison, Recording, Study, Synthetic, by_hour, chart};
use muster_wire::text::Encoding;

const TICKETS_PER_SEED: u32 = 10_000;
/// The total over all seeds. Every ticket is held in memory.
const TICKETS_MAX: usize = 5_000_000;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// A server's configuration [default: the built-in one]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// A queue's name or id [default: the first]
    #[arg(long)]
    queue: Option<String>,
    /// Synthetic tickets a second
    #[arg(long, default_value_t = 1.0)]
    rate: f64,
    /// Seconds of synthetic arrivals for each seed [default: enough for 10,000 tickets]
    #[arg(long)]
    seconds: Option<f64>,
    /// Simulate a day on which --rate is the rate at noon, and a hundred times the rate at midnight
    #[arg(long, conflicts_with = "seconds")]
    day: bool,
    /// Replay the CSV that `muster admin arrivals` prints
    #[arg(long, value_name = "FILE", conflicts_with_all = ["rate", "seconds", "day"])]
    arrivals: Option<PathBuf>,
    /// The encoding of --arrivals, such as windows-1252 [default: UTF-8, or what a byte-order mark says]
    #[arg(long, value_name = "LABEL", requires = "arrivals")]
    encoding: Option<Encoding>,
    /// How many runs to pool [default: 3, or 10 with --compare]
    #[arg(long, value_parser = clap::value_parser!(u64).range(1..=100))]
    seeds: Option<u64>,
    /// Also try other values of points_per_second, and draw wait against fairness
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    /// Compare Muster with each baseline, in 1v1 and 4v4 at three rates. Takes minutes
    #[arg(long, conflicts_with_all = ["config", "queue", "rate", "seconds", "day", "arrivals", "svg"])]
    compare: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    if arguments.compare {
        let seeds = 1..arguments.seeds.unwrap_or(10) + 1;
        return arguments.print(&Comparison::run(seeds, TICKETS_PER_SEED));
    }
    let config = Config::load(arguments.config.as_deref())?;
    let queues = config.queue_rules();
    let queue = match &arguments.queue {
        None => queues.first().context("the configuration has no queues")?,
        Some(key) => {
            let named = queues.iter().find(|queue| *queue.name == **key);
            let found = named.or(queues.iter().find(|queue| queue.id.to_string() == *key));
            found.with_context(|| {
                let names = Vec::from_iter(queues.iter().map(|queue| &*queue.name));
                format!("there is no queue {key:?}; the queues are: {}", names.join(", "))
            })?
        }
    };
    let name = &queue.name;
    ensure!(
        queue.challenge.is_none(),
        "{name} is a challenge queue, which has no pool to simulate"
    );

    let (source, runs) = arguments.runs(&queue.party_sizes)?;
    let mut study = Study::new(&queue.name, queue.shape, &queue.tuning, source, &runs);
    if arguments.day || queue.tuning.target_wait_seconds.is_some() {
        study.hours = by_hour(queue.shape, &queue.tuning, &runs);
    }
    if let Some(path) = &arguments.svg {
        study.trace_curve(queue.shape, &queue.tuning, &runs);
        std::fs::write(path, chart(&study))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    arguments.print(&study)
}

impl Arguments {
    /// Returns a description of the arrivals, and the arrivals for each seed.
    fn runs(&self, party_sizes: &RangeInclusive<u8>) -> Result<(String, Vec<Arrivals>)> {
        let seeds = self.seeds.unwrap_or(3);
        let check_size = |tickets: f64| {
            let fits = tickets * seeds as f64 <= TICKETS_MAX as f64;
            ensure!(fits, "that is over {TICKETS_MAX} tickets; use fewer seeds or a shorter time");
            Ok(())
        };
        if let Some(path) = &self.arrivals {
            let encoding = self.encoding.unwrap_or(Encoding::UTF_8);
            let read = || Recording::read(&std::fs::read(path)?, encoding, party_sizes);
            let recording = read().with_context(|| format!("cannot read {}", path.display()))?;
            for title in &recording.unused_columns {
                eprintln!("column not used: {}", title.escape_debug());
            }
            check_size(recording.tickets() as f64)?;
            let source = format!("{} recorded arrivals", recording.tickets());
            return Ok((source, (1..=seeds).map(|seed| recording.draw(seed)).collect()));
        }
        ensure!((0.001..=1000.0).contains(&self.rate), "--rate must be from 0.001 to 1000");
        let mut traffic = match self.day {
            true => Synthetic::day(self.rate, party_sizes.clone()),
            false => Synthetic::of(TICKETS_PER_SEED, self.rate, party_sizes.clone()),
        };
        traffic.seconds = self.seconds.unwrap_or(traffic.seconds);
        ensure!(traffic.seconds > 0.0, "--seconds must be more than 0");
        check_size(traffic.tickets())?;
        Ok((traffic.to_string(), (1..=seeds).map(|seed| traffic.draw(seed)).collect()))
    }

    fn print(&self, result: &(impl Display + Serialize)) -> Result<()> {
        super::print(&if self.json {
            serde_json::to_string_pretty(result)?
        } else {
            result.to_string()
        })
    }
}
