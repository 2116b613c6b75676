//! Writes the journals of the recordings in progress.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::sync::Arc;

use crossbeam_channel::Sender;
use uuid::Uuid;

use super::disk::{Disk, Extension};
use super::journal::{self, Record};
use super::metadata::Metadata;
use crate::store::vtgr::CHUNK_MILLIS;
use muster_wire::vtgr::{Encoder, Rpc};

/// A chunk is cut early once its batches hold this much memory.
const CHUNK_SOURCE_BYTES_MAX: usize = 32 << 20;

/// RPCs whose timestamps never decrease.
#[derive(Debug)]
pub struct Batch {
    pub rpcs: Vec<Rpc>,
    /// About how much memory they hold.
    pub bytes: usize,
}

#[derive(Debug)]
pub enum JournalCommand {
    /// The writer holds the `Arc` while it records, so the sender can tell when it has stopped.
    Start(Box<Metadata>, Arc<()>),
    /// As `Start`, for a journal that the last build has left open.
    Resume(Uuid, Arc<()>),
    /// The sender is dropped once all that came before is in the journals.
    Flush(Sender<()>),
    Append(Uuid, Batch),
    Stop {
        id: Uuid,
        at_millis: i64,
        has_gaps: bool,
    },
}

struct OpenJournal {
    file: File,
    _hold: Arc<()>,
    metadata: Metadata,
    /// Whether the metadata has changed since it was last written.
    is_metadata_stale: bool,
    /// The batches of the current chunk. The first `drafted` of them are in the journal.
    batches: Vec<Batch>,
    drafted: usize,
    source_bytes: usize,
}

pub struct JournalWriter {
    disk: Arc<Disk>,
    journals: HashMap<Uuid, OpenJournal>,
    encoder: Encoder,
}

impl JournalWriter {
    pub fn new(disk: Arc<Disk>) -> Self {
        Self { disk, journals: HashMap::new(), encoder: Encoder::default() }
    }

    /// Returns the recording's id if this closed its journal.
    pub fn apply(&mut self, command: JournalCommand) -> Option<Uuid> {
        match command {
            JournalCommand::Start(metadata, hold) => {
                let id = metadata.id;
                let file =
                    self.disk.check_room().and_then(|()| self.disk.create(id, Extension::Journal));
                let file = file.inspect_err(|error| self.disk.log_failure(id, error)).ok()?;
                let (batches, metadata) = (Vec::new(), *metadata);
                let open = OpenJournal {
                    file,
                    _hold: hold,
                    metadata,
                    is_metadata_stale: true,
                    batches,
                    drafted: 0,
                    source_bytes: 0,
                };
                self.journals.insert(id, open);
                self.write(id, OpenJournal::draft)
            }
            JournalCommand::Resume(id, hold) => match OpenJournal::reopen(&self.disk, id, hold) {
                Ok(Some(open)) => self.journals.insert(id, open).and(None),
                Err(error) if error.kind() == io::ErrorKind::NotFound => None,
                ended => {
                    ended.err().into_iter().for_each(|error| self.disk.log_failure(id, &error));
                    Some(id)
                }
            },
            JournalCommand::Flush(_done) => {
                // A journal that fails here is finished by the next build.
                self.flush();
                None
            }
            JournalCommand::Append(id, batch) => self.write(id, |open, disk, encoder| {
                if open.is_chunk_due(&batch) {
                    open.cut(disk, encoder)?;
                }
                open.add(batch);
                Ok(())
            }),
            JournalCommand::Stop { id, at_millis, has_gaps } => {
                let metadata = &mut self.journals.get_mut(&id)?.metadata;
                metadata.ended_millis = metadata.ended_millis.max(at_millis);
                metadata.has_gaps |= has_gaps;
                self.close(id)
            }
        }
    }

    /// Writes all new batches to their journals. Returns the recordings that a failed write has
    /// closed.
    pub fn flush(&mut self) -> Vec<Uuid> {
        self.ids().into_iter().filter_map(|id| self.write(id, OpenJournal::draft)).collect()
    }

    pub fn close_all(&mut self) -> Vec<Uuid> {
        self.ids().into_iter().filter_map(|id| self.close(id)).collect()
    }

