//! The interface through which protocols write and read recordings.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use muster_model::{FoundRecording, Json, MatchId};
use muster_wire::vtgr::{Rpc, sanitise_ids_in_info};

/// Describes a recording that is about to start.
#[derive(Debug)]
pub struct NewRecording {
    pub id: Uuid,
    pub match_id: Option<MatchId>,
    pub started_millis: i64,
    pub delay: Duration,
    pub is_private: bool,
    /// Whether the match's queue lets anyone watch it.
    pub is_match_public: bool,
    /// The store drops this when the recording ends, which a full disk can cause.
    pub alive: Arc<()>,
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

pub trait RecordingStore: Send + Sync + std::fmt::Debug {
    /// Never blocks. Neither do `append` and `stop`.
    fn start(&self, recording: NewRecording);

    /// Goes on with a recording that the last build began. `alive` is as in `NewRecording`.
    fn resume(&self, id: Uuid, alive: Arc<()>);

    /// Returns false if the disk is too far behind.
    fn append(&self, id: Uuid, rpcs: Vec<Rpc>, bytes: usize) -> bool;

    fn stop(&self, id: Uuid, at_millis: i64, has_gaps: bool);

    /// Blocks, as `open_entry` does, so call it on a worker thread.
    fn open_file(&self, id: Uuid) -> io::Result<File>;

    fn open_entry(&self, id: Uuid, name: &str) -> io::Result<Entry>;
}

/// Returns a recording's `info` with its ids made safe for a viewer. Old entries hold unsafe ids.
pub fn shown_info(recording: &FoundRecording) -> Option<serde_json::Value> {
    let mut info: Json = serde_json::from_str(&recording.info).ok()?;
    sanitise_ids_in_info(&mut info);
    Some(info.into())
}
