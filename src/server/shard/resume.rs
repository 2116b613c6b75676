//! `resume.json`, the state that a planned stop saves for the next start.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::protocols::SavedState;
use crate::protocols::private_file::write_private;
use muster_model::Timestamp;
use muster_world::Snapshot;

const FILE_NAME: &str = "resume.json";
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct ResumeState {
    format: u32,
    pub return_by: Timestamp,
    pub world: Snapshot,
    #[serde(flatten)]
    pub fronts: SavedState,
}

impl ResumeState {
    pub(super) fn new(return_by: Timestamp, world: Snapshot, fronts: SavedState) -> Self {
        Self { format: FORMAT, return_by, world, fronts }
    }

    pub fn write(&self, data_dir: &Path) -> anyhow::Result<()> {
        write_private(&data_dir.join(FILE_NAME), &serde_json::to_string(self)?)
    }

    /// A file that cannot be read causes a warning, and the server starts empty.
    pub fn read(data_dir: &Path) -> Option<Self> {
        let path = data_dir.join(FILE_NAME);
        let read = || {
            let resumption: Self = serde_json::from_slice(&std::fs::read(&path)?)?;
            anyhow::ensure!(resumption.format <= FORMAT, "a newer version wrote it");
            Ok(resumption)
        };
        let complain = |error: &anyhow::Error| {
            let path = path.display();
            tracing::warn!(
                "parties, lobbies and queues start empty, since {path} cannot be read: {error}"
            );
        };
        path.exists().then(read)?.inspect_err(complain).ok()
    }

    /// Call this once the server runs, or the start after a crash would resume stale state.
    pub fn discard(data_dir: &Path) {
        // The file may not exist.
        let _ = std::fs::remove_file(data_dir.join(FILE_NAME));
    }
}