    fn ids(&self) -> Vec<Uuid> {
        self.journals.keys().copied().collect()
    }

    fn close(&mut self, id: Uuid) -> Option<Uuid> {
        self.write(id, |open, disk, encoder| {
            open.metadata.is_ended = true;
            open.cut(disk, encoder)
        });
        self.journals.remove(&id);
        Some(id)
    }

    /// Runs a step that writes. If it fails, the recording ends there and its id is returned.
    fn write(
        &mut self,
        id: Uuid,
        step: impl FnOnce(&mut OpenJournal, &Disk, &mut Encoder) -> io::Result<()>,
    ) -> Option<Uuid> {
        let open = self.journals.get_mut(&id)?;
        let error = step(open, &self.disk, &mut self.encoder).err()?;
        self.disk.log_failure(id, &error);
        self.journals.remove(&id).map(|_| id)
    }
}

impl OpenJournal {
    /// `None` if the last build has had to end the recording.
    fn reopen(disk: &Disk, id: Uuid, hold: Arc<()>) -> io::Result<Option<Self>> {
        let file =
            File::options().read(true).append(true).open(disk.path(id, Extension::Journal))?;
        let mut contents = journal::scan(&file)?;
        let is_whole =
            contents.end == file.metadata()?.len() && !disk.path(id, Extension::Vtgr).exists();
        let Some(metadata) = contents.take_metadata(&file)?.filter(|_| is_whole) else {
            return Ok(None);
        };
        // The next chunk replaces the drafts, and so must hold their RPCs.
        let drafts = contents.last_chunks(&file, contents.draft_count);
        let batches = drafts.map(|rpcs| Ok(Batch { rpcs: rpcs?, bytes: 0 }));
        let batches = batches.collect::<io::Result<Vec<_>>>()?;
        let (drafted, source_bytes, is_metadata_stale) = (batches.len(), 0, true);
        Ok(Some(Self {
            file,
            _hold: hold,
            metadata,
            is_metadata_stale,
            batches,
            drafted,
            source_bytes,
        }))
    }

    fn is_chunk_due(&self, next: &Batch) -> bool {
        let start = |batch: &Batch| batch.rpcs.first()?.timestamp;
        let span = self.batches.first().and_then(start).zip(start(next));
        span.is_some_and(|(first, now)| now - first >= CHUNK_MILLIS)
            || self.source_bytes > CHUNK_SOURCE_BYTES_MAX
    }

    fn add(&mut self, batch: Batch) {
        self.is_metadata_stale |= self.metadata.update_from(&batch.rpcs);
        self.source_bytes += batch.bytes;
        self.batches.push(batch);
    }

    fn draft(&mut self, disk: &Disk, encoder: &mut Encoder) -> io::Result<()> {
        let first = std::mem::replace(&mut self.drafted, self.batches.len());
        self.write_chunk(Record::Draft, first, disk, encoder)
    }

    fn cut(&mut self, disk: &Disk, encoder: &mut Encoder) -> io::Result<()> {
        self.is_metadata_stale = true;
        self.write_chunk(Record::Chunk, 0, disk, encoder)?;
        self.batches.clear();
        (self.drafted, self.source_bytes) = (0, 0);
        Ok(())
    }

    fn write_chunk(
        &mut self,
        kind: Record,
        first: usize,
        disk: &Disk,
        encoder: &mut Encoder,
    ) -> io::Result<()> {
        let (rpcs, mut chunk) =
            (self.batches[first..].iter().flat_map(|one| &one.rpcs), Vec::new());
        self.metadata.has_gaps |= encoder.encode(rpcs, true, &mut chunk) > 0;
        if !chunk.is_empty() {
            disk.check_room()?;
            disk.grow(journal::append(&mut self.file, kind, &chunk)?);
        }
        if self.is_metadata_stale { self.write_metadata(disk) } else { Ok(()) }
    }

    fn write_metadata(&mut self, disk: &Disk) -> io::Result<()> {
        self.is_metadata_stale = false;
        let json = serde_json::to_vec(&self.metadata)?;
        journal::append(&mut self.file, Record::Metadata, &json).map(|bytes| disk.grow(bytes))
    }
}
