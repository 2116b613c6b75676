//! Rewrites an imported recording as this server would have written it: with version 5 chunks, no
//! secrets, and only the entries that a viewer reads.

use std::fs::File;
use std::io::{self, Seek, Write};

use serde_json::{Value, json};
use uuid::Uuid;

use super::disk::Disk;
use super::metadata::{self, Metadata};
use crate::store::vtgr::{Archive, Summary, verify, write_file_with_maps};
use muster_model::{Json, Recording};
use muster_wire::vtgr::{
    CHUNK_BYTES_MAX, Encoder, INFO_SOURCES, ROOM_CLASS, Rpc, info_in, remove_secrets,
    sanitise_ids_in_info, sanitise_markup,
};

const INFLATED_BYTES_MAX: u64 = 4 << 30;
/// A chunk with more RPCs is split, so that they need not all be in memory at once.
const CHUNK_RPCS_MAX: usize = 50_000;
/// The limit for each name in the catalogue's entry.
const TEXT_BYTES_MAX: usize = 256;
/// Some 250 years. A viewer fails on a date that is out of its range.
const MILLIS_MAX: f64 = 8e12;

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("{0}")]
    BadFile(String),
    #[error("the upload was cut short: {0}")]
    Upload(io::Error),
    #[error("the recording does not fit in recordings.quota_megabytes beside the others")]
    OverQuota,
    #[error("the recording {0} is being written or deleted; try again later")]
    InUse(Uuid),
    #[error("cannot write the recording: {0}")]
    Disk(#[from] io::Error),
}

struct Converter<'a> {
    disk: &'a Disk,
    encoder: Encoder,
    /// The header comes first in the file but is known last, so the chunks wait here.
    spool: File,
    lengths: Vec<u64>,
    /// The index of a chunk in the original, and its RPCs that are not written yet.
    pending: (usize, Vec<Rpc>),
    metadata: Metadata,
}

/// The recording keeps the id in its header. If that is no UUID, it gets `fallback_id`.
pub fn convert(
    original: File,
    fallback_id: Uuid,
    out: File,
    disk: &Disk,
) -> Result<Recording, ImportError> {
    let (archive, mut problems) = Archive::salvage(original).map_err(bad_file)?;
    if archive.entries().map(|(_, size)| size).fold(0, u64::saturating_add) > INFLATED_BYTES_MAX {
        return Err(bad_file(format!("it inflates to over {} GiB", INFLATED_BYTES_MAX >> 30)));
    }
    let mut header = archive.header().clone();
    let id = header.get("id").and_then(|id| id.as_str()?.parse().ok()).unwrap_or(fallback_id);
    let mut info = header.get("info").and_then(Value::as_object).cloned().unwrap_or_default();
    sanitise_ids_in_info(&mut info);
    let mut converter = Converter {
        disk,
        encoder: Encoder::default(),
        spool: tempfile::tempfile_in(&disk.config.directory)?,
        lengths: Vec::new(),
        pending: (0, Vec::new()),
        metadata: Metadata { id, is_ended: true, info: names_in(&info), ..Metadata::default() },
    };
    let summary = verify(&archive, &mut problems, |chunk, rpc| Ok(converter.add(chunk, rpc)?));
    let Summary { rpc_count, start_millis, duration_millis, .. } =
        summary.map_err(|error| error.downcast().unwrap_or_else(bad_file))?;
    problems.into_result("the file").map_err(bad_file)?;
    if rpc_count == 0 {
        return Err(bad_file("it holds no RPCs"));
    }
    converter.cut_chunk()?;

    let Converter { mut metadata, mut spool, lengths, .. } = converter;
    let millis = |key, measured: f64| {
        info.get(key).and_then(Value::as_f64).unwrap_or(measured).clamp(0.0, MILLIS_MAX) as i64
    };
    metadata.started_millis = millis("startTime", start_millis);
    metadata.ended_millis = metadata.started_millis + millis("duration", duration_millis);
    let listed_info = metadata::info(&metadata);
    info.extend(listed_info.as_object().cloned().unwrap_or_default());
    header.extend([("id".to_owned(), json!(id)), ("info".to_owned(), info.into())]);
    let maps = Vec::from_iter(archive.map_names());
    let map_sizes = archive.entries().filter(|entry| maps.iter().any(|name| name == entry.0));
    disk.check_room_to_import(map_sizes.map(|entry| entry.1).chain(lengths.clone()).sum())?;
    spool.rewind()?;
    write_file_with_maps(out, &header, Some(&archive), &lengths, spool)?.sync_all()?;
    Ok(Recording { visible_millis: 0, ..metadata::catalogue_entry(metadata, listed_info) })
}

fn bad_file(problem: impl ToString) -> ImportError {
    ImportError::BadFile(problem.to_string())
}

fn clip(text: &str) -> Value {
    text[..text.floor_char_boundary(TEXT_BYTES_MAX)].into()
}

/// Keeps only the keys that a list of recordings shows, since every search sends them.
fn names_in(info: &Json) -> Json {
    let keys = INFO_SOURCES.iter().map(|source| source.0).chain(["lobbyId", "type"]);
    keys.filter_map(|key| Some((key.to_owned(), clip(info.get(key)?.as_str()?)))).collect()
}

impl Converter<'_> {
    fn add(&mut self, chunk: usize, rpc: &Rpc) -> Result<(), ImportError> {
        // `verify` reports the missing timestamp.
        if !rpc.timestamp.is_some_and(f64::is_finite) {
            return Ok(());
        }
        if chunk != self.pending.0 || self.pending.1.len() == CHUNK_RPCS_MAX {
            self.cut_chunk()?;
            self.pending.0 = chunk;
        }
        let rpc = self.pending.1.push_mut(rpc.clone());
        remove_secrets(rpc);
        sanitise_markup(rpc);
        for (key, text) in info_in(rpc) {
            self.metadata.info.entry(key).or_insert_with(|| clip(text));
        }
        // A room's recording does not say whether its queue was public, so it is taken as private.
        self.metadata.is_private |= rpc.class_name == ROOM_CLASS;
        Ok(())
    }

    fn cut_chunk(&mut self) -> Result<(), ImportError> {
        let (index, rpcs, mut chunk) =
            (self.pending.0, std::mem::take(&mut self.pending.1), Vec::new());
        if self.encoder.encode(&rpcs, true, &mut chunk) > 0 || chunk.len() > CHUNK_BYTES_MAX {
            return Err(bad_file(format!("chunk {index} does not fit the limits of version 5")));
        }
        self.metadata.update_from(&rpcs);
        self.write(&chunk)?;
        Ok(())
    }

    fn write(&mut self, chunk: &[u8]) -> io::Result<()> {
        self.disk.check_room_to_import(chunk.len() as u64)?;
        self.lengths.push(chunk.len() as u64);
        self.spool.write_all(chunk)
    }
}
