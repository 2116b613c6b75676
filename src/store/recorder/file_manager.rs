//! Makes finished files from journals, deletes old ones, and tells the catalogue. Each change keeps
//! a journal or marker on disk until the catalogue confirms it, so after a crash it is repeated.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use serde_json::json;
use tempfile::TempPath;
use uuid::Uuid;

use super::conversion::ImportError;
use super::disk::{Disk, Extension};
use super::journal::{self, Parts};
use super::metadata::{catalogue_entry, info};
use crate::store::vtgr::write_file;
use muster_model::{CatalogueChange, Json, Recording};

pub struct FileManager {
    disk: Arc<Disk>,
    /// The size of each catalogued file, oldest first.
    files: BTreeMap<(SystemTime, Uuid), u64>,
    file_bytes: u64,
    /// Ages are measured from here on the monotonic clock, so a jump of the wall clock deletes
    /// nothing.
    opened_at: (SystemTime, Instant),
    /// Closed journals that have no file yet.
    unfinished: HashSet<Uuid>,
    unconfirmed: HashMap<Uuid, CatalogueChange>,
    /// The changes that the caller must send to the catalogue.
    pub changes: Vec<CatalogueChange>,
}

impl FileManager {
    /// Scans the directory. Call `retry` next, to finish what the last run has left.
    pub fn open(disk: Arc<Disk>) -> io::Result<Self> {
        let entries = fs::read_dir(&disk.config.directory)?;
        let mut manager = Self {
            disk,
            files: BTreeMap::new(),
            file_bytes: 0,
            opened_at: (SystemTime::now(), Instant::now()),
            unfinished: HashSet::new(),
            unconfirmed: HashMap::new(),
            changes: Vec::new(),
        };
        for entry in entries {
            let path = entry?.path();
            match Extension::parse(&path) {
                Some((id, Extension::Journal)) => {
                    manager.disk.grow(path.metadata()?.len());
                    manager.unfinished.insert(id);
                }
                Some((id, Extension::Vtgr))
                    if !manager.disk.path(id, Extension::Journal).exists() =>
                {
                    manager.track(id, path.metadata()?.modified()?)?
                }
                Some((id, Extension::Gone)) => {
                    manager.unconfirmed.insert(id, CatalogueChange::Remove(id));
                }
                Some((_, Extension::Part)) => fs::remove_file(path)?,
                _ => {}
            }
        }
        Ok(manager)
    }

    /// For a journal that is still being written.
    pub fn leave_open(&mut self, id: Uuid) {
        self.unfinished.remove(&id);
    }

    pub fn finish(&mut self, id: Uuid) {
        match self.make_file(id) {
            Ok(recording) => {
                recording.into_iter().for_each(|one| self.request(CatalogueChange::Add(one)))
            }
            Err(error) => {
                self.disk.log_failure(id, &error);
                // The partial file may not exist.
                let _ = fs::remove_file(self.disk.path(id, Extension::Part));
                self.unfinished
                    .extend(self.disk.path(id, Extension::Journal).exists().then_some(id));
            }
        }
    }

    pub fn retry(&mut self) {
        self.changes.extend(self.unconfirmed.values().cloned());
        std::mem::take(&mut self.unfinished).into_iter().for_each(|id| self.finish(id));
    }

    pub fn confirm(&mut self, change: &CatalogueChange) {
        let (id, kind) = (change.id(), std::mem::discriminant(change));
        if self.unconfirmed.get(&id).map(std::mem::discriminant) != Some(kind) {
            return;
        }
        self.unconfirmed.remove(&id);
        let tidied = match change {
            CatalogueChange::Add(_) => {
                self.disk.remove_journal(id).and_then(|()| self.track(id, self.now()))
            }
            CatalogueChange::Remove(_) => fs::remove_file(self.disk.path(id, Extension::Gone)),
        };
        tidied.unwrap_or_else(|error| self.disk.log_failure(id, &error));
    }

