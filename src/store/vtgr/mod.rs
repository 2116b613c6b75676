//! The `.vtgr` file: a zip of `header.json`, any map images, and the chunks in `data.bin`.

mod archive;
mod chunks;
mod entry;
mod salvage;
mod writer;

use std::io;

pub use archive::Archive;
pub use chunks::{Chunk, Chunks};
pub use writer::write_file;

const HEADER_NAME: &str = "header.json";
const DATA_NAME: &str = "data.bin";
/// At 40 bytes for each 30 s chunk, over a month.
const HEADER_BYTES_MAX: u64 = 4 << 20;

fn invalid(problem: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem.into())
}
