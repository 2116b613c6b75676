//! Writes recordings to disk. One thread writes journals and another makes finished files from
//! them, so that making a long file delays no journal.

mod conversion;
mod disk;
mod file_manager;
mod importer;
pub mod journal;
mod journal_writer;
mod metadata;

use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded, unbounded};
use parking_lot::Mutex;
use tempfile::TempPath;
use uuid::Uuid;

pub use self::conversion::ImportError;
use self::disk::Disk;
pub use self::disk::{Extension, RecorderConfig};
use self::file_manager::FileManager;
pub use self::importer::Importer;
use self::journal_writer::JournalWriter;
pub use self::journal_writer::{Batch, JournalCommand};
pub use self::metadata::Metadata;
use muster_engine::{Waker, give_way_to_shards, spawn_essential};
use muster_model::CatalogueChange;

const FLUSH_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_INTERVAL: Duration = Duration::from_mins(1);
/// The limit on the data that is queued for the disk.
const WAITING_BYTES_MAX: usize = 64 << 20;
const START_BYTES: usize = 16 << 10;

enum FileTask {
    Finish(Uuid),
    Confirm(CatalogueChange),
    /// Adds an imported file, and sends back the outcome.
    AddImported(Uuid, TempPath, Sender<Result<(), ImportError>>),
    End,
}

/// The handle through which shards send data to be recorded. It never blocks.
#[derive(Clone, Debug)]
pub struct Feed {
    /// `None` ends the thread.
    commands: Sender<Option<JournalCommand>>,
    waiting_bytes: Arc<AtomicUsize>,
}

/// The home's handle on the recorder. Dropping it finishes the recordings in progress, which the
/// next start then catalogues.
pub struct Recorder {
    disk: Arc<Disk>,
    feed: Feed,
    tasks: Sender<FileTask>,
    changes: Receiver<CatalogueChange>,
    threads: Arc<Mutex<Vec<JoinHandle<()>>>>,
}

/// A recorder's threads, before they are started.
pub struct RecorderThreads {
    disk: Arc<Disk>,
    waiting: Receiver<Option<JournalCommand>>,
    waiting_bytes: Arc<AtomicUsize>,
    tasks: (Sender<FileTask>, Receiver<FileTask>),
    changed: Sender<CatalogueChange>,
    home: Waker,
    handles: Arc<Mutex<Vec<JoinHandle<()>>>>,
}

pub fn file_path(directory: &Path, id: Uuid) -> PathBuf {
    Extension::Vtgr.path_in(directory, id)
}

fn queued_bytes(command: &JournalCommand) -> usize {
    match command {
        JournalCommand::Start(..) => START_BYTES,
        JournalCommand::Append(_, batch) => batch.bytes,
        JournalCommand::Resume(..) | JournalCommand::Flush(_) | JournalCommand::Stop { .. } => 0,
    }
}

impl Feed {
    /// Returns false if the disk is too far behind. A `Stop` is never refused.
    pub fn send(&self, command: JournalCommand) -> bool {
        let bytes = queued_bytes(&command);
        if bytes > 0 && self.waiting_bytes.load(Relaxed) > WAITING_BYTES_MAX {
            return false;
        }
        self.waiting_bytes.fetch_add(bytes, Relaxed);
        self.commands.send(Some(command)).is_ok()
    }

    /// Returns whether all that was sent is in the journals in time. They stay open.
    pub fn flush(&self, timeout: Duration) -> bool {
        let (done, flushed) = bounded(0);
        self.send(JournalCommand::Flush(done));
        flushed.recv_timeout(timeout) == Err(RecvTimeoutError::Disconnected)
    }
}

impl Recorder {
    pub fn start(config: RecorderConfig, home: Waker) -> io::Result<Self> {
        let (recorder, threads) = Self::new(config, home);
        threads.start().map(|()| recorder)
    }

    /// It only queues what it is sent, until its threads are started.
    pub fn new(config: RecorderConfig, home: Waker) -> (Self, RecorderThreads) {
        let ((commands, waiting), (tasks, due), (changed, changes)) =
            (unbounded(), unbounded(), unbounded());
        let feed = Feed { commands, waiting_bytes: Arc::default() };
        let disk = Arc::new(Disk::new(config));
        let own = Self { disk, feed, tasks, changes, threads: Arc::default() };
        let threads = RecorderThreads {
            disk: own.disk.clone(),
            waiting,
            waiting_bytes: own.feed.waiting_bytes.clone(),
            tasks: (own.tasks.clone(), due),
            changed,
            home,
            handles: own.threads.clone(),
        };
        (own, threads)
    }

