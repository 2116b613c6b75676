//! `muster vtgr info` and `muster vtgr verify`.

use std::io::Write;
use std::path::Path;

use anyhow::Context;
use serde_json::{Map, Value, json};

use super::recording::{self, Problems};
use crate::store::vtgr::{Archive, Chunk};

pub fn info(path: &Path, out: &mut impl Write) -> anyhow::Result<()> {
    let (archive, problems) = recording::open(path)?;
    let mut header = archive.header().clone();
    header.remove("chunks");
    let entries: Map<_, _> =
        archive.entries().map(|(name, size)| (name.to_owned(), size.into())).collect();
    let chunk_count = archive.chunk_lengths().len();
    writeln!(out, "{:#}", json!({ "chunks": chunk_count, "entries": entries, "header": header }))?;
    problems.into_result(path)
}

pub fn verify(path: &Path, out: &mut impl Write) -> anyhow::Result<()> {
    let (archive, mut problems) = recording::open(path)?;
    let mut chunks = archive.chunks().with_context(|| path.display().to_string())?;
    let (mut chunk_count, mut rpc_count) = (0, 0u64);
    let (mut first_time, mut last_time) = (None, f64::MIN);
    while let Some(chunk) = chunks.next_from(0) {
        check_listing(&archive, &chunk, &mut problems);
        let mut untimely = None;
        recording::read_chunk(&chunk, &mut problems, |rpc| {
            rpc_count += 1;
            match rpc.timestamp.filter(|time| time.is_finite()) {
                None => untimely = Some("an RPC has no timestamp"),
                Some(time) if time < *first_time.get_or_insert(time) => {
                    untimely = Some("an RPC is earlier than the recording's first");
                }
                Some(time) => last_time = last_time.max(time),
            }
            Ok(())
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
    let seconds = first_time.map_or(0.0, |first| (last_time - first) / 1e3);
    // Damage decides the exit status even if nobody reads the summary.
    let printed = writeln!(out, "chunks: {chunk_count}, RPCs: {rpc_count}, seconds: {seconds:.3}");
    problems.into_result(path).and(printed.map_err(Into::into))
}

/// What the header says of a chunk must also suit a viewer.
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
