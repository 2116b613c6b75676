//! `muster vtgr dump`: prints a recording's RPCs as JSON.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};

use super::DISORDER_MILLISECONDS_MAX;
use crate::store::vtgr;
use muster_wire::vtgr::{CHUNK_BYTES_MAX, Rpc, Value, base_class};

/// The methods of `MessageHandler` whose first argument is an entity.
const ENTITY_METHODS: [&str; 5] =
    ["NetInstantiate", "NetDestroy", "SetEntityUnitID", "CreateJammer", "DatalinkActorPos"];

#[derive(Debug, clap::Args)]
pub struct Arguments {
    file: PathBuf,
    /// FILE is one bare chunk, such as a live frame
    #[arg(long, conflicts_with_all = ["first_chunk", "last_chunk"])]
    chunk: bool,
    /// Start this long after the first RPC
    #[arg(long, value_name = "SECONDS", value_parser = milliseconds)]
    from: Option<f64>,
    /// Stop this long after the first RPC
    #[arg(long, value_name = "SECONDS", value_parser = milliseconds)]
    to: Option<f64>,
    /// Only this class, under any of its names. Can be repeated
    #[arg(long, value_name = "NAME")]
    class: Vec<String>,
    /// Only RPCs to or about this entity. Can be repeated
    #[arg(long, value_name = "ID")]
    entity: Vec<String>,
    /// Start at this chunk, counting from 0
    #[arg(long, value_name = "INDEX")]
    first_chunk: Option<usize>,
    /// Stop after this chunk
    #[arg(long, value_name = "INDEX")]
    last_chunk: Option<usize>,
}

fn milliseconds(seconds: &str) -> Result<f64, &'static str> {
    // Multiplying would make 1.001 s a little under 1001 ms.
    let parsed = format!("{seconds}e3").parse().ok();
    parsed.filter(|&time: &f64| time >= 0.0).ok_or("expected seconds, such as 90 or 1.5")
}

impl Arguments {
    fn selects(&self, rpc: &Rpc, elapsed: Option<f64>) -> bool {
        let is_class = |name: &String| base_class(name) == base_class(&rpc.class_name);
        self.from.is_none_or(|from| elapsed.is_some_and(|elapsed| elapsed >= from))
            && self.to.is_none_or(|to| elapsed.is_some_and(|elapsed| elapsed <= to))
            && (self.class.is_empty() || self.class.iter().any(is_class))
            && (self.entity.is_empty() || self.entity.iter().any(|id| concerns(rpc, id)))
    }
}

fn concerns(rpc: &Rpc, entity: &str) -> bool {
    rpc.id.as_deref() == Some(entity)
        || (rpc.class_name == "MessageHandler"
            && ENTITY_METHODS.contains(&rpc.method.as_str())
            && rpc.args.first().and_then(Value::as_f64).is_some_and(|id| entity.parse() == Ok(id)))
}

/// Measures time from the first timestamp that it is given.
#[derive(Default)]
struct Playback {
    start: Option<f64>,
}

impl Playback {
    fn elapsed(&mut self, rpc: &Rpc) -> Option<f64> {
        rpc.timestamp.map(|time| time - *self.start.get_or_insert(time))
    }
}

pub fn run(arguments: &Arguments, out: &mut impl Write) -> anyhow::Result<()> {
    if let (Some(from), Some(to)) = (arguments.from, arguments.to) {
        ensure!(from <= to, "--from is after --to");
    }
    if arguments.chunk { dump_bare_chunk(arguments, out) } else { dump_recording(arguments, out) }
}

fn dump_bare_chunk(arguments: &Arguments, out: &mut impl Write) -> anyhow::Result<()> {
    let (name, mut bytes) = (arguments.file.display(), Vec::new());
    File::open(&arguments.file)
        .and_then(|file| file.take(CHUNK_BYTES_MAX as u64 + 1).read_to_end(&mut bytes))
        .with_context(|| name.to_string())?;
    ensure!(!bytes.starts_with(b"PK"), "{name} is a zip: leave out --chunk");
    ensure!(bytes.len() <= CHUNK_BYTES_MAX, "{name} exceeds the limit of {CHUNK_BYTES_MAX} bytes");
    let mut playback = Playback::default();
    let visit = |rpc: &Rpc| print_if_selected(arguments, rpc, playback.elapsed(rpc), out);
    match vtgr::visit_rpcs(&bytes, visit)? {
        Some(error) => bail!("{name}: chunk 0, offset {}: {}", error.offset, error.fault),
        None => Ok(()),
    }
}

fn dump_recording(arguments: &Arguments, out: &mut impl Write) -> anyhow::Result<()> {
    let path = &arguments.file;
    let (archive, mut problems) = vtgr::open_leniently(path)?;
    let (first, last) = (arguments.first_chunk.unwrap_or(0), arguments.last_chunk);
    let count = archive.chunk_lengths().len();
    ensure!(last.is_none_or(|last| first <= last), "--first-chunk is after --last-chunk");
    ensure!(first < count.max(1), "there is no chunk {first}: the count is {count}, from 0");

    let mut chunks = archive.chunks().with_context(|| path.display().to_string())?;
    let has_time_filter = arguments.from.or(arguments.to).is_some();
    let mut playback = Playback::default();
    loop {
        // A time filter needs the first timestamp, even from a chunk that is not wanted.
        let needs_start = has_time_filter && playback.start.is_none();
        let Some(chunk) = chunks.next_from(if needs_start { 0 } else { first }) else { break };
        let mut earliest = None::<f64>;
        vtgr::read_chunk(&chunk, &mut problems, |rpc| {
            let elapsed = playback.elapsed(rpc);
            earliest = earliest.into_iter().chain(elapsed).reduce(f64::min);
            if chunk.index < first {
                Ok(())
            } else {
                print_if_selected(arguments, rpc, elapsed, out)
            }
        })?;
        let overshoot = earliest.zip(arguments.to).map(|(earliest, to)| earliest - to);
        let is_past_end = overshoot.is_some_and(|time| time > DISORDER_MILLISECONDS_MAX);
        if (is_past_end || last == Some(chunk.index)) && chunk.index + 1 < count {
            return problems.into_result(path.display());
        }
    }
    if let Err(error) = chunks.finish() {
        problems.add(error);
    }
    problems.into_result(path.display())
}

fn print_if_selected(
    arguments: &Arguments,
    rpc: &Rpc,
    elapsed: Option<f64>,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    if arguments.selects(rpc, elapsed) {
        serde_json::to_writer(&mut *out, rpc).map_err(io::Error::from)?;
        out.write_all(b"\n")?;
    }
    Ok(())
}
