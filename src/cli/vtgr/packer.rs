//! Makes a recording from RPCs in JSON, one a line.

use std::fs::{File, Permissions};
use std::io::{BufRead, Read, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use serde_json::{Map, json};

use super::DISORDER_MILLISECONDS_MAX;
use crate::store::vtgr::{CHUNK_MILLIS, write_file};
use muster_wire::vtgr::{CHUNK_BYTES_MAX, Encoder, Rpc, Value, info_in};

/// The most JSON for one chunk, and so for one line. Encoding at worst triples it.
const CHUNK_INPUT_BYTES_MAX: usize = 16 << 20;
const _: () = assert!(3 * CHUNK_INPUT_BYTES_MAX <= CHUNK_BYTES_MAX);

pub struct Packer {
    encoder: Encoder,
    /// The header comes first in the file but is known last, so the chunks wait here.
    spool: File,
    lengths: Vec<u64>,
    pending: Vec<Rpc>,
    pending_input_bytes: usize,
    chunk_end_time: f64,
    first_time: f64,
    last_time: f64,
    rpc_count: u64,
    info: Map<String, serde_json::Value>,
}

impl Packer {
    pub fn new(spool: File) -> Self {
        Self {
            encoder: Encoder::default(),
            spool,
            lengths: Vec::new(),
            pending: Vec::new(),
            pending_input_bytes: 0,
            chunk_end_time: f64::NEG_INFINITY,
            first_time: f64::INFINITY,
            last_time: f64::NEG_INFINITY,
            rpc_count: 0,
            info: Map::new(),
        }
    }

    pub fn read(&mut self, mut lines: impl BufRead) -> anyhow::Result<()> {
        let mut line = Vec::new();
        for number in 1u64.. {
            line.clear();
            let mut limited = lines.by_ref().take(CHUNK_INPUT_BYTES_MAX as u64);
            let place = || format!("line {number}");
            if limited.read_until(b'\n', &mut line).with_context(place)? == 0 {
                break;
            }
            self.add_line(&line).with_context(place)?;
        }
        ensure!(self.rpc_count > 0, "there are no RPCs");
        self.cut_chunk()
    }

    pub fn chunk_count(&self) -> usize {
        self.lengths.len()
    }

    pub fn rpc_count(&self) -> u64 {
        self.rpc_count
    }

    fn add_line(&mut self, line: &[u8]) -> anyhow::Result<()> {
        let Some(rpc) = parse_line(line)? else { return Ok(()) };
        self.encoder.check(&rpc)?;
        let time = rpc.timestamp.context("the RPC has no timestamp")?;
        check_unit(time)?;
        let is_full = self.pending_input_bytes + line.len() > CHUNK_INPUT_BYTES_MAX;
        if time >= self.chunk_end_time || is_full {
            self.cut_chunk()?;
            self.chunk_end_time = time + CHUNK_MILLIS;
        }
        ensure!(
            time >= self.first_time || self.lengths.is_empty(),
            "the RPC is earlier than the recording's first: sort the lines by timestamp"
        );
        ensure!(
            time >= self.last_time - DISORDER_MILLISECONDS_MAX,
            "the RPC is over {} s earlier than one before it: sort the lines by timestamp",
            DISORDER_MILLISECONDS_MAX / 1e3
        );
        if time < self.first_time {
            (self.first_time, self.chunk_end_time) = (time, time + CHUNK_MILLIS);
        }
        self.last_time = self.last_time.max(time);
        self.note_info(&rpc);
        self.pending.push(rpc);
        self.pending_input_bytes += line.len();
        self.rpc_count += 1;
        Ok(())
    }

    /// Each key of the header's info takes its value from the first RPC that has one.
    fn note_info(&mut self, rpc: &Rpc) {
        for (key, text) in info_in(rpc) {
            self.info.entry(key).or_insert_with(|| json!(text));
        }
    }

    fn cut_chunk(&mut self) -> anyhow::Result<()> {
        if self.pending.is_empty() {
            return Ok(());
        }
        let mut chunk = Vec::new();
        let left_out = self.encoder.encode(&self.pending, true, &mut chunk);
        ensure!(left_out == 0, "{left_out} of the RPCs before it do not fit their chunk");
        self.spool.write_all(&chunk).context("cannot keep a chunk")?;
        self.lengths.push(chunk.len() as u64);
        self.pending.clear();
        self.pending_input_bytes = 0;
        Ok(())
    }

    /// Writes to a temporary file and renames it, so `output` is never left incomplete.
    pub fn write(&mut self, directory: &Path, output: &Path) -> anyhow::Result<()> {
        let id = uuid::Builder::from_random_bytes(muster_engine::random_bytes()?).into_uuid();
        let (id, mut info) = (json!(id.to_string()), std::mem::take(&mut self.info));
        info.insert("recordingId".into(), id.clone());
        info.insert("startTime".into(), Value::Number(self.first_time).to_json());
        info.insert("duration".into(), Value::Number(self.last_time - self.first_time).to_json());
        let header = Map::from_iter([("id".into(), id), ("info".into(), info.into())]);

        let as_umask_allows = Permissions::from_mode(0o666);
        let draft = tempfile::Builder::new().permissions(as_umask_allows).tempfile_in(directory)?;
        let (file, draft_path) = draft.into_parts();
        self.spool.rewind()?;
        write_file(file, &header, &self.lengths, &self.spool)?.sync_all()?;
        Ok(draft_path.persist(output)?)
    }
}

/// Refuses timestamps that are not in milliseconds. Read as milliseconds, today's Unix time in
/// seconds falls before 1973, and in microseconds after the year 5000. A small number counts from
/// the game's start, and is taken for seconds if it has a fraction.
fn check_unit(time: f64) -> anyhow::Result<()> {
    let is_seconds = (1e9..1e11).contains(&time) || time < 1e9 && time.fract() != 0.0;
    ensure!(!is_seconds, "the timestamp {time} looks like seconds: give Unix milliseconds");
    ensure!(
        time < 1e14,
        "the timestamp {time} looks like microseconds or less: give Unix milliseconds"
    );
    Ok(())
}

/// `None` for a blank line.
fn parse_line(line: &[u8]) -> anyhow::Result<Option<Rpc>> {
    ensure!(line.len() < CHUNK_INPUT_BYTES_MAX, "longer than {} MiB", CHUNK_INPUT_BYTES_MAX >> 20);
    // Files that were joined end to end have a byte-order mark in the middle.
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii_end();
    if line.is_empty() {
        return Ok(None);
    }
    ensure!(line.trim_ascii_start().starts_with(b"{"), "expected one JSON object on each line");
    serde_json::from_slice(line)
        .map(Some)
        .map_err(|error| anyhow!(error.to_string().replace(" at line 1 column ", " at column ")))
}
