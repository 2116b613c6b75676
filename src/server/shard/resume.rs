//! What a planned stop leaves for the next start.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::private_file::write_private;
use crate::protocols::rlink::SessionRecord;
use muster_model::{Snapshot, Timestamp};

const FILE_NAME: &str = "resume.json";
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Resumption {
    format: u32,
    pub return_by: Timestamp,
    pub world: Snapshot,
    pub sessions: Vec<SessionRecord>,
}

impl Resumption {
    pub(super) fn new(return_by: Timestamp, world: Snapshot, sessions: Vec<SessionRecord>) -> Self {
        Self { format: FORMAT, return_by, world, sessions }
    }

    pub fn write(&self, data_dir: &Path) -> anyhow::Result<()> {
        write_private(&data_dir.join(FILE_NAME), &serde_json::to_string(self)?)
    }

    /// One that cannot be used is no reason not to start.
    pub fn read(data_dir: &Path) -> Option<Self> {
        let path = data_dir.join(FILE_NAME);
        let read = || {
            let resumption: Self = serde_json::from_slice(&std::fs::read(&path)?)?;
            anyhow::ensure!(resumption.format <= FORMAT, "a newer version wrote it");
            Ok(resumption)
        };
        let complain = |error: &anyhow::Error| {
            tracing::warn!(
                "parties, lobbies and queues start empty, since {} cannot be read: {error}",
                path.display()
            );
        };
        path.exists().then(read)?.inspect_err(complain).ok()
    }

    /// Once the server runs, or a crash would bring back what has long been over.
    pub fn discard(data_dir: &Path) {
        // There may be none.
        let _ = std::fs::remove_file(data_dir.join(FILE_NAME));
    }
}
