//! Writes the journals of the recordings under way.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::sync::Arc;

use uuid::Uuid;

use super::disk::{Disk, Extension};
use super::journal::{self, Label, Record};
use crate::store::vtgr::CHUNK_MILLIS;
use muster_wire::vtgr::{Encoder, Rpc, Value, base_class, lobby_info};

/// A chunk is cut early once its RPCs took this much to send.
const CHUNK_SOURCE_BYTES_MAX: usize = 32 << 20;
const PLAYERS_MAX: usize = 256;
const NAME_BYTES_MAX: usize = 128;

/// RPCs with timestamps that never fall.
#[derive(Debug)]
pub struct Batch {
    pub rpcs: Vec<Rpc>,
    /// About how much memory they hold.
    pub bytes: usize,
}

#[derive(Debug)]
pub enum Order {
    /// The scribe holds the second for as long as it records.
    Start(Box<Label>, Arc<()>),
    Append(Uuid, Batch),
    Stop {
        id: Uuid,
        at_millis: i64,
        has_gaps: bool,
    },
}

struct Take {
    file: File,
    _hold: Arc<()>,
    label: Label,
    /// The journal's last label says less than this one.
    is_label_stale: bool,
    /// The present chunk, of which the first `drafted` are in the journal.
    batches: Vec<Batch>,
    drafted: usize,
    source_bytes: usize,
}

pub struct Scribe {
    disk: Arc<Disk>,
    takes: HashMap<Uuid, Take>,
    encoder: Encoder,
}

impl Scribe {
    pub fn new(disk: Arc<Disk>) -> Self {
        Self { disk, takes: HashMap::new(), encoder: Encoder::default() }
    }

    /// Returns the recording whose journal this has closed.
    pub fn obey(&mut self, order: Order) -> Option<Uuid> {
        match order {
            Order::Start(label, hold) => {
                let id = label.id;
                let file =
                    self.disk.check_room().and_then(|()| self.disk.create(id, Extension::Journal));
                let file = file.inspect_err(|error| self.disk.complain(id, error)).ok()?;
                let (batches, label) = (Vec::new(), *label);
                let take = Take {
                    file,
                    _hold: hold,
                    label,
                    is_label_stale: true,
                    batches,
                    drafted: 0,
                    source_bytes: 0,
                };
                self.takes.insert(id, take);
                self.write(id, Take::draft)
            }
            Order::Append(id, batch) => self.write(id, |take, disk, encoder| {
                if take.is_chunk_due(&batch) {
                    take.cut(disk, encoder)?;
                }
                take.add(batch);
                Ok(())
            }),
            Order::Stop { id, at_millis, has_gaps } => {
                let label = &mut self.takes.get_mut(&id)?.label;
                label.ended_millis = label.ended_millis.max(at_millis);
                label.has_gaps |= has_gaps;
                self.close(id)
            }
        }
    }

    /// Puts all that has come into the journals. Returns those that had to be closed.
    pub fn flush(&mut self) -> Vec<Uuid> {
        self.ids().into_iter().filter_map(|id| self.write(id, Take::draft)).collect()
    }

    pub fn close_all(&mut self) -> Vec<Uuid> {
        self.ids().into_iter().filter_map(|id| self.close(id)).collect()
    }

    fn ids(&self) -> Vec<Uuid> {
        self.takes.keys().copied().collect()
    }

    fn close(&mut self, id: Uuid) -> Option<Uuid> {
        self.write(id, |take, disk, encoder| {
            take.label.is_ended = true;
            take.cut(disk, encoder)
        });
        self.takes.remove(&id);
        Some(id)
    }

    /// A recording that cannot be written ends there, and its id is returned.
    fn write(
        &mut self,
        id: Uuid,
        step: impl FnOnce(&mut Take, &Disk, &mut Encoder) -> io::Result<()>,
    ) -> Option<Uuid> {
        let take = self.takes.get_mut(&id)?;
        let error = step(take, &self.disk, &mut self.encoder).err()?;
        self.disk.complain(id, &error);
        self.takes.remove(&id).map(|_| id)
    }
}

impl Take {
    fn is_chunk_due(&self, next: &Batch) -> bool {
        let start = |batch: &Batch| batch.rpcs.first()?.timestamp;
        let span = self.batches.first().and_then(start).zip(start(next));
        span.is_some_and(|(first, now)| now - first >= CHUNK_MILLIS)
            || self.source_bytes > CHUNK_SOURCE_BYTES_MAX
    }

    fn add(&mut self, batch: Batch) {
        self.is_label_stale |= self.label.catch_up(&batch.rpcs);
        self.source_bytes += batch.bytes;
        self.batches.push(batch);
    }

    fn draft(&mut self, disk: &Disk, encoder: &mut Encoder) -> io::Result<()> {
        let first = std::mem::replace(&mut self.drafted, self.batches.len());
        self.write_chunk(Record::Draft, first, disk, encoder)
    }

    fn cut(&mut self, disk: &Disk, encoder: &mut Encoder) -> io::Result<()> {
        self.is_label_stale = true;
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
        self.label.has_gaps |= encoder.encode(rpcs, true, &mut chunk) > 0;
        if !chunk.is_empty() {
            disk.check_room()?;
            disk.grow(journal::append(&mut self.file, kind, &chunk)?);
        }
        if self.is_label_stale { self.write_label(disk) } else { Ok(()) }
    }

    fn write_label(&mut self, disk: &Disk) -> io::Result<()> {
        self.is_label_stale = false;
        let json = serde_json::to_vec(&self.label)?;
        journal::append(&mut self.file, Record::Label, &json).map(|bytes| disk.grow(bytes))
    }
}

impl Label {
    /// Returns whether the RPCs change who can find the recording, or how.
    pub(super) fn catch_up(&mut self, rpcs: &[Rpc]) -> bool {
        let before = (self.is_private, self.players.len());
        for rpc in rpcs {
            self.rpc_count += 1;
            self.ended_millis = self.ended_millis.max(rpc.timestamp.unwrap_or_default() as i64);
            match (base_class(&rpc.class_name), &*rpc.method) {
                ("MessageHandler", "NetInstantiate") => self.spawn_count += 1,
                ("VTOLLobby", "UpdateLobbyInfo") => self.note_lobby(&rpc.args),
                _ => {}
            }
        }
        before != (self.is_private, self.players.len())
    }

    fn note_lobby(&mut self, args: &[Value]) {
        self.is_private |= args.get(lobby_info::IS_PRIVATE).and_then(Value::as_bool) == Some(true);
        let players = args.get(lobby_info::PLAYERS).map(Value::to_json).unwrap_or_default();
        for player in players.as_array().into_iter().flatten() {
            let [id, name] = ["steamId", "pilotName"].map(|key| {
                let text = player[key].as_str().unwrap_or_default();
                &text[..text.floor_char_boundary(NAME_BYTES_MAX)]
            });
            if self.players.len() < PLAYERS_MAX && self.players.iter().all(|known| known.0 != id) {
                self.players.push((id.to_owned(), name.to_owned()));
            }
        }
    }
}
