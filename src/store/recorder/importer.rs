//! Imports recordings that were made elsewhere.

use std::fs::File;
use std::io::{self, Read, Write};
use std::sync::Arc;

use crossbeam_channel::{Sender, bounded};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tempfile::TempPath;
use uuid::Uuid;

use super::FileTask;
use super::conversion::{ImportError, convert};
use super::disk::{Disk, Extension};
use muster_model::Recording;

#[derive(Clone, Debug)]
pub struct Importer {
    disk: Arc<Disk>,
    tasks: Sender<FileTask>,
    /// Files are converted one at a time, which bounds the memory and the disk space in use.
    conversion: Arc<Mutex<()>>,
}

impl Importer {
    pub(super) fn new(disk: Arc<Disk>, tasks: Sender<FileTask>) -> Self {
        Self { disk, tasks, conversion: Arc::default() }
    }

    /// Blocks until the file is in place, and returns its entry for the caller to catalogue.
    pub fn import(&self, upload: impl Read) -> Result<Recording, ImportError> {
        let (original, content_id) = self.receive(upload)?;
        let _one_at_a_time = self.conversion.lock();
        // If the server crashes, its next start deletes files with this extension.
        let draft_id = Uuid::from_bytes(muster_engine::random_bytes()?);
        let out = self.disk.create(draft_id, Extension::Part)?;
        let draft = TempPath::try_from_path(self.disk.path(draft_id, Extension::Part))?;
        let recording = convert(original, content_id, out, &self.disk)?;
        let (outcome, added) = bounded(1);
        // If the recorder has stopped, the receive below fails.
        let _ = self.tasks.send(FileTask::AddImported(recording.id, draft, outcome));
        added.recv().map_err(|_| io::Error::other("the server is stopping"))??;
        Ok(recording)
    }

    /// Copies the upload to an unnamed file. Also returns an id that is derived from its bytes.
    fn receive(&self, mut upload: impl Read) -> Result<(File, Uuid), ImportError> {
        let mut file = tempfile::tempfile_in(&self.disk.config.directory)?;
        let (mut hash, mut buffer) = (Sha256::new(), vec![0; 64 << 10]);
        loop {
            let count = upload.read(&mut buffer).map_err(ImportError::Upload)?;
            if count == 0 {
                let digest = hash.finalize();
                let bytes = std::array::from_fn(|index| digest[index]);
                return Ok((file, uuid::Builder::from_custom_bytes(bytes).into_uuid()));
            }
            self.disk.check_room_to_import(count as u64)?;
            hash.update(&buffer[..count]);
            file.write_all(&buffer[..count])?;
        }
    }
}
