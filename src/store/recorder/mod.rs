//! Recordings on disk. One thread writes journals and another makes files of them, so that a
//! long file delays no journal.

mod conversion;
mod disk;
mod importer;
pub mod journal;
mod scribe;
mod shelf;

use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, unbounded};
use tempfile::TempPath;
use uuid::Uuid;

use self::disk::Disk;
pub use self::disk::{Extension, Settings};
pub use self::importer::{ImportError, Importer};
pub use self::journal::Label;
use self::scribe::Scribe;
pub use self::scribe::{Batch, Order};
use self::shelf::Shelf;
use muster_engine::{Waker, give_way_to_shards, spawn_essential};
use muster_model::CatalogueChange;

const FLUSH_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_INTERVAL: Duration = Duration::from_mins(1);
/// What may wait for the disk.
const WAITING_BYTES_MAX: usize = 64 << 20;
const START_BYTES: usize = 16 << 10;

enum Chore {
    Finish(Uuid),
    Confirm(CatalogueChange),
    /// With the imported file, and where the outcome goes.
    Adopt(Uuid, TempPath, Sender<Result<(), ImportError>>),
    End,
}

/// The shards' end. It never blocks.
#[derive(Clone, Debug)]
pub struct Feed {
    /// `None` ends the thread.
    orders: Sender<Option<Order>>,
    waiting_bytes: Arc<AtomicUsize>,
}

/// The home's end. Dropping it finishes any file under way, which the next start then catalogues.
pub struct Recorder {
    disk: Arc<Disk>,
    feed: Feed,
    chores: Sender<Chore>,
    changes: Receiver<CatalogueChange>,
    threads: Vec<JoinHandle<()>>,
}

pub fn file_path(directory: &Path, id: Uuid) -> PathBuf {
    Extension::Vtgr.path_in(directory, id)
}

fn weight(order: &Order) -> usize {
    match order {
        Order::Start(..) => START_BYTES,
        Order::Append(_, batch) => batch.bytes,
        Order::Stop { .. } => 0,
    }
}

impl Feed {
    /// Returns false if the disk is too far behind. A stop is never refused.
    pub fn send(&self, order: Order) -> bool {
        let bytes = weight(&order);
        if bytes > 0 && self.waiting_bytes.load(Relaxed) > WAITING_BYTES_MAX {
            return false;
        }
        self.waiting_bytes.fetch_add(bytes, Relaxed);
        self.orders.send(Some(order)).is_ok()
    }
}

impl Recorder {
    pub fn start(settings: Settings, home: Waker) -> io::Result<Self> {
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&settings.directory)?;
        let disk = Arc::new(Disk::new(settings));
        let (shelf, scribe) = (Shelf::open(disk.clone())?, Scribe::new(disk.clone()));
        let ((orders, waiting), (chores, due), (changed, changes)) =
            (unbounded(), unbounded(), unbounded());
        let feed = Feed { orders, waiting_bytes: Arc::default() };
        let (waiting_bytes, closed) = (feed.waiting_bytes.clone(), chores.clone());
        let threads = vec![
            spawn_essential("scribe".to_owned(), move || {
                run_scribe(scribe, &waiting, &waiting_bytes, &closed)
            })?,
            spawn_essential("shelf".to_owned(), move || run_shelf(shelf, &due, &changed, &home))?,
        ];
        Ok(Self { disk, feed, chores, changes, threads })
    }

    /// Every recording is finished and catalogued.
    pub fn is_idle(&self) -> bool {
        self.feed.orders.is_empty() && self.disk.journal_bytes() == 0
    }

    pub fn feed(&self) -> Feed {
        self.feed.clone()
    }

    pub fn importer(&self) -> Importer {
        Importer::new(self.disk.clone(), self.chores.clone())
    }

    pub fn next_change(&self) -> Option<CatalogueChange> {
        self.changes.try_recv().ok()
    }

    pub fn confirm(&self, change: CatalogueChange) {
        // The thread ends only when this is dropped.
        let _ = self.chores.send(Chore::Confirm(change));
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        let _ = self.feed.orders.send(None);
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}

fn run_scribe(
    mut scribe: Scribe,
    orders: &Receiver<Option<Order>>,
    waiting_bytes: &AtomicUsize,
    chores: &Sender<Chore>,
) {
    give_way_to_shards();
    // The other thread runs until it is told to end.
    let finish = |id| _ = chores.send(Chore::Finish(id));
    let mut flush_at = Instant::now() + FLUSH_INTERVAL;
    loop {
        match orders.recv_deadline(flush_at) {
            Ok(Some(order)) => {
                waiting_bytes.fetch_sub(weight(&order), Relaxed);
                scribe.obey(order).into_iter().for_each(finish);
            }
            Err(RecvTimeoutError::Timeout) => {}
            Ok(None) | Err(RecvTimeoutError::Disconnected) => break,
        }
        if Instant::now() >= flush_at {
            scribe.flush().into_iter().for_each(finish);
            flush_at = Instant::now() + FLUSH_INTERVAL;
        }
    }
    scribe.close_all().into_iter().for_each(finish);
    let _ = chores.send(Chore::End);
}

fn run_shelf(
    mut shelf: Shelf,
    chores: &Receiver<Chore>,
    changes: &Sender<CatalogueChange>,
    home: &Waker,
) {
    give_way_to_shards();
    let mut retry_at = Instant::now();
    loop {
        if Instant::now() >= retry_at {
            shelf.retry();
            retry_at = Instant::now() + RETRY_INTERVAL;
        }
        shelf.prune(SystemTime::now());
        if !shelf.changes.is_empty() {
            // The receiver outlives this thread.
            shelf.changes.drain(..).for_each(|change| _ = changes.send(change));
            home.wake();
        }
        match chores.recv_timeout(FLUSH_INTERVAL) {
            Ok(Chore::Finish(id)) => shelf.finish(id),
            Ok(Chore::Confirm(change)) => shelf.confirm(&change),
            Ok(Chore::Adopt(id, file, outcome)) => _ = outcome.send(shelf.adopt(id, file)),
            Err(RecvTimeoutError::Timeout) => {}
            Ok(Chore::End) | Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}
