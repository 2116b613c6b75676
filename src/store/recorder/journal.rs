//! The journal of a recording in progress: an append-only file from which the finished file can
//! always be made.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use super::metadata::Metadata;
use muster_wire::vtgr::{Rpc, decode};

/// A record's head holds its kind, length and CRC-32.
const HEAD_BYTES: usize = 9;

/// The kind of a record. These numbers are stored in journals.
#[derive(Clone, Copy, Debug)]
pub enum Record {
    /// The recording's metadata as JSON. It replaces any earlier record of this kind.
    Metadata = 1,
    /// The RPCs of about a second, as a chunk.
    Draft = 2,
    /// A full chunk, which replaces the drafts before it.
    Chunk = 3,
}

/// What can be read of a journal.
#[derive(Debug, Default)]
pub struct Contents {
    pub metadata: Option<Metadata>,
    /// The byte ranges of the chunks.
    pub chunks: Vec<Range<u64>>,
    /// How many of the last chunks came after the last metadata record.
    pub after_metadata: usize,
    /// How many of the last chunks are drafts.
    pub draft_count: usize,
    /// Where the last whole record ends.
    pub end: u64,
}

/// Returns how much the file has grown.
pub fn append(file: &mut File, kind: Record, payload: &[u8]) -> io::Result<u64> {
    let length = u32::try_from(payload.len()).map_err(io::Error::other)?;
    let head = [&[kind as u8][..], &length.to_le_bytes(), &checksum(payload).to_le_bytes()];
    file.write_all(&[&head.concat(), payload].concat())?;
    Ok((HEAD_BYTES + payload.len()) as u64)
}

/// Reads the journal up to the first record that a crash or a full disk has left incomplete.
pub fn scan(file: &File) -> io::Result<Contents> {
    let (mut reader, mut contents) = (BufReader::new(file), Contents::default());
    let (mut position, mut draft_count, mut payload) = (0, 0, Vec::new());
    let (size, mut head) = (file.metadata()?.len(), [0; HEAD_BYTES]);
    while position + HEAD_BYTES as u64 <= size {
        reader.read_exact(&mut head)?;
        let [kind, a, b, c, d, sum @ ..] = head;
        let (start, length) = (position + HEAD_BYTES as u64, u32::from_le_bytes([a, b, c, d]));
        position = start + u64::from(length);
        if length == 0 || position > size {
            break;
        }
        payload.resize(length as usize, 0);
        reader.read_exact(&mut payload)?;
        if checksum(&payload) != u32::from_le_bytes(sum) {
            break;
        }
        contents.end = position;
        if kind == Record::Metadata as u8 {
            (contents.metadata, contents.after_metadata) =
                (Some(serde_json::from_slice(&payload)?), 0);
            continue;
        } else if kind == Record::Chunk as u8 {
            contents.chunks.truncate(contents.chunks.len() - std::mem::take(&mut draft_count));
        } else {
            draft_count += 1;
            contents.after_metadata += 1;
        }
        contents.chunks.push(start..position);
    }
    contents.after_metadata = contents.after_metadata.min(draft_count);
    Ok(Contents { draft_count, ..contents })
}

impl Contents {
    /// Brings the metadata up to date with the chunks that came after it.
    pub fn take_metadata(&mut self, file: &File) -> io::Result<Option<Metadata>> {
        let Some(mut metadata) = self.metadata.take() else { return Ok(None) };
        for rpcs in self.last_chunks(file, self.after_metadata) {
            metadata.update_from(&rpcs?);
        }
        Ok(Some(metadata))
    }

    pub fn last_chunks(
        &self,
        file: &File,
        count: usize,
    ) -> impl Iterator<Item = io::Result<Vec<Rpc>>> {
        self.chunks[self.chunks.len() - count..].iter().map(move |part| {
            let mut chunk = Vec::new();
            Parts { file, left: [part.clone()].into() }.read_to_end(&mut chunk)?;
            decode(&chunk).map_err(io::Error::other)
        })
    }
}

fn checksum(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}

/// Reads several ranges of a file as one stream.
pub struct Parts<'a> {
    pub file: &'a File,
    pub left: std::collections::VecDeque<Range<u64>>,
}

impl Read for Parts<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(part) = self.left.front_mut() else { return Ok(0) };
        self.file.seek(SeekFrom::Start(part.start))?;
        let count = self.file.take(part.end - part.start).read(buffer)?;
        part.start += count as u64;
        self.left.pop_front_if(|part| part.is_empty());
        Ok(count)
    }
}
