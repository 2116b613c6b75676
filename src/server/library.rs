//! Gives the live view the store's recordings.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use uuid::Uuid;

use crate::protocols::liveview::{Entry, Library, Take};
use crate::store::recorder::{Batch, Feed, Label, Order, file_path};
use crate::store::vtgr::Archive;
use crate::wire::vtgr::Rpc;

#[derive(Debug)]
pub struct DiskLibrary {
    pub feed: Feed,
    pub directory: PathBuf,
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
        File::open(file_path(&self.directory, id))
    }

    fn open_entry(&self, id: Uuid, name: &str) -> io::Result<Entry> {
        let archive = Archive::open(&file_path(&self.directory, id))?;
        let (header, chunk_lengths) = (archive.header().clone(), archive.chunk_lengths());
        let (size, reader) = archive.into_entry(name)?.ok_or(ErrorKind::NotFound)?;
        Ok(Entry { header, chunk_lengths, size, reader })
    }
}