    /// Keeps an imported file, unless one with that id exists. It deletes nothing to make room.
    pub fn add_imported(&mut self, id: Uuid, file: TempPath) -> Result<(), ImportError> {
        let path = self.disk.path(id, Extension::Vtgr);
        if self.unconfirmed.contains_key(&id) || self.disk.path(id, Extension::Journal).exists() {
            return Err(ImportError::InUse(id));
        } else if path.exists() {
            return Ok(());
        }
        let bytes = self.file_bytes + self.disk.journal_bytes() + file.metadata()?.len();
        if bytes > self.disk.config.quota_bytes {
            return Err(ImportError::OverQuota);
        }
        file.persist(path).map_err(io::Error::from)?;
        self.track(id, self.now())?;
        Ok(File::open(&self.disk.config.directory)?.sync_all()?)
    }

    /// Deletes the oldest files until the rest fit the quota and the retention.
    pub fn prune(&mut self, wall_clock: SystemTime) {
        let now = self.now().min(wall_clock);
        while let Some(oldest) = self.files.first_entry() {
            let (&(time, id), config) = (oldest.key(), &self.disk.config);
            let is_expired = now.duration_since(time).is_ok_and(|age| age > config.retention);
            if !is_expired && self.file_bytes + self.disk.journal_bytes() <= config.quota_bytes {
                return;
            }
            self.file_bytes -= oldest.remove();
            // The empty marker usually fits on a full disk. If it does not, the file is still deleted.
            let marked = self.disk.create(id, Extension::Gone).map(drop);
            let deleted = fs::remove_file(self.disk.path(id, Extension::Vtgr));
            marked.and(deleted).unwrap_or_else(|error| self.disk.log_failure(id, &error));
            self.request(CatalogueChange::Remove(id));
        }
    }

    fn request(&mut self, change: CatalogueChange) {
        self.changes.push(change.clone());
        self.unconfirmed.insert(change.id(), change);
    }

    fn now(&self) -> SystemTime {
        self.opened_at.0 + self.opened_at.1.elapsed()
    }

    fn track(&mut self, id: Uuid, made_at: SystemTime) -> io::Result<()> {
        let metadata = self.disk.path(id, Extension::Vtgr).metadata()?;
        self.files.insert((made_at, id), metadata.len());
        self.file_bytes += metadata.len();
        Ok(())
    }

    /// Makes the finished file from a journal. A journal with no RPCs is just deleted.
    fn make_file(&self, id: Uuid) -> io::Result<Option<Recording>> {
        let file = &File::open(self.disk.path(id, Extension::Journal))?;
        let mut contents = journal::scan(file)?;
        let (metadata, chunks) = (contents.take_metadata(file)?, contents.chunks);
        let Some(metadata) = metadata.filter(|_| !chunks.is_empty()) else {
            return self.disk.remove_journal(id).map(|()| None);
        };
        let (info, lengths) = (info(&metadata), chunks.iter().map(|part| part.end - part.start));
        let header =
            Json::from_iter([("id".to_owned(), json!(id)), ("info".to_owned(), info.clone())]);
        let lengths = Vec::from_iter(lengths);
        self.disk.check_room_to_finish(lengths.iter().sum())?;
        let part = self.disk.create(id, Extension::Part)?;
        write_file(part, &header, &lengths, Parts { file, left: chunks.into() })?.sync_all()?;
        fs::rename(self.disk.path(id, Extension::Part), self.disk.path(id, Extension::Vtgr))?;
        File::open(&self.disk.config.directory)?.sync_all()?;
        Ok(Some(catalogue_entry(metadata, info)))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::store::recorder::RecorderConfig;

    #[test]
    fn a_jump_of_the_wall_clock_deletes_only_what_had_expired_without_it() {
        let (directory, day) = (tempfile::tempdir().unwrap(), Duration::from_hours(24));
        let disk = Arc::new(Disk::new(RecorderConfig {
            directory: directory.path().to_owned(),
            quota_bytes: u64::MAX,
            reserve_bytes: 0,
            retention: 30 * day,
        }));
        let ids = [1_u32, 29, 31].map(|age| {
            let id = Uuid::from_u128(age.into());
            let file = disk.create(id, Extension::Vtgr).unwrap();
            file.set_modified(SystemTime::now() - age * day).map(|()| id).unwrap()
        });
        FileManager::open(disk.clone()).unwrap().prune(SystemTime::now() + 100 * day);
        assert_eq!(ids.map(|id| disk.path(id, Extension::Vtgr).exists()), [true, true, false]);
    }
}
