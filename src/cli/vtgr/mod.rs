//! `muster vtgr`: tools for recordings.

mod dump;
mod inspect;
mod pack;
mod packer;

use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::PathBuf;

pub use self::packer::Packer;

/// How much earlier an RPC's timestamp may be than a preceding one's. `pack` enforces it, and `dump
/// --to` relies on it.
const DISORDER_MILLISECONDS_MAX: f64 = 30_000.0;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Print a recording's header and entries as JSON
    Info { file: PathBuf },
    /// Print RPCs as JSON, one a line
    Dump(dump::Arguments),
    /// Make a recording from RPCs in JSON, one a line
    Pack(pack::Arguments),
    /// Read all of a recording, and report whatever is wrong with it
    Verify { file: PathBuf },
}

pub fn run(command: Command) -> anyhow::Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    let outcome = match command {
        Command::Info { file } => inspect::info(&file, &mut out),
        Command::Dump(arguments) => dump::run(&arguments, &mut out),
        Command::Pack(arguments) => pack::run(&arguments, &mut out),
        Command::Verify { file } => inspect::verify(&file, &mut out),
    };
    let flushed = out.flush().map_err(anyhow::Error::from);
    // A reader that stops early, as `head` does, is no error.
    outcome.and(flushed).or_else(|error| match error.downcast_ref().map(io::Error::kind) {
        Some(ErrorKind::BrokenPipe) => Ok(()),
        _ => Err(error),
    })
}
