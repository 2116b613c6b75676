//! The mailbox, recorder and clock that one shard's lobbies send through.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use rand::RngExt;
use rand::rngs::StdRng;
use uuid::Uuid;

use crate::protocols::liveview::mail::Down;
use crate::protocols::recordings::RecordingStore;
use muster_engine::Mailbox;
use muster_model::NodeId;
use muster_wire::vtgr::{Encoder, Rpc};

pub struct Output {
    pub lane: Mailbox<Down>,
    /// The shards that have stalled for so long that they are sent nothing.
    pub overrun: BTreeSet<usize>,
    pub recordings: Option<Arc<dyn RecordingStore>>,
    pub now: Instant,
    pub unix_millis: i64,
    /// The lobby list's next batch.
    pub list: Vec<Rpc>,
    /// RPCs that were left out since this was last taken.
    pub dropped_count: usize,
    pub random: StdRng,
    pub encoder: Encoder,
}

impl Output {
    pub fn encode<'a>(&mut self, rpcs: impl IntoIterator<Item = &'a Rpc>) -> Vec<u8> {
        let mut frame = Vec::new();
        self.dropped_count += self.encoder.encode(rpcs, false, &mut frame);
        frame
    }

    pub fn send(&mut self, shard: impl Into<usize>, mail: Down, bytes: &[u8]) {
        let shard = shard.into();
        if !self.overrun.contains(&shard) {
            self.lane.send_with(shard, mail, &[bytes]);
        }
    }

    /// Sends to every shard of every node.
    pub fn broadcast(&mut self, mail: impl Fn() -> Down, bytes: &[u8]) {
        let shards =
            self.lane.shards().chain(self.lane.has_gateway().then_some(NodeId::OTHER_NODES));
        shards.for_each(|shard| self.send(shard, mail(), bytes));
    }

    /// Sends only within this node, since a producer's lobbies are on the producer's node.
    pub fn tell_producers(&mut self, text: &str) {
        self.lane.shards().for_each(|shard| self.send(shard, Down::ForProducers, text.as_bytes()));
    }

    pub fn command(&mut self, command: &serde_json::Value) {
        self.tell_producers(&command.to_string());
    }

    pub fn flush_list(&mut self) {
        let rpcs = std::mem::take(&mut self.list);
        let frame = self.encode(&rpcs);
        if !frame.is_empty() {
            self.broadcast(|| Down::ListFrame, &frame);
        }
    }

    pub fn new_id(&mut self) -> Uuid {
        uuid::Builder::from_random_bytes(self.random.random()).into_uuid()
    }
}
