//! Gives the live view the store's recordings, and in a cluster those of the other nodes.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Instant;

use uuid::Uuid;

use super::copies::Copies;
use crate::cluster::Files;
use crate::protocols::liveview::{Entry, Library, Take};
use crate::store::recorder::{
    Batch, Feed, Importer, JournalCommand, Metadata, Recorder, file_path,
};
use crate::store::vtgr::Archive;
use muster_wire::vtgr::Rpc;

#[derive(Debug)]
pub struct DiskLibrary {
    feed: Feed,
    pub importer: Importer,
    directory: PathBuf,
    pub abroad: OnceLock<Files>,
    copies: Copies,
}

impl DiskLibrary {
    pub fn new(recorder: &Recorder, directory: PathBuf) -> Self {
        let (feed, importer) = (recorder.feed(), recorder.importer());
        Self { feed, importer, directory, abroad: OnceLock::new(), copies: Copies::default() }
    }

    /// For another node.
    pub fn read_own(&self, id: Uuid, offset: u64, count: usize) -> Option<Vec<u8>> {
        let (file, mut piece) = (File::open(file_path(&self.directory, id)).ok()?, vec![0; count]);
        let count = file.read_at(&mut piece, offset).ok()?;
        piece.truncate(count);
        Some(piece)
    }

    fn open<T>(&self, id: Uuid, open: fn(&Path) -> io::Result<T>) -> io::Result<T> {
        let path = file_path(&self.directory, id);
        let Some(files) = self.abroad.get().filter(|_| !path.exists()) else { return open(&path) };
        let read = |offset| files.read(id, offset);
        let copy = self.copies.get(id, &self.directory, Instant::now(), read)?;
        open(Path::new(&format!("/proc/self/fd/{}", copy.as_raw_fd())))
    }
}

impl Library for DiskLibrary {
    fn start(&self, take: Take) {
        let Take { id, match_id, started_millis, delay, is_private, is_match_public, hold, info } =
            take;
        let (ended_millis, delay_millis) = (started_millis, delay.as_millis() as i64);
        let label = Metadata {
            id,
            match_id,
            started_millis,
            ended_millis,
            delay_millis,
            is_private,
            is_match_public,
            info,
            ..Metadata::default()
        };
        self.feed.send(JournalCommand::Start(Box::new(label), hold));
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
