//! The `RecordingStore` on disk, which also fetches recordings from other nodes.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use uuid::Uuid;

use crate::protocols::recordings::{Entry, NewRecording, RecordingStore};
use crate::server::cluster::nats::RemoteRecordings;
use crate::server::cluster::recording_cache::RecordingCache;
use crate::store::recorder::{
    Batch, Feed, Importer, JournalCommand, Metadata, Recorder, file_path,
};
use crate::store::vtgr::Archive;
use muster_wire::vtgr::Rpc;

#[derive(Debug)]
pub struct DiskRecordings {
    pub feed: Feed,
    pub importer: Importer,
    directory: PathBuf,
    pub remote: OnceLock<RemoteRecordings>,
    cache: RecordingCache,
}

impl DiskRecordings {
    pub fn new(recorder: &Recorder, directory: PathBuf) -> Self {
        let (feed, importer) = (recorder.feed(), recorder.importer());
        let cache = RecordingCache::default();
        Self { feed, importer, directory, remote: OnceLock::new(), cache }
    }

    /// Reads a piece of a local recording, for another node that has asked.
    pub fn read_local(&self, id: Uuid, offset: u64, count: usize) -> Option<Vec<u8>> {
        let (file, mut piece) = (File::open(file_path(&self.directory, id)).ok()?, vec![0; count]);
        let count = file.read_at(&mut piece, offset).ok()?;
        piece.truncate(count);
        Some(piece)
    }

    fn open<T>(&self, id: Uuid, open: fn(&Path) -> io::Result<T>) -> io::Result<T> {
        let path = file_path(&self.directory, id);
        let Some(files) = self.remote.get().filter(|_| !path.exists()) else { return open(&path) };
        let read = |offset| files.read(id, offset);
        let copy = self.cache.get(id, &self.directory, Instant::now(), read)?;
        open(Path::new(&format!("/proc/self/fd/{}", copy.as_raw_fd())))
    }
}

impl RecordingStore for DiskRecordings {
    fn start(&self, recording: NewRecording) {
        let label = Metadata {
            id: recording.id,
            match_id: recording.match_id,
            started_millis: recording.started_millis,
            ended_millis: recording.started_millis,
            delay_millis: recording.delay.as_millis() as i64,
            is_private: recording.is_private,
            is_match_public: recording.is_match_public,
            info: recording.info,
            ..Metadata::default()
        };
        self.feed.send(JournalCommand::Start(Box::new(label), recording.alive));
    }

    fn resume(&self, id: Uuid, alive: Arc<()>) {
        self.feed.send(JournalCommand::Resume(id, alive));
    }

    fn append(&self, id: Uuid, rpcs: Vec<Rpc>, bytes: usize) -> bool {
        self.feed.send(JournalCommand::Append(id, Batch { rpcs, bytes }))
    }

    fn stop(&self, id: Uuid, at_millis: i64, has_gaps: bool) {
        self.feed.send(JournalCommand::Stop { id, at_millis, has_gaps });
    }

    fn open_file(&self, id: Uuid) -> io::Result<File> {
        self.open(id, |path| File::open(path))
    }

    fn open_entry(&self, id: Uuid, name: &str) -> io::Result<Entry> {
        let archive = self.open(id, Archive::open)?;
        let (header, chunk_lengths) = (archive.header().clone(), archive.chunk_lengths());
        let (size, reader) = archive.into_entry(name)?.ok_or(ErrorKind::NotFound)?;
        Ok(Entry { header, chunk_lengths, size, reader })
    }
}