    /// Whether every recording is finished and catalogued.
    pub fn is_idle(&self) -> bool {
        self.feed.commands.is_empty() && self.disk.journal_bytes() == 0
    }

    pub fn feed(&self) -> Feed {
        self.feed.clone()
    }

    pub fn importer(&self) -> Importer {
        Importer::new(self.disk.clone(), self.tasks.clone())
    }

    pub fn next_change(&self) -> Option<CatalogueChange> {
        self.changes.try_recv().ok()
    }

    pub fn confirm(&self, change: CatalogueChange) {
        // The send cannot fail, since the thread runs until the recorder is dropped.
        let _ = self.tasks.send(FileTask::Confirm(change));
    }
}

impl RecorderThreads {
    /// No other process may be using the directory.
    pub fn start(self) -> io::Result<()> {
        let Self { disk, waiting, waiting_bytes, tasks: (closed, due), changed, home, handles } =
            self;
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&disk.config.directory)?;
        let (mut manager, writer) = (FileManager::open(disk.clone())?, JournalWriter::new(disk));
        let queued = Vec::from_iter(waiting.try_iter());
        for command in queued.iter().flatten() {
            if let JournalCommand::Resume(id, _) = command {
                manager.leave_open(*id);
            }
        }
        handles.lock().extend([
            spawn_essential("journal-writer".to_owned(), move || {
                run_journal_writer(writer, queued, &waiting, &waiting_bytes, &closed)
            })?,
            spawn_essential("recording-files".to_owned(), move || {
                run_file_manager(manager, &due, &changed, &home)
            })?,
        ]);
        Ok(())
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        let _ = self.feed.commands.send(None);
        self.threads.lock().drain(..).for_each(|thread| _ = thread.join());
    }
}

fn run_journal_writer(
    mut writer: JournalWriter,
    queued: Vec<Option<JournalCommand>>,
    commands: &Receiver<Option<JournalCommand>>,
    waiting_bytes: &AtomicUsize,
    tasks: &Sender<FileTask>,
) {
    give_way_to_shards();
    // The send cannot fail, since the other thread runs until it gets `End`.
    let finish = |id| _ = tasks.send(FileTask::Finish(id));
    let mut flush_at = Instant::now() + FLUSH_INTERVAL;
    let mut queued = queued.into_iter();
    loop {
        match queued.next().map_or_else(|| commands.recv_deadline(flush_at), Ok) {
            Ok(Some(command)) => {
                waiting_bytes.fetch_sub(queued_bytes(&command), Relaxed);
                writer.apply(command).into_iter().for_each(finish);
            }
            Err(RecvTimeoutError::Timeout) => {}
            Ok(None) | Err(RecvTimeoutError::Disconnected) => break,
        }
        if Instant::now() >= flush_at {
            writer.flush().into_iter().for_each(finish);
            flush_at = Instant::now() + FLUSH_INTERVAL;
        }
    }
    writer.close_all().into_iter().for_each(finish);
    let _ = tasks.send(FileTask::End);
}

fn run_file_manager(
    mut manager: FileManager,
    tasks: &Receiver<FileTask>,
    changes: &Sender<CatalogueChange>,
    home: &Waker,
) {
    give_way_to_shards();
    let mut retry_at = Instant::now();
    loop {
        if Instant::now() >= retry_at {
            manager.retry();
            retry_at = Instant::now() + RETRY_INTERVAL;
        }
        manager.prune(SystemTime::now());
        if !manager.changes.is_empty() {
            // The receiver outlives this thread.
            manager.changes.drain(..).for_each(|change| _ = changes.send(change));
            home.wake();
        }
        match tasks.recv_timeout(FLUSH_INTERVAL) {
            Ok(FileTask::Finish(id)) => manager.finish(id),
            Ok(FileTask::Confirm(change)) => manager.confirm(&change),
            Ok(FileTask::AddImported(id, file, outcome)) => {
                _ = outcome.send(manager.add_imported(id, file))
            }
            Err(RecvTimeoutError::Timeout) => {}
            Ok(FileTask::End) | Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}
