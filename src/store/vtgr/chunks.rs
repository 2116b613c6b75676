//! Cuts `data.bin` into chunks by their lengths alone, as viewers do, and holds one at a time.

use std::io::{self, Read};

use super::entry::EntryReader;
use super::{DATA_NAME, invalid};
use muster_wire::vtgr::CHUNK_BYTES_MAX;

pub struct Chunks<'a> {
    data: EntryReader,
    lengths: &'a [u64],
    next_index: usize,
    /// How much of `data` has been read.
    position: u64,
    has_ended: bool,
    buffer: Vec<u8>,
}

pub struct Chunk<'a> {
    pub index: usize,
    /// Its offset in the inflated `data.bin`.
    pub start: u64,
    pub bytes: &'a [u8],
    /// Why `bytes` stops short, if it does.
    pub damage: Option<io::Error>,
}

impl<'a> Chunks<'a> {
    pub(super) fn new(data: EntryReader, lengths: &'a [u64]) -> Self {
        Self { data, lengths, next_index: 0, position: 0, has_ended: false, buffer: Vec::new() }
    }

    /// Returns the next chunk whose index is at least `first`, or an earlier one if the data ends
    /// inside it.
    pub fn next_from(&mut self, first: usize) -> Option<Chunk<'_>> {
        loop {
            let (index, start) = (self.next_index, self.position);
            let length = *self.lengths.get(index).filter(|_| !self.has_ended)?;
            self.next_index += 1;
            let (is_wanted, is_too_long) = (index >= first, length > CHUNK_BYTES_MAX as u64);
            self.buffer.clear();
            let mut source = self.data.by_ref().take(length);
            let outcome = if is_wanted && !is_too_long {
                source.read_to_end(&mut self.buffer).map(drop)
            } else {
                io::copy(&mut source, &mut io::sink()).map(drop)
            };
            self.position += length - source.limit();
            self.has_ended = source.limit() > 0;
            let damage = if self.has_ended {
                let cause = outcome.err().map_or("the data ends".into(), |error| error.to_string());
                let (read, later) = (length - source.limit(), self.lengths.len() - self.next_index);
                Some(format!("{cause} after {read} of {length} bytes; later chunks lost: {later}"))
            } else if is_wanted {
                is_too_long.then(|| format!("{length} bytes exceed the limit of {CHUNK_BYTES_MAX}"))
            } else {
                continue;
            };
            return Some(Chunk { index, start, bytes: &self.buffer, damage: damage.map(invalid) });
        }
    }

    /// After the last chunk, tests the checksum and that nothing follows.
    pub fn finish(mut self) -> io::Result<()> {
        if self.has_ended {
            return Ok(());
        }
        let problem = match self.data.read(&mut [0]) {
            Ok(0) => return Ok(()),
            Ok(_) => "bytes follow the last chunk".into(),
            Err(error) => format!("{error}, so any chunk may be damaged"),
        };
        Err(invalid(format!("offset {} of {DATA_NAME}: {problem}", self.position)))
    }
}
