//! Results that wait in the data directory until PostgreSQL has committed them.
//!
//! Each file holds one result per line, and is created and deleted atomically.

use std::collections::VecDeque;
use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use anyhow::Context;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::sqlite::lock_directory;
use muster_model::{Refusal, SpooledResult, UserId};

const BYTES_MAX: u64 = 1 << 30;
/// A file's size is rounded up to whole blocks, which limits the spool to 262,144 files.
const BLOCK_BYTES: u64 = 4096;
/// Spooled reports are not yet validated, so one account must not be able to fill the spool.
const BYTES_PER_REPORTER_MAX: u64 = BYTES_MAX / 64;
/// A file, and likewise a delivery, takes no more results once it is this large.
const BATCH_BYTES: usize = 64 << 10;

const WAITING: &str = "jsonl";
const REFUSED: &str = "refused";
const DRAFT: &str = "draft";

/// The spools that this process has open.
static OPEN: Mutex<Vec<Weak<Shared>>> = Mutex::new(Vec::new());

/// A handle to a data directory's spool, which holds that directory's lock. Opening it again gives
/// the same spool.
#[derive(Clone, Debug)]
pub struct Spool(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    directory: PathBuf,
    state: Mutex<State>,
    /// Held for a whole delivery. Results can still be spooled meanwhile.
    delivering: Mutex<()>,
    lock: File,
}

#[derive(Debug, Default)]
struct State {
    /// The files to deliver, oldest first.
    waiting: VecDeque<Batch>,
    last_serial: u64,
    /// The size of all files, including those set aside as refused.
    bytes: u64,
    /// What each reporter has spooled since the spool was last empty.
    bytes_by_reporter: FxHashMap<UserId, u64>,
    refusal_count: u64,
}

/// One spool file. Its name holds `serial` and `highest_match_number`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Batch {
    serial: u64,
    highest_match_number: u32,
    bytes: u64,
}

impl Spool {
    pub fn open(data_dir: &Path) -> anyhow::Result<Self> {
        Self::open_with(data_dir, || lock_directory(data_dir))
    }

    pub(super) fn open_with(
        data_dir: &Path,
        lock: impl FnOnce() -> anyhow::Result<File>,
    ) -> anyhow::Result<Self> {
        let refusal = || format!("cannot use the spool in {}", data_dir.display());
        let directory = data_dir.canonicalize().with_context(refusal)?.join("spool");
        let mut open = OPEN.lock();
        open.retain(|one| one.strong_count() > 0);
        let mut all = open.iter().filter_map(Weak::upgrade);
        if let Some(shared) = all.find(|one| one.directory == directory) {
            return Ok(Self(shared));
        }
        let lock = lock()?;
        let state = Mutex::new(scan_directory(&directory).with_context(refusal)?);
        File::open(data_dir).and_then(|parent| parent.sync_all()).with_context(refusal)?;
        let shared = Arc::new(Shared { directory, state, delivering: Mutex::default(), lock });
        open.push(Arc::downgrade(&shared));
        Ok(Self(shared))
    }

    pub fn lock(&self) -> &File {
        &self.0.lock
    }

    pub fn is_empty(&self) -> bool {
        self.0.state.lock().waiting.is_empty()
    }

    pub fn waiting_file_count(&self) -> usize {
        self.0.state.lock().waiting.len()
    }

    /// What counts against the spool's limit.
    pub fn bytes(&self) -> u64 {
        self.0.state.lock().bytes
    }

    pub(super) fn highest_match_number(&self) -> Option<u32> {
        self.0.state.lock().waiting.iter().map(|batch| batch.highest_match_number).max()
    }

