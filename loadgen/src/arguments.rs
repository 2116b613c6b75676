//! The command line.

use std::fmt::Display;
use std::path::PathBuf;
use std::time::Duration;

use clap::value_parser;
use muster::matrix::IoMode;
use muster_engine::CpuList;
use muster_wire::impairment::Faults;
use serde::{Serialize, Serializer};

use crate::net::Protocol;
use crate::payload;

/// The ordinary users whose commands `hostile` times during the attack.
pub const BYSTANDERS: usize = 8;

/// The listeners that some scenario connects to.
pub const LISTENERS: [&str; 5] = ["matrix", "spring", "angen", "rlink", "liveview"];
/// These keep the memory for a run's intervals within bounds.
const DEFAULT_INTERVALS_MAX: u32 = 500;
const INTERVALS_MAX: u64 = 20_000;

/// The match type of Random Map 1v1. Those of 2v2 to 4v4 follow it.
const RLINK_DUEL: u32 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Scenario {
    /// Hold Matrix connections with heartbeats, while some of the players relay traffic
    Matrix,
    /// Every player registers, logs in, queues, readies, plays one match and leaves
    Journey,
    /// Journeys that double from --players and then close in, to find how many can play at once
    Capacity,
    /// Everyone logs in, then only pings
    Presence,
    /// The players drop and return at once, while others stay and ping
    Reconnect,
    /// Everyone logs in over Angen, then changes their status as fast as the server answers
    Commands,
    /// Every player takes Age of Empires II's way from login through a ranked match to the ladder
    Rlink,
    /// One producer streams a game to spectators, some of them late and some stalled
    Spectate,
    /// Attackers send the costliest input for every command, while the players make the journey
    Hostile,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum, Serialize)]
#[serde(rename_all = "snake_case")]
enum Protocols {
    Spring,
    Angen,
    Mixed,
}

/// Plays many clients against a Muster server. Exits non-zero on any error or violation.
#[derive(Debug, clap::Parser)]
#[command(name = "muster-loadgen", version, arg_required_else_help = true)]
#[command(
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    disable_help_subcommand = true
)]
pub struct CommandLine {
    #[command(subcommand)]
    pub tool: Option<Tool>,
    #[command(flatten)]
    pub run: Option<Arguments>,
}

#[derive(Debug, clap::Subcommand)]
pub enum Tool {
    /// Say which differences between two reports are beyond the noise
    Compare {
        /// What --json printed for one run, or for several runs one after another
        #[arg(value_name = "A.json")]
        before: PathBuf,
        /// The same, for the other side
        #[arg(value_name = "B.json")]
        after: PathBuf,
        /// Print one JSON object in place of the table
        #[arg(long)]
        json: bool,
    },
}

