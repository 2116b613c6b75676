//! Reads as much of a recording as can be read, and keeps a list of what cannot.

use std::fmt::Display;

use anyhow::bail;

use super::Chunk;
use muster_wire::vtgr::{DecodeError, Decoder, Rpc};

const PROBLEMS_SHOWN_MAX: usize = 20;

#[derive(Default)]
pub struct Problems {
    shown: Vec<String>,
    count: usize,
}

impl Problems {
    pub fn add(&mut self, problem: impl Display) {
        self.count += 1;
        if self.count <= PROBLEMS_SHOWN_MAX {
            self.shown.push(problem.to_string());
        }
    }

    pub fn add_at(&mut self, chunk: &Chunk, offset: usize, problem: impl Display) {
        let (index, offset) = (chunk.index, chunk.start + offset as u64);
        self.add(format_args!("chunk {index}, offset {offset} of data.bin: {problem}"));
    }

    /// Returns an error that lists the problems, if there are any.
    pub fn into_result(mut self, name: impl Display) -> anyhow::Result<()> {
        if self.count > PROBLEMS_SHOWN_MAX {
            self.shown.push(format!("and {} more", self.count - PROBLEMS_SHOWN_MAX));
        }
        if self.count > 0 {
            bail!("{name} is damaged:\n  {}", self.shown.join("\n  "));
        }
        Ok(())
    }
}

/// Visits the RPCs up to the chunk's end or its first fault. Only `visit` can make this fail.
pub fn read_chunk(
    chunk: &Chunk,
    problems: &mut Problems,
    visit: impl FnMut(&Rpc) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    match (&chunk.damage, visit_rpcs(chunk.bytes, visit)?) {
        (Some(damage), _) => problems.add_at(chunk, chunk.bytes.len(), damage),
        (None, Some(error)) => problems.add_at(chunk, error.offset, error.fault),
        (None, None) => {}
    }
    Ok(())
}

/// Visits a chunk's RPCs, and returns the fault that stopped the decoding, if any.
pub fn visit_rpcs(
    bytes: &[u8],
    mut visit: impl FnMut(&Rpc) -> anyhow::Result<()>,
) -> anyhow::Result<Option<DecodeError>> {
    let mut decoder = match Decoder::new(bytes) {
        Ok(decoder) => decoder,
        Err(error) => return Ok(Some(error)),
    };
    loop {
        match decoder.next_rpc() {
            Ok(Some(rpc)) => visit(rpc)?,
            end => return Ok(end.err()),
        }
    }
}