    /// Spools results. Returns the tags of the results that are now synced to disk.
    pub(super) fn keep<T>(&self, results: impl Iterator<Item = (T, SpooledResult)>) -> Vec<T> {
        let (mut results, mut kept) = (results.peekable(), Vec::new());
        while results.peek().is_some() {
            let mut state = self.0.state.lock();
            let (mut text, mut tags, mut highest) = (String::new(), Vec::new(), 0);
            while let Some((tag, result)) = results.next_if(|_| text.len() < BATCH_BYTES) {
                let line = serde_json::to_string(&result).expect("it is plain data") + "\n";
                if state.admit(&result, line.len(), text.len()) {
                    highest = highest.max(recorded_match_number(&result));
                    text += &line;
                    tags.push(tag);
                }
            }
            if !tags.is_empty() {
                match self.write(&mut state, &text, highest) {
                    Ok(()) => kept.append(&mut tags),
                    Err(error) => state.note_refusal(&error),
                }
            }
        }
        kept
    }

    /// Passes results to `store`, oldest first, until none is left or it refuses. `Unstorable`
    /// means that a result can never be stored: its file is set aside once the rest are stored.
    pub fn deliver(
        &self,
        mut store: impl FnMut(Vec<SpooledResult>) -> Result<(), Refusal>,
    ) -> anyhow::Result<()> {
        let _only = self.0.delivering.lock();
        while !self.is_empty() {
            let files = self.read_oldest()?;
            let is_sound = |verdict| match verdict {
                Err(Refusal::Unstorable) => Ok(false),
                other => other.map(|()| true),
            };
            let all = files.iter().flat_map(|(_, lines)| lines.iter().flatten().cloned());
            let are_stored = is_sound(store(all.collect()))?;
            for (batch, lines) in files {
                let mut is_whole = lines.iter().all(Option::is_some);
                for result in lines.into_iter().flatten().filter(|_| !are_stored) {
                    is_whole &= is_sound(store(vec![result]))?;
                }
                self.remove_or_set_aside(batch, is_whole)?;
            }
        }
        Ok(())
    }

    /// Reads the oldest files, up to one delivery. A line that cannot be parsed is `None`.
    fn read_oldest(&self) -> io::Result<Vec<(Batch, Vec<Option<SpooledResult>>)>> {
        let (mut files, mut size) = (Vec::new(), 0);
        let nth = |index| self.0.state.lock().waiting.get(index).copied();
        while let Some(batch) = nth(files.len()).filter(|_| size < BATCH_BYTES) {
            let text = ignore_not_found(std::fs::read(self.path(batch, WAITING)))?;
            let lines = text.split_inclusive(|&byte| byte == b'\n');
            files.push((batch, lines.map(|line| serde_json::from_slice(line).ok()).collect()));
            size += text.len();
        }
        Ok(files)
    }

    /// Deletes a file or sets it aside. This needs no sync, since delivering twice is harmless.
    fn remove_or_set_aside(&self, batch: Batch, is_stored: bool) -> io::Result<()> {
        let (path, aside) = (self.path(batch, WAITING), self.path(batch, REFUSED));
        if is_stored {
            ignore_not_found(std::fs::remove_file(path))?;
        } else {
            ignore_not_found(std::fs::rename(path, &aside))?;
            tracing::error!("{} holds a result that cannot be stored", aside.display());
        }
        let mut state = self.0.state.lock();
        state.waiting.pop_front();
        state.bytes -= if is_stored { batch.bytes } else { 0 };
        if state.waiting.is_empty() {
            state.bytes_by_reporter = FxHashMap::default();
        }
        Ok(())
    }

    fn write(&self, state: &mut State, text: &str, highest_match_number: u32) -> io::Result<()> {
        state.last_serial += 1;
        let bytes = blocks(text.len() as u64);
        let batch = Batch { serial: state.last_serial, highest_match_number, bytes };
        let directory = &self.0.directory;
        let mut draft = tempfile::NamedTempFile::with_suffix_in(format!(".{DRAFT}"), directory)?;
        draft.write_all(text.as_bytes())?;
        draft.as_file().sync_all()?;
        draft.persist(self.path(batch, WAITING))?;
        if state.waiting.is_empty() {
            tracing::warn!("results wait in {} until the database takes them", directory.display());
        }
        state.waiting.push_back(batch);
        state.bytes += bytes;
        File::open(directory)?.sync_all()
    }

    fn path(&self, batch: Batch, extension: &str) -> PathBuf {
        let Batch { serial, highest_match_number, .. } = batch;
        self.0.directory.join(format!("{serial:010}-{highest_match_number}.{extension}"))
    }
}

