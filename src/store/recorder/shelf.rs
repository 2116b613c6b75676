//! Makes files from journals, deletes old ones, and keeps the catalogue in step. Each change
//! leaves a file until the catalogue has confirmed it, so a crash only makes it happen again.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use serde_json::{Value, json};
use tempfile::TempPath;
use uuid::Uuid;

use super::disk::{Disk, Extension};
use super::importer::ImportError;
use super::journal::{self, Contents, Label, Parts};
use crate::store::vtgr::write_file;
use muster_model::{CatalogueChange, Json, Recording};
use muster_wire::vtgr::decode;

pub struct Shelf {
    disk: Arc<Disk>,
    /// The size of each catalogued file, oldest first.
    files: BTreeMap<(SystemTime, Uuid), u64>,
    file_bytes: u64,
    /// Ages count from here in elapsed time, so a step of the wall clock deletes nothing.
    opened_at: (SystemTime, Instant),
    /// Closed journals that have no file yet.
    unfinished: HashSet<Uuid>,
    unconfirmed: HashMap<Uuid, CatalogueChange>,
    /// For the catalogue.
    pub changes: Vec<CatalogueChange>,
}

impl Shelf {
    /// `retry` then finishes whatever the last run has left.
    pub fn open(disk: Arc<Disk>) -> io::Result<Self> {
        let entries = fs::read_dir(&disk.settings.directory)?;
        let mut shelf = Self {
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
                    shelf.disk.grow(path.metadata()?.len());
                    shelf.unfinished.insert(id);
                }
                Some((id, Extension::Vtgr))
                    if !shelf.disk.path(id, Extension::Journal).exists() =>
                {
                    shelf.shelve(id, path.metadata()?.modified()?)?
                }
                Some((id, Extension::Gone)) => {
                    shelf.unconfirmed.insert(id, CatalogueChange::Remove(id));
                }
                Some((_, Extension::Part)) => fs::remove_file(path)?,
                _ => {}
            }
        }
        Ok(shelf)
    }

    pub fn finish(&mut self, id: Uuid) {
        match self.make_file(id) {
            Ok(recording) => {
                recording.into_iter().for_each(|one| self.ask(CatalogueChange::Add(one)))
            }
            Err(error) => {
                self.disk.complain(id, &error);
                // It may not exist.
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
                self.disk.remove_journal(id).and_then(|()| self.shelve(id, self.now()))
            }
            CatalogueChange::Remove(_) => fs::remove_file(self.disk.path(id, Extension::Gone)),
        };
        tidied.unwrap_or_else(|error| self.disk.complain(id, &error));
    }

    /// Keeps an imported file, unless there is one with that id. No other is deleted to make room.
    pub fn adopt(&mut self, id: Uuid, file: TempPath) -> Result<(), ImportError> {
        let path = self.disk.path(id, Extension::Vtgr);
        if self.unconfirmed.contains_key(&id) || self.disk.path(id, Extension::Journal).exists() {
            return Err(ImportError::InUse(id));
        } else if path.exists() {
            return Ok(());
        }
        let bytes = self.file_bytes + self.disk.journal_bytes() + file.metadata()?.len();
        if bytes > self.disk.settings.quota_bytes {
            return Err(ImportError::OverQuota);
        }
        file.persist(path).map_err(io::Error::from)?;
        self.shelve(id, self.now())?;
        Ok(File::open(&self.disk.settings.directory)?.sync_all()?)
    }

    /// Deletes the oldest files until the rest fit the quota and the retention.
    pub fn prune(&mut self, wall_clock: SystemTime) {
        let now = self.now().min(wall_clock);
        while let Some(oldest) = self.files.first_entry() {
            let (&(time, id), settings) = (oldest.key(), &self.disk.settings);
            let is_expired = now.duration_since(time).is_ok_and(|age| age > settings.retention);
            if !is_expired && self.file_bytes + self.disk.journal_bytes() <= settings.quota_bytes {
                return;
            }
            self.file_bytes -= oldest.remove();
            // An empty file usually fits on a full disk. If not, deleting still comes first.
            let marked = self.disk.create(id, Extension::Gone).map(drop);
            let deleted = fs::remove_file(self.disk.path(id, Extension::Vtgr));
            marked.and(deleted).unwrap_or_else(|error| self.disk.complain(id, &error));
            self.ask(CatalogueChange::Remove(id));
        }
    }

    fn ask(&mut self, change: CatalogueChange) {
        self.changes.push(change.clone());
        self.unconfirmed.insert(change.id(), change);
    }

    fn now(&self) -> SystemTime {
        self.opened_at.0 + self.opened_at.1.elapsed()
    }

    fn shelve(&mut self, id: Uuid, made_at: SystemTime) -> io::Result<()> {
        let metadata = self.disk.path(id, Extension::Vtgr).metadata()?;
        self.files.insert((made_at, id), metadata.len());
        self.file_bytes += metadata.len();
        Ok(())
    }

    /// A journal with no RPCs is deleted instead.
    fn make_file(&self, id: Uuid) -> io::Result<Option<Recording>> {
        let file = &File::open(self.disk.path(id, Extension::Journal))?;
        let Contents { label, chunks, unlabelled } = journal::scan(file)?;
        let Some(mut label) = label.filter(|_| !chunks.is_empty()) else {
            return self.disk.remove_journal(id).map(|()| None);
        };
        for part in &chunks[chunks.len() - unlabelled..] {
            let mut chunk = Vec::new();
            Parts { file, left: [part.clone()].into() }.read_to_end(&mut chunk)?;
            label.catch_up(&decode(&chunk).map_err(io::Error::other)?);
        }
        let (info, lengths) = (info(&label), chunks.iter().map(|part| part.end - part.start));
        let header =
            Json::from_iter([("id".to_owned(), json!(id)), ("info".to_owned(), info.clone())]);
        let lengths = Vec::from_iter(lengths);
        self.disk.check_room_to_finish(lengths.iter().sum())?;
        let part = self.disk.create(id, Extension::Part)?;
        write_file(part, &header, &lengths, Parts { file, left: chunks.into() })?.sync_all()?;
        fs::rename(self.disk.path(id, Extension::Part), self.disk.path(id, Extension::Vtgr))?;
        File::open(&self.disk.settings.directory)?.sync_all()?;
        Ok(Some(entry(label, info)))
    }
}

