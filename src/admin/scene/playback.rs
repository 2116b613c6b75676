//! Streams a scene to its client, on the thread that handles the request.

use std::io::{self, Read, Write};
use std::time::{Duration, Instant};

use crossbeam_channel::RecvTimeoutError;

use super::event::{Ending, Event};
use super::reducer::Reducer;
use crate::protocols::liveview::{Entry, Piece, Tap, TimedState};
use muster_wire::vtgr::{CHUNK_BYTES_MAX, Decoder, Rpc, base_class};

/// The limit on positions and message counts. A recording over 250 s long gets a lower one.
const ENTRIES_PER_SECOND_MAX: f64 = 2000.0;
/// At about 30 bytes an entry, this is 15 MB. In three hours, 25 aircraft can still move twice a
/// second.
const RECORDING_ENTRIES_MAX: f64 = 500_000.0;
/// Bounds the events that cannot be thinned out, and a recording whose header understates its
/// duration.
const RECORDING_BYTES_MAX: usize = 64 << 20;

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// A live scene writes a heartbeat this often, because only a write reveals that the client has left.
const BEAT_INTERVAL: Duration = Duration::from_secs(1);
const RECHECK_INTERVAL: Duration = Duration::from_secs(5);

struct Scene<'a> {
    reducer: Reducer,
    out: &'a mut dyn Write,
    written_bytes: usize,
}

impl<'a> Scene<'a> {
    fn start(out: &'a mut dyn Write, duration: Option<u64>) -> Self {
        let rate = RECORDING_ENTRIES_MAX * 1000.0 / duration.unwrap_or(0).max(1) as f64;
        let mut reducer = Reducer::new(rate.min(ENTRIES_PER_SECOND_MAX));
        reducer.emit(Event::Start { duration });
        Self { reducer, out, written_bytes: 0 }
    }

    fn write(&mut self) -> io::Result<()> {
        for line in self.reducer.lines.drain(..) {
            let text = serde_json::to_string(&line)? + "\n";
            self.written_bytes += text.len();
            self.out.write_all(text.as_bytes())?;
        }
        Ok(())
    }

    /// Calls `each` for a chunk's RPCs, until it returns an ending or the chunk proves damaged.
    fn play(
        &mut self,
        chunk: &[u8],
        mut each: impl FnMut(&mut Self, &Rpc) -> Option<Ending>,
    ) -> io::Result<Option<Ending>> {
        let Ok(mut decoder) = Decoder::new(chunk) else { return Ok(Some(Ending::Damaged)) };
        loop {
            let ending = match decoder.next_rpc() {
                Ok(Some(rpc)) => each(self, rpc),
                Ok(None) => return Ok(None),
                Err(_) => Some(Ending::Damaged),
            };
            self.write()?;
            if ending.is_some() {
                return Ok(ending);
            }
        }
    }

    /// Tells what happened before the scene was asked for, each thing at its own time.
    fn catch_up(&mut self, state: &TimedState) -> io::Result<Option<Ending>> {
        let ending = match state.chunk.is_empty() {
            true => None,
            false => self.play(&state.chunk, |scene, rpc| {
                scene.reducer.advance(rpc.timestamp.unwrap_or_default() as u64);
                scene.reducer.apply(rpc);
                None
            })?,
        };
        self.reducer.advance(state.elapsed.as_millis() as u64);
        self.reducer.emit(Event::Live { delay: state.delay.as_millis() as u64 });
        Ok(ending)
    }

    fn end(mut self, why: Ending) -> io::Result<()> {
        self.reducer.report();
        self.reducer.emit(Event::End { why });
        self.write()
    }
}

/// Writes the scene of a recording's `data.bin`, holding one chunk in memory at a time.
pub fn replay(mut data: Entry, out: &mut dyn Write) -> io::Result<()> {
    let duration = data.header.get("info").and_then(|info| info["duration"].as_f64());
    let duration = duration.unwrap_or_default() as u64;
    let (mut scene, mut chunk, mut origin) = (Scene::start(out, Some(duration)), Vec::new(), None);
    for length in data.chunk_lengths {
        chunk.clear();
        let mut source = data.reader.by_ref().take(length.min(CHUNK_BYTES_MAX as u64));
        let is_whole = source.read_to_end(&mut chunk).is_ok_and(|count| count as u64 == length);
        let ending = scene.play(&chunk, |scene, rpc| {
            if scene.written_bytes > RECORDING_BYTES_MAX {
                return Some(Ending::Full);
            }
            if let Some(time) = rpc.timestamp {
                scene.reducer.advance((time - *origin.get_or_insert(time)) as u64);
            }
            scene.reducer.apply(rpc);
            None
        })?;
        if let Some(why) = ending.or((!is_whole).then_some(Ending::Damaged)) {
            return scene.end(why);
        }
    }
    scene.reducer.advance(duration);
    scene.end(Ending::Finished)
}

/// Writes a live scene until the lobby closes, the client leaves, or `is_allowed` returns false.
pub fn follow(
    tap: &Tap,
    lobby: &str,
    is_allowed: impl Fn() -> bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (mut scene, began) = (Scene::start(out, None), Instant::now());
    let (mut beat_at, mut recheck_at) = (BEAT_INTERVAL, RECHECK_INTERVAL);
    let mut missed = None;
    loop {
        let (piece, now) = (tap.next(POLL_INTERVAL), began.elapsed());
        if let Some((missed, since)) = missed {
            scene.reducer.advance(Duration::as_millis(&(missed + (now - since))) as u64);
        }
        let mut ending = match piece {
            Ok(Piece::State(state)) => {
                missed = Some((state.elapsed, now));
                scene.catch_up(&state)?
            }
            Ok(Piece::Game(chunk)) => scene.play(&chunk, |scene, rpc| {
                scene.reducer.apply(rpc);
                None
            })?,
            Ok(Piece::List(chunk)) => scene.play(&chunk, |scene, rpc| {
                if base_class(&rpc.class_name) == "VTOLLobby" && rpc.id.as_deref() == Some(lobby) {
                    scene.reducer.apply(rpc);
                }
                None
            })?,
            Ok(Piece::Refusal(reason)) => {
                scene.reducer.emit(Event::Log { text: reason.into_owned() });
                None
            }
            Ok(Piece::Closed) => Some(Ending::Finished),
            Err(RecvTimeoutError::Disconnected) => Some(Ending::Dropped),
            Err(RecvTimeoutError::Timeout) => None,
        };
        if now >= recheck_at {
            recheck_at = now + RECHECK_INTERVAL;
            ending = ending.or((!is_allowed()).then_some(Ending::Forbidden));
        }
        if let Some(why) = ending {
            return scene.end(why);
        }
        if now >= beat_at {
            beat_at = now + BEAT_INTERVAL;
            scene.reducer.emit(Event::Beat);
        }
        scene.write()?;
        scene.out.flush()?;
    }
}