// The report records all of these but the ones that only say where output goes.
#[derive(Clone, Debug, clap::Args, Serialize)]
pub struct Arguments {
    pub scenario: Scenario,
    /// The name or address of a server on another machine. With --ready-file, it replaces that file's loopback and wildcard addresses
    #[arg(long, value_name = "HOST", conflicts_with_all = ["cores", "cpus", "busy_poll", "io", "accounts"])]
    pub target: Option<String>,
    /// A port of --target, such as spring=8200. Repeat it, or use commas [default: the server's defaults]
    #[arg(long, value_name = "LISTENER=PORT", value_delimiter = ',', value_parser = port, requires = "target", conflicts_with = "ready_file")]
    pub port: Vec<(&'static str, u16)>,
    /// The ready file of a running server. Repeat it for the nodes of a cluster [default: start a throwaway server]
    #[arg(long, value_name = "FILE", conflicts_with_all = ["cores", "cpus", "busy_poll", "io", "accounts"])]
    #[serde(serialize_with = "as_paths")]
    pub ready_file: Vec<PathBuf>,
    /// Send no player to the first node, whose CPU and memory are the ones reported
    #[arg(long, requires = "ready_file")]
    pub spare_first: bool,
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub players: u32,
    /// How long play lasts, once everyone has arrived
    #[arg(long, value_name = "S", default_value_t = 5, value_parser = value_parser!(u32).range(1..=604_800))]
    pub seconds: u32,
    /// How many threads the players are split among
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..=1024))]
    pub threads: u16,
    /// What the players speak [default: spring in `journey`, `matrix` and `hostile`, else angen]
    #[arg(long)]
    protocol: Option<Protocols>,
    /// In `reconnect`, how many more players stay [default: a fifth of --players]
    #[arg(long, value_name = "N")]
    stayers: Option<u32>,
    /// In `spectate`, how many of the players join during the stream [default: a fifth]
    #[arg(long, value_name = "N")]
    pub late: Option<u32>,
    /// In `spectate`, how many of the players stop reading [default: a twentieth]
    #[arg(long, value_name = "N")]
    pub stalled: Option<u32>,
    /// In `capacity`, the bound on the 99th percentile of a relayed message's delay
    #[arg(long, value_name = "MILLIS", default_value_t = 20)]
    pub p99_millis: u32,
    /// In `hostile`, how many attackers there are
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = value_parser!(u32).range(1..=500))]
    pub attackers: u32,
    /// In `hostile`, how many addresses they share
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = value_parser!(u32).range(1..=500))]
    pub attacker_addresses: u32,
    /// In `hostile`, they never log in
    #[arg(long)]
    pub no_accounts: bool,

    /// Print one JSON object in place of the table
    #[arg(long, help_heading = "Output")]
    #[serde(skip)]
    pub json: bool,
    /// Write each interval's latencies here, in HdrHistogram's log format
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    #[serde(skip)]
    pub hlog: Option<PathBuf>,
    /// Draw latency over time and by percentile here
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    #[serde(skip)]
    pub svg: Option<PathBuf>,
    /// The length of an interval in all three [default: 100, or a 500th of --seconds if that is longer]
    #[arg(long, value_name = "MILLIS", value_parser = value_parser!(u32).range(10..), help_heading = "Output")]
    interval: Option<u32>,

    /// In `matrix`, how many of the players relay traffic
    #[arg(long, value_name = "N", default_value_t = 200, help_heading = "Play")]
    pub in_rooms: u32,
    /// Players join the queue evenly over this many seconds [default: 2,000 a second]
    #[arg(long, value_name = "S", help_heading = "Play")]
    pub ramp: Option<u32>,
    /// Write each registration, match, receipt and lost room here, as JSON lines
    #[arg(long, value_name = "FILE", help_heading = "Play")]
    #[serde(skip)]
    pub ledger: Option<PathBuf>,
    /// Players queue in parties of this many
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=64), help_heading = "Play")]
    pub party_size: u32,
    /// The id of the queue to join, or in `rlink` its match type [default: the smallest default queue that fits a party]
    #[arg(long, value_name = "ID", help_heading = "Play")]
    queue: Option<u32>,
    /// Players in one match of that queue [default: two parties]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=255), help_heading = "Play")]
    match_size: Option<u32>,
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
    /// In `journey`, expect nodes to fail: connect to the next and go on, and count no error
    #[arg(long, conflicts_with = "party_size", help_heading = "Faults")]
    pub persevere: bool,
    /// Seeds the faults
    #[arg(long, value_name = "N", default_value_t = 1, help_heading = "Faults")]
    pub seed: u64,

    /// Its number of shards
    #[arg(long, value_name = "N", help_heading = "The throwaway server")]
    pub cores: Option<u16>,
    /// Its shards' CPUs, such as 2,4-7
    #[arg(
        long,
        value_name = "LIST",
        conflicts_with = "cores",
        help_heading = "The throwaway server"
    )]
    #[serde(serialize_with = "as_text")]
    pub cpus: Option<CpuList>,
    /// How long its shards spin after each event
    #[arg(long, value_name = "MICROS", help_heading = "The throwaway server")]
    pub busy_poll: Option<u32>,
    /// Its I/O driver: auto, uring or epoll
    #[arg(long, value_name = "DRIVER", help_heading = "The throwaway server")]
    #[serde(serialize_with = "as_text")]
    pub io: Option<IoMode>,
    /// In `capacity`, `commands`, `presence` and `reconnect`, how many accounts it holds at least
    #[arg(long, value_name = "N", default_value_t, help_heading = "The throwaway server")]
    accounts: u32,
}

