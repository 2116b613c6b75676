use std::path::PathBuf;

use clap::value_parser;
use muster::matrix::IoMode;
use muster::unstable::wire::impairment::Faults;

use crate::payload;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Scenario {
    /// Hold Matrix connections with heartbeats, while some of the players relay traffic
    Matrix,
    /// Every player registers, logs in, queues, readies, plays one match and leaves
    Journey,
}

/// Plays many clients against a Muster server. Exits non-zero on any error or violation.
#[derive(Debug, clap::Parser)]
#[command(name = "muster-loadgen", version)]
pub struct Arguments {
    pub scenario: Scenario,
    /// The ready file of a running server [default: start a throwaway server]
    #[arg(long, value_name = "FILE", conflicts_with_all = ["cores", "io"])]
    pub ready_file: Option<PathBuf>,
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub players: u32,
    /// How long play lasts, once everyone has arrived
    #[arg(long, value_name = "S", default_value_t = 5, value_parser = value_parser!(u32).range(1..=604_800))]
    pub seconds: u32,
    /// Print one JSON object in place of the table
    #[arg(long)]
    pub json: bool,

    /// In `matrix`, how many of the players relay traffic
    #[arg(long, value_name = "N", default_value_t = 200, help_heading = "Play")]
    pub in_rooms: u32,
    /// The id of the queue to join
    #[arg(long, value_name = "ID", default_value_t = 1, help_heading = "Play")]
    pub queue: u32,
    /// Players in one match of that queue
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = value_parser!(u32).range(1..=255), help_heading = "Play")]
    pub match_size: u32,
    /// Reliable messages per player per second. Each fourth also goes unreliably
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u32).range(1..=1000), help_heading = "Play")]
    pub rate: u32,
    /// The size of each message
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = value_parser!(u32).range(payload::HEADER_BYTES as i64..=60_000), help_heading = "Play")]
    pub bytes: u32,
    /// A player who makes no progress for this many seconds counts as stuck
    #[arg(long, value_name = "S", default_value_t = 60, value_parser = value_parser!(u32).range(1..), help_heading = "Play")]
    pub patience: u32,

    /// The chance, from 0 to 1, that a datagram is lost, in each direction
    #[arg(long, value_name = "P", default_value_t, value_parser = chance, help_heading = "Faults")]
    loss: f64,
    /// The chance that one is held back by up to 50 ms
    #[arg(long, value_name = "P", default_value_t, value_parser = chance, help_heading = "Faults")]
    reordering: f64,
    /// The chance that one arrives twice
    #[arg(long, value_name = "P", default_value_t, value_parser = chance, help_heading = "Faults")]
    duplication: f64,
    /// Seeds the faults
    #[arg(long, value_name = "N", default_value_t = 1, help_heading = "Faults")]
    pub seed: u64,

    /// Its number of shards
    #[arg(long, value_name = "N", help_heading = "The throwaway server")]
    pub cores: Option<u16>,
    /// Its I/O driver: auto, uring or epoll
    #[arg(long, value_name = "DRIVER", help_heading = "The throwaway server")]
    pub io: Option<IoMode>,
}

impl Arguments {
    pub fn faults(&self) -> Faults {
        Faults { loss: self.loss, reordering: self.reordering, duplication: self.duplication }
    }
}

fn chance(text: &str) -> Result<f64, &'static str> {
    let chance = text.parse().ok().filter(|chance| (0.0..=1.0).contains(chance));
    chance.ok_or("expected a number from 0 to 1, such as 0.05 for 5%")
}
