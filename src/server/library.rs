//! Gives the live view the store's recordings, and in a cluster those of the other nodes.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use uuid::Uuid;

use crate::cluster::Files;
use crate::protocols::liveview::{Entry, Library, Take};
use crate::store::recorder::{Batch, Feed, Label, Order, file_path};
use crate::store::vtgr::Archive;
use crate::wire::vtgr::Rpc;

/// A viewer opens a recording several times running.
const COPIES_MAX: usize = 8;
/// Asking for a file whose node is down holds up the shard's one reader for seconds.
const MISSING_FOR: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub struct DiskLibrary {
    feed: Feed,
    directory: PathBuf,
    pub abroad: OnceLock<Files>,
    /// Of other nodes' recordings, oldest first. They have no name, and so end with the process.
    copies: Mutex<VecDeque<(Uuid, Arc<File>)>>,
    /// Those that no node had, and when. Each took seconds to learn, so they are few.
    missing: Mutex<Vec<(Uuid, Instant)>>,
}

impl DiskLibrary {
    pub fn new(feed: Feed, directory: PathBuf) -> Self {
        Self {
            feed,
            directory,
            abroad: OnceLock::new(),
            copies: Mutex::default(),
            missing: Mutex::default(),
        }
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
        let known = self.copies.lock().iter().find(|copy| copy.0 == id).map(|copy| copy.1.clone());
        let copy = known.map_or_else(|| self.fetch_unless_missing(files, id), Ok)?;
        open(Path::new(&format!("/proc/self/fd/{}", copy.as_raw_fd())))
    }

    fn fetch_unless_missing(&self, files: &Files, id: Uuid) -> io::Result<Arc<File>> {
        let mut missing = self.missing.lock();
        missing.retain(|(_, since)| since.elapsed() < MISSING_FOR);
        if missing.iter().any(|one| one.0 == id) {
            return Err(ErrorKind::NotFound.into());
        }
        drop(missing);
        self.fetch(files, id).inspect_err(|error| {
            if error.kind() == ErrorKind::NotFound {
                self.missing.lock().push((id, Instant::now()));
            }
        })
    }

    fn fetch(&self, files: &Files, id: Uuid) -> io::Result<Arc<File>> {
        let (mut copy, mut offset) = (Arc::new(tempfile::tempfile_in(&self.directory)?), 0);
        // One that has begun to come is not missing.
        let read = |offset| {
            files
                .read(id, offset)
                .map_err(|error| if offset == 0 { error } else { io::Error::other(error) })
        };
        while let piece @ [_, ..] = &read(offset)?[..] {
            copy.write_all(piece)?;
            offset += piece.len() as u64;
        }
        let mut copies = self.copies.lock();
        if copies.len() == COPIES_MAX {
            copies.pop_front();
        }
        copies.push_back((id, copy.clone()));
        Ok(copy)
    }
}

impl Library for DiskLibrary {
    fn start(&self, take: Take) {
        let Take { id, match_id, started_millis, delay, is_private, hold, info } = take;
        let (ended_millis, delay_millis) = (started_millis, delay.as_millis() as i64);
        let label = Label {
            id,
            match_id,
            started_millis,
            ended_millis,
            delay_millis,
            is_private,
            info,
            ..Label::default()
        };
        self.feed.send(Order::Start(Box::new(label), hold));
    }

    fn append(&self, id: Uuid, rpcs: Vec<Rpc>, bytes: usize) -> bool {
        self.feed.send(Order::Append(id, Batch { rpcs, bytes }))
    }

    fn stop(&self, id: Uuid, at_millis: i64, has_gaps: bool) {
        self.feed.send(Order::Stop { id, at_millis, has_gaps });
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
