//! The `.vtgr` file: a zip of `header.json`, any map images, and the chunks in `data.bin`.

mod archive;
mod chunks;
mod entry;
mod problems;
mod salvage;
mod verify;
mod writer;

use std::io;

pub use archive::{Archive, open_leniently};
pub use chunks::{Chunk, Chunks};
pub use problems::{Problems, read_chunk, visit_rpcs};
pub use verify::{Summary, verify};
pub use writer::{write_file, write_file_with_maps};

use muster_wire::vtgr::DATA_NAME;

/// How much of a recording one chunk holds, unless it is cut early for its size.
pub const CHUNK_MILLIS: f64 = 30_000.0;
const HEADER_NAME: &str = "header.json";
/// At 40 bytes for each 30 s chunk, this allows over a month.
const HEADER_BYTES_MAX: u64 = 4 << 20;

fn invalid(problem: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem.into())
}
