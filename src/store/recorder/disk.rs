//! The directory of recordings, and how much of it is in use.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use uuid::Uuid;

#[derive(Clone, Debug)]
pub struct RecorderConfig {
    pub directory: PathBuf,
    pub quota_bytes: u64,
    /// The space that recordings leave free on their file system, for the database.
    pub reserve_bytes: u64,
    pub retention: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extension {
    Journal,
    /// A recording that is still being made from its journal.
    Part,
    Vtgr,
    /// An empty marker for a deleted recording that the catalogue may still list.
    Gone,
}

impl Extension {
    const ALL: [Self; 4] = [Self::Journal, Self::Part, Self::Vtgr, Self::Gone];

    fn text(self) -> &'static str {
        ["journal", "part", "vtgr", "gone"][self as usize]
    }

    /// The inverse of `path_in`.
    pub fn parse(path: &Path) -> Option<(Uuid, Self)> {
        let (stem, extension) = path.file_name()?.to_str()?.split_once('.')?;
        let id = stem.parse().ok().filter(|id: &Uuid| id.to_string() == stem)?;
        Some((id, Self::ALL.into_iter().find(|known| known.text() == extension)?))
    }

    pub fn path_in(self, directory: &Path, id: Uuid) -> PathBuf {
        directory.join(format!("{id}.{}", self.text()))
    }
}

#[derive(Debug)]
pub struct Disk {
    pub config: RecorderConfig,
    journal_bytes: AtomicU64,
    failure_count: AtomicU64,
}

impl Disk {
    pub fn new(config: RecorderConfig) -> Self {
        Self { config, journal_bytes: AtomicU64::new(0), failure_count: AtomicU64::new(0) }
    }

    pub fn path(&self, id: Uuid, extension: Extension) -> PathBuf {
        extension.path_in(&self.config.directory, id)
    }

    pub fn create(&self, id: Uuid, extension: Extension) -> io::Result<File> {
        let mut options = OpenOptions::new();
        options.read(true).write(true).create(true).truncate(true).mode(0o600);
        options.open(self.path(id, extension))
    }

    pub fn journal_bytes(&self) -> u64 {
        self.journal_bytes.load(Relaxed)
    }

    pub fn grow(&self, bytes: u64) {
        self.journal_bytes.fetch_add(bytes, Relaxed);
    }

    pub fn remove_journal(&self, id: Uuid) -> io::Result<()> {
        let path = self.path(id, Extension::Journal);
        let bytes = path.metadata()?.len();
        std::fs::remove_file(path)?;
        // The file may end in a partly written record, which was never counted.
        self.journal_bytes.update(Relaxed, Relaxed, |used| used.saturating_sub(bytes));
        Ok(())
    }

    /// Only journals count against the quota here, because finished recordings are deleted to make
    /// room for them.
    pub fn check_room(&self) -> io::Result<()> {
        if self.journal_bytes() >= self.config.quota_bytes {
            return Err(io::Error::other("those under way fill recordings.quota_megabytes"));
        }
        self.check_free(self.config.reserve_bytes)
    }

    /// Finishing a recording frees its larger journal, so it may use half of the reserve.
    pub fn check_room_to_finish(&self, bytes: u64) -> io::Result<()> {
        self.check_free(self.config.reserve_bytes / 2 + bytes)
    }

    pub fn check_room_to_import(&self, bytes: u64) -> io::Result<()> {
        self.check_free(self.config.reserve_bytes + bytes)
    }

    fn check_free(&self, bytes: u64) -> io::Result<()> {
        let space = rustix::fs::statvfs(&self.config.directory)?;
        if space.f_bavail.saturating_mul(space.f_frsize) < bytes {
            return Err(io::Error::other("too little is free (see recordings.reserve_megabytes)"));
        }
        Ok(())
    }

    /// Logs at ever longer intervals, so that a full disk cannot flood the log.
    pub fn log_failure(&self, id: Uuid, error: &io::Error) {
        let count = self.failure_count.fetch_add(1, Relaxed) + 1;
        if count.is_power_of_two() {
            tracing::error!("cannot write the recording {id} ({count} failures so far): {error}");
        }
    }
}
