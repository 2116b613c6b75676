//! A recording under way: an append-only file from which the finished one can always be made.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use muster_model::{Json, MatchId};

/// The kind, the length and the CRC-32.
const HEAD_BYTES: usize = 9;

/// The values are stored.
#[derive(Clone, Copy, Debug)]
pub enum Record {
    /// JSON. It replaces the one before it.
    Label = 1,
    /// The RPCs of about a second, as a chunk.
    Draft = 2,
    /// It replaces the drafts before it.
    Chunk = 3,
}

/// What is known of a recording apart from its RPCs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Label {
    pub id: Uuid,
    pub match_id: Option<MatchId>,
    pub started_millis: i64,
    pub ended_millis: i64,
    pub delay_millis: i64,
    pub is_private: bool,
    /// Its match's queue opens it to anyone.
    pub is_match_public: bool,
    pub has_gaps: bool,
    /// Neither a crash nor the disk has cut it short.
    pub is_ended: bool,
    /// The keys of the header's `info` that the lobby decides.
    pub info: Json,
    /// Each id with its first name.
    pub players: Vec<(String, String)>,
    pub rpc_count: u64,
    pub spawn_count: u64,
}

/// What can be read of a journal.
#[derive(Debug, Default)]
pub struct Contents {
    pub label: Option<Label>,
    /// Where the chunks lie.
    pub chunks: Vec<Range<u64>>,
    /// How many of the last ones came after the label.
    pub unlabelled: usize,
}

/// Returns how much the file has grown.
pub fn append(file: &mut File, kind: Record, payload: &[u8]) -> io::Result<u64> {
    let length = u32::try_from(payload.len()).map_err(io::Error::other)?;
    let head = [&[kind as u8][..], &length.to_le_bytes(), &checksum(payload).to_le_bytes()];
    file.write_all(&[&head.concat(), payload].concat())?;
    Ok((HEAD_BYTES + payload.len()) as u64)
}

/// Reads up to the first record that a crash or a full disk has torn.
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
        } else if kind == Record::Label as u8 {
            (contents.label, contents.unlabelled) = (Some(serde_json::from_slice(&payload)?), 0);
            continue;
        } else if kind == Record::Chunk as u8 {
            contents.chunks.truncate(contents.chunks.len() - std::mem::take(&mut draft_count));
        } else {
            draft_count += 1;
            contents.unlabelled += 1;
        }
        contents.chunks.push(start..position);
    }
    contents.unlabelled = contents.unlabelled.min(draft_count);
    Ok(contents)
}

fn checksum(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}

/// Reads parts of a file as if they lay end to end.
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
