//! `muster vtgr pack`: its arguments, and the files that it opens.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};

use super::Packer;
use crate::cli::decoded::decoded;
use muster_wire::text::{ENCODING_ADVICE, Encoding};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// RPCs with timestamps, or - for standard input
    input: PathBuf,
    /// The recording to write
    output: PathBuf,
    /// The encoding of INPUT if it has no byte-order mark, such as windows-1252
    #[arg(long, value_name = "LABEL", default_value = "utf-8")]
    encoding: Encoding,
    /// Replace OUTPUT if it exists
    #[arg(long)]
    force: bool,
}

pub fn run(arguments: &Arguments, out: &mut impl Write) -> anyhow::Result<()> {
    let Arguments { input, output, encoding, force } = arguments;
    let [input_name, output_name] = [input, output].map(|path| path.display().to_string());
    ensure!(*force || !output.exists(), "{output_name} exists: add --force to replace it");
    ensure!(output.is_file() || !output.exists(), "{output_name} is not a regular file");
    let lines: Box<dyn BufRead> = if input == Path::new("-") {
        Box::new(io::stdin().lock())
    } else {
        Box::new(BufReader::new(File::open(input).context(input_name.clone())?))
    };
    // Temporary files go beside the output, since the system's temporary directory may be in memory.
    let directory = output.parent().filter(|parent| *parent != Path::new(""));
    let directory = directory.unwrap_or(Path::new("."));
    let mut packer = Packer::new(tempfile::tempfile_in(directory).context(output_name.clone())?);
    packer.read(decoded(lines, *encoding)).map_err(add_advice).context(input_name)?;
    packer.write(directory, output).context(output_name)?;
    Ok(writeln!(out, "chunks: {}, RPCs: {}", packer.chunk_count(), packer.rpc_count())?)
}

fn add_advice(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref().map(io::Error::kind) {
        Some(io::ErrorKind::InvalidData) => anyhow!("{error:#}; {ENCODING_ADVICE}"),
        _ => error,
    }
}