impl State {
    /// Whether a result fits the limits. `drafted` is the bytes before it in the same file.
    fn admit(&mut self, result: &SpooledResult, length: usize, drafted: usize) -> bool {
        if self.bytes + blocks((drafted + length) as u64) > BYTES_MAX {
            self.note_refusal(&"the spool is full");
            return false;
        }
        let SpooledResult::Report(submission) = result else { return true };
        let own = self.bytes_by_reporter.entry(submission.by).or_default();
        *own += blocks(length as u64);
        let fits = *own <= BYTES_PER_REPORTER_MAX;
        if !fits {
            self.note_refusal(&format_args!("account {} has had its share", submission.by));
        }
        fits
    }

    fn note_refusal(&mut self, cause: &dyn std::fmt::Display) {
        self.refusal_count += 1;
        if self.refusal_count.is_power_of_two() {
            tracing::error!("a result could not be kept ({} so far): {cause}", self.refusal_count);
        }
    }
}

/// The match number in a result's record, or 0. A report's key is not used: a client can invent it.
fn recorded_match_number(result: &SpooledResult) -> u32 {
    match result {
        SpooledResult::Match(record) => record.id.number(),
        SpooledResult::Report(submission) => {
            submission.record.as_ref().map_or(0, |own| own.id.number())
        }
    }
}

fn blocks(length: u64) -> u64 {
    length.next_multiple_of(BLOCK_BYTES)
}

/// Treats a missing file as success, since the operator may delete spool files.
fn ignore_not_found<T: Default>(outcome: io::Result<T>) -> io::Result<T> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(T::default()),
        other => other,
    }
}

fn scan_directory(directory: &Path) -> io::Result<State> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    let mut state = State::default();
    for entry in std::fs::read_dir(directory)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let Some((stem, extension)) = name.rsplit_once('.') else { continue };
        let numbers = stem.split_once('-').and_then(|(a, b)| a.parse().ok().zip(b.parse().ok()));
        if extension == DRAFT {
            std::fs::remove_file(entry.path())?;
        } else if let Some((serial, highest_match_number)) = numbers {
            let bytes = blocks(entry.metadata()?.len());
            let batch = Batch { serial, highest_match_number, bytes };
            state.waiting.extend((extension == WAITING).then_some(batch));
            (state.last_serial, state.bytes) = (state.last_serial.max(serial), state.bytes + bytes);
        }
    }
    state.waiting.make_contiguous().sort_unstable();
    Ok(state)
}

#[cfg(test)]
mod tests {
    use super::*;
    use muster_model::{MatchKey, MatchOutcome, Submission, Timestamp};

    fn report(by: u32) -> (u32, SpooledResult) {
        let submission = Submission {
            key: MatchKey::Number(7),
            record: None,
            by: UserId(by),
            claim: MatchOutcome::Draw.into(),
            has_room: false,
            now: Timestamp(0),
        };
        (by, SpooledResult::Report(Box::new(submission)))
    }

    #[test]
    fn neither_one_reporter_nor_all_can_pass_the_bounds() {
        let directory = tempfile::tempdir().unwrap();
        let spool = Spool::open(directory.path()).unwrap();
        let share = (BYTES_PER_REPORTER_MAX / BLOCK_BYTES) as usize;
        assert_eq!(spool.keep(std::iter::repeat_n(report(1), share + 5)).len(), share);
        assert_eq!(spool.keep([report(1), report(2)].into_iter()), [2]);
        spool.deliver(|_| Ok(())).unwrap();
        assert_eq!(spool.keep([report(1)].into_iter()), [1]);

        drop(spool);
        let filler = File::create(directory.path().join("spool/0000000099-0.refused")).unwrap();
        filler.set_len(BYTES_MAX - 2 * BLOCK_BYTES).unwrap();
        let spool = Spool::open(directory.path()).unwrap();
        assert_eq!(spool.keep([report(3)].into_iter()), [3]);
        assert!(spool.keep([report(4)].into_iter()).is_empty());
    }
}
