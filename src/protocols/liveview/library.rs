//! What the live view needs of the recordings on disk.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use muster_model::{FoundRecording, Json, MatchId};
use muster_wire::vtgr::{Rpc, sanitise_ids_in_info};

/// A recording, as it starts.
#[derive(Debug)]
pub struct Take {
    pub id: Uuid,
    pub match_id: Option<MatchId>,
    pub started_millis: i64,
    pub delay: Duration,
    pub is_private: bool,
    /// Its match's queue opens it to anyone.
    pub is_match_public: bool,
    /// The library drops it when the recording ends, which a full disk can bring about.
    pub hold: Arc<()>,
    /// The keys of the header's `info` that the lobby decides.
    pub info: Json,
}

/// One entry of a recording's zip.
pub struct Entry {
    pub header: Json,
    pub chunk_lengths: Vec<u64>,
    pub size: u64,
    pub reader: Box<dyn Read + Send>,
}

pub trait Library: Send + Sync + std::fmt::Debug {
    /// This and the next two never block.
    fn start(&self, take: Take);

    /// Returns false if the disk is too far behind.
    fn append(&self, id: Uuid, rpcs: Vec<Rpc>, bytes: usize) -> bool;

    fn stop(&self, id: Uuid, at_millis: i64, has_gaps: bool);

    /// This and the next block, so they are for workers.
    fn open_file(&self, id: Uuid) -> io::Result<File>;

    fn open_entry(&self, id: Uuid, name: &str) -> io::Result<Entry>;
}

/// A catalogue entry's `info`, fit for a viewer. An entry may be older than the rule for ids.
pub fn shown_info(recording: &FoundRecording) -> Option<serde_json::Value> {
    let mut info: Json = serde_json::from_str(&recording.info).ok()?;
    sanitise_ids_in_info(&mut info);
    Some(info.into())
}