pub(super) fn info(label: &Label) -> Value {
    let mut info = Value::from(label.info.clone());
    info["recordingId"] = json!(label.id);
    info["startTime"] = label.started_millis.into();
    info["duration"] = (label.ended_millis - label.started_millis).max(0).into();
    info
}

pub(super) fn entry(label: Label, mut info: Value) -> Recording {
    let players = label.players.iter().map(|(id, name)| json!({ "name": name, "id": id }));
    info["metadata"] = json!({
        "id": label.id,
        "players": Vec::from_iter(players),
        "netInstantiates": label.spawn_count,
        "totalPackets": label.rpc_count,
        "version": "1",
        "errored": label.has_gaps || !label.is_ended,
    });
    let text = |key| info[key].as_str().unwrap_or_default().to_owned();
    Recording {
        id: label.id,
        match_id: label.match_id,
        started_millis: label.started_millis,
        visible_millis: label.ended_millis + label.delay_millis,
        is_private: label.is_private || label.match_id.is_some() && !label.is_match_public,
        lobby_name: text("lobbyName"),
        host_name: text("hostName"),
        player_names: label.players.into_iter().map(|(_, name)| name).collect(),
        info: info.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::store::recorder::Settings;

    #[test]
    fn a_jump_of_the_wall_clock_deletes_only_what_had_expired_without_it() {
        let (directory, day) = (tempfile::tempdir().unwrap(), Duration::from_hours(24));
        let disk = Arc::new(Disk::new(Settings {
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
        Shelf::open(disk.clone()).unwrap().prune(SystemTime::now() + 100 * day);
        assert_eq!(ids.map(|id| disk.path(id, Extension::Vtgr).exists()), [true, true, false]);
    }
}
