//! Finds out whether this host can run the io_uring driver.

use std::num::NonZeroUsize;
use std::time::Instant;

use super::cores::Cores;
use super::runtime::{IoMode, Options, StartError, start};
use super::shard::{Event, Io, Shard};
use super::sockets::ShardSockets;

pub(super) struct Idle;

impl Shard for Idle {
    fn handle(&mut self, _: &mut Io, _: Event) {}

    fn turn(&mut self, _: &mut Io) -> Option<Instant> {
        None
    }
}

/// Starts and stops that many idle shards, which asks the kernel for the same resources as a server
/// does.
pub fn try_uring(shards: NonZeroUsize) -> Result<(), StartError> {
    let cores = Cores::claim(Some(shards)).map_err(StartError::Shard)?;
    let options = Options { io: IoMode::Uring, ..Options::default() };
    start(&cores, options, (0..shards.get()).map(|_| (ShardSockets::default(), |_| Idle))).map(drop)
}
