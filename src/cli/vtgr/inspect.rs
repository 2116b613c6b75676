//! `muster vtgr info` and `muster vtgr verify`: describe and check a recording.

use std::io::Write;
use std::path::Path;

use anyhow::Context;
use serde_json::{Map, json};

use crate::store::vtgr::{self, Summary};

pub fn info(path: &Path, out: &mut impl Write) -> anyhow::Result<()> {
    let (archive, problems) = vtgr::open_leniently(path)?;
    let mut header = archive.header().clone();
    header.remove("chunks");
    let entries: Map<_, _> =
        archive.entries().map(|(name, size)| (name.to_owned(), size.into())).collect();
    let chunk_count = archive.chunk_lengths().len();
    writeln!(out, "{:#}", json!({ "chunks": chunk_count, "entries": entries, "header": header }))?;
    problems.into_result(path.display())
}

pub fn verify(path: &Path, out: &mut impl Write) -> anyhow::Result<()> {
    let (archive, mut problems) = vtgr::open_leniently(path)?;
    let Summary { chunk_count, rpc_count, duration_millis, .. } =
        vtgr::verify(&archive, &mut problems, |_, _| Ok(()))
            .with_context(|| path.display().to_string())?;
    let seconds = duration_millis / 1e3;
    // A damaged file fails the command even if the output's pipe is closed.
    let printed = writeln!(out, "chunks: {chunk_count}, RPCs: {rpc_count}, seconds: {seconds:.3}");
    problems.into_result(path.display()).and(printed.map_err(Into::into))
}