impl Arguments {
    /// Checks what clap cannot.
    pub fn check(&self) -> anyhow::Result<()> {
        let least = (u64::from(self.seconds) * 1000).div_ceil(INTERVALS_MAX);
        anyhow::ensure!(
            self.interval.is_none_or(|millis| u64::from(millis) >= least),
            "--interval must be at least {least} for a run of {} seconds",
            self.seconds
        );
        anyhow::ensure!(
            self.hlog.is_none() || self.hlog != self.svg,
            "--hlog and --svg name the same file"
        );
        Ok(())
    }

    pub fn interval(&self) -> Duration {
        let default = (self.seconds * 1000 / DEFAULT_INTERVALS_MAX).max(100);
        Duration::from_millis(self.interval.unwrap_or(default).into())
    }

    pub fn uses_throwaway_server(&self) -> bool {
        self.ready_file.is_empty() && self.target.is_none()
    }

    /// The extra accounts of `hostile`: one for each bystander, and two for each attacker. The second
    /// sits in a room, where the attacker's other commands would cost the first its seat.
    pub fn hostile_account_count(&self) -> usize {
        BYSTANDERS + 2 * self.attackers as usize
    }

    pub fn queue(&self) -> u32 {
        self.queue.unwrap_or(match self.scenario {
            Scenario::Rlink => RLINK_DUEL + self.party_size - 1,
            _ => self.party_size.min(3),
        })
    }

    pub fn match_size(&self) -> u32 {
        self.match_size.unwrap_or(2 * self.party_size)
    }

    pub fn protocol_of(&self, player: usize) -> Protocol {
        match (self.protocol, self.scenario) {
            (_, Scenario::Commands) => Protocol::Angen,
            (Some(Protocols::Spring), _)
            | (None, Scenario::Matrix | Scenario::Journey | Scenario::Hostile) => Protocol::Spring,
            // Every third player uses Spring, so that parties mix the protocols and each protocol
            // leads some.
            (Some(Protocols::Mixed), _) if player.is_multiple_of(3) => Protocol::Spring,
            _ => Protocol::Angen,
        }
    }

    /// The players, plus those who stay connected in `reconnect`.
    pub fn account_count(&self) -> usize {
        let stayers = self.stayers.unwrap_or(self.players.div_ceil(5));
        self.players as usize
            + if self.scenario == Scenario::Reconnect { stayers as usize } else { 0 }
    }

    /// How many accounts a throwaway server starts with.
    pub fn seeded_count(&self) -> usize {
        match self.scenario {
            Scenario::Matrix
            | Scenario::Journey
            | Scenario::Rlink
            | Scenario::Spectate
            | Scenario::Hostile => 0,
            Scenario::Capacity | Scenario::Presence | Scenario::Reconnect | Scenario::Commands => {
                self.account_count().max(self.accounts as usize)
            }
        }
    }

    pub fn faults(&self) -> Faults {
        Faults { loss: self.loss, reordering: self.reordering, duplication: self.duplication }
    }
}

fn port(text: &str) -> Result<(&'static str, u16), String> {
    let (name, number) =
        text.split_once('=').ok_or("expected LISTENER=PORT, such as spring=8200")?;
    let name = LISTENERS.into_iter().find(|known| *known == name);
    let name = name.ok_or_else(|| format!("the listeners are {}", LISTENERS.join(", ")))?;
    let number = number.parse().ok().filter(|&number| number > 0);
    Ok((name, number.ok_or("a port is a number from 1 to 65535")?))
}

fn as_text<S: Serializer>(value: &Option<impl Display>, out: S) -> Result<S::Ok, S::Error> {
    value.as_ref().map(ToString::to_string).serialize(out)
}

fn as_paths<S: Serializer>(paths: &[PathBuf], out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(paths.iter().map(|path| path.to_string_lossy()))
}

fn chance(text: &str) -> Result<f64, &'static str> {
    let chance = text.parse().ok().filter(|chance| (0.0..=1.0).contains(chance));
    chance.ok_or("expected a number from 0 to 1, such as 0.05 for 5%")
}
