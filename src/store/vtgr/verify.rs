//! Checks a recording for damage, and for anything that would stop a viewer.

use serde_json::Value;

use super::{Archive, Chunk, Problems, read_chunk};
use muster_wire::vtgr::Rpc;

pub struct Summary {
    pub chunk_count: usize,
    pub rpc_count: u64,
    /// The first timestamp, or 0.
    pub start_millis: f64,
    pub duration_millis: f64,
}

/// Reads the whole recording, and passes each RPC to `visit` with the index of its chunk.
pub fn verify(
    archive: &Archive,
    problems: &mut Problems,
    mut visit: impl FnMut(usize, &Rpc) -> anyhow::Result<()>,
) -> anyhow::Result<Summary> {
    let mut chunks = archive.chunks()?;
    let (mut chunk_count, mut rpc_count) = (0, 0u64);
    let (mut first_time, mut last_time) = (None, f64::MIN);
    while let Some(chunk) = chunks.next_from(0) {
        check_listing(archive, &chunk, problems);
        let mut untimely = None;
        read_chunk(&chunk, problems, |rpc| {
            rpc_count += 1;
            match rpc.timestamp.filter(|time| time.is_finite()) {
                None => untimely = Some("an RPC has no timestamp"),
                Some(time) if time < *first_time.get_or_insert(time) => {
                    untimely = Some("an RPC is earlier than the recording's first");
                }
                Some(time) => last_time = last_time.max(time),
            }
            visit(chunk.index, rpc)
        })?;
        if let Some(problem) = untimely {
            problems.add_at(&chunk, 0, problem);
        }
        chunk_count += 1;
    }
    if let Err(error) = chunks.finish() {
        problems.add(error);
    }
    for (name, _) in archive.entries().filter(|(name, _)| name.starts_with("map_")) {
        if let Err(error) = archive.check_entry(name) {
            problems.add(format_args!("{}: {error}", name.escape_debug()));
        }
    }
    let duration_millis = first_time.map_or(0.0, |first| last_time - first);
    Ok(Summary { chunk_count, rpc_count, start_millis: first_time.unwrap_or(0.0), duration_millis })
}

/// Checks the header's entry for a chunk, which viewers rely on.
fn check_listing(archive: &Archive, chunk: &Chunk, problems: &mut Problems) {
    let listing = archive.header().get("chunks").and_then(|chunks| chunks.get(chunk.index));
    if let Some(start) = listing.and_then(|listing| listing.get("start")).and_then(Value::as_u64)
        && start != chunk.start
    {
        problems.add_at(chunk, 0, format_args!("the header says that it starts at {start}"));
    }
    if chunk.bytes.is_empty() && chunk.damage.is_none() {
        problems.add_at(chunk, 0, "it is empty, which stops a viewer");
    }
}
