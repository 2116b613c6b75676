//! Delays one lobby's batches, and sends them to its spectators.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_with::{As, Bytes};

use super::late_join::{Change, LateJoin};
use super::listing::Listing;
use super::output::Output;
use crate::protocols::liveview::mail::{Down, LobbyId};
use crate::protocols::liveview::taps::{TimedState, is_tap};
use muster_model::{Age, ConnectionId, NodeId};
use muster_wire::vtgr::Rpc;

/// The most that delayed batches may hold. Sending early could help a player, so beyond this a
/// batch keeps only its state changes, and beyond twice this nothing.
const DELAYED_BYTES_MAX: usize = 64 << 20;
/// What an entry of a queue costs beyond its contents.
const OVERHEAD_BYTES: usize = 64;

#[derive(Serialize, Deserialize)]
struct DelayedBatch {
    #[serde(with = "As::<Age>")]
    due: Instant,
    #[serde(with = "As::<Bytes>")]
    frame: Vec<u8>,
    changes: Vec<Change>,
    bytes: usize,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Subscription {
    /// Whether the viewer may stay if the lobby turns private.
    is_trusted: bool,
    has_state: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Stream {
    pub delay: Duration,
    delayed: VecDeque<DelayedBatch>,
    delayed_bytes: usize,
    /// The late joiner's state, as of the last batch that was sent.
    state: LateJoin,
    #[serde(skip)]
    encoded_state: Option<Arc<[u8]>>,
    subscribers: FxHashMap<ConnectionId, Subscription>,
    awaiting_state: Vec<ConnectionId>,
    /// How many subscribers each shard holds.
    shards: FxHashMap<u16, usize>,
}

impl Stream {
    pub fn with_delay(delay: Duration) -> Self {
        Self { delay, ..Self::default() }
    }

    pub fn is_watched(&self) -> bool {
        !self.subscribers.is_empty()
    }

    pub fn has_subscriber(&self, viewer: ConnectionId) -> bool {
        self.subscribers.contains_key(&viewer)
    }

    pub fn is_drained(&self) -> bool {
        self.delayed.is_empty()
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.delayed.front().map(|batch| batch.due)
    }

    pub fn note_listing_changed(&mut self) {
        self.encoded_state = None;
    }

    /// Edits what late joiners are told, now and once the batches that wait have gone.
    pub fn edit_state(&mut self, edit: impl Fn(&mut Rpc)) {
        let delayed =
            self.delayed.iter_mut().flat_map(|batch| &mut batch.changes).map(|own| &mut own.rpc);
        self.state.rpcs_mut().chain(delayed).for_each(edit);
        self.encoded_state = None;
    }

    /// The state follows in the next `release`, and so lies exactly between two batches.
    pub fn subscribe(&mut self, viewer: ConnectionId, is_trusted: bool) {
        let old = self.subscribers.insert(viewer, Subscription { is_trusted, has_state: false });
        *self.shards.entry(viewer.shard).or_default() += usize::from(old.is_none());
        if old.is_none_or(|old| old.has_state) {
            self.awaiting_state.push(viewer);
        }
    }

    pub fn unsubscribe(&mut self, viewer: ConnectionId) {
        if self.subscribers.remove(&viewer).is_some() {
            self.shards.entry(viewer.shard).and_modify(|count| *count -= 1);
        }
    }

    pub fn unsubscribe_node(&mut self, node: NodeId) {
        self.subscribers.retain(|viewer, _| NodeId::of_shard(viewer.shard) != node);
        self.shards.retain(|&shard, _| NodeId::of_shard(shard) != node);
    }

    /// Removes the viewers who may not watch, once a lobby has turned private.
    pub fn remove_untrusted(&mut self, lobby: &LobbyId, output: &mut Output) {
        let unauthenticated = self.subscribers.iter().filter(|(_, one)| !one.is_trusted);
        for viewer in Vec::from_iter(unauthenticated.map(|(&viewer, _)| viewer)) {
            self.unsubscribe(viewer);
            output.send(viewer.shard, Down::ShutOut(lobby.clone(), viewer), &[]);
        }
    }

    pub fn add<'a>(
        &mut self,
        rpcs: impl Iterator<Item = &'a Rpc>,
        changes: Vec<Change>,
        output: &mut Output,
    ) {
        let frame = if self.delayed_bytes > 2 * DELAYED_BYTES_MAX {
            return output.dropped_count += rpcs.count();
        } else if self.delayed_bytes > DELAYED_BYTES_MAX {
            let (kept, dropped): (Vec<_>, Vec<_>) =
                rpcs.partition(|rpc| LateJoin::is_changed_by(rpc));
            output.dropped_count += dropped.len();
            output.encode(kept)
        } else if self.is_watched() || !self.delay.is_zero() {
            output.encode(rpcs)
        } else {
            Vec::new()
        };
        let bytes =
            OVERHEAD_BYTES + frame.len() + changes.iter().map(|own| own.bytes).sum::<usize>();
        self.delayed_bytes += bytes;
        let due = output.now + self.delay;
        self.delayed.push_back(DelayedBatch { due, frame, changes, bytes });
    }

    /// `millis` is the present, by the clock of the RPCs' timestamps.
    pub fn release(
        &mut self,
        lobby: &LobbyId,
        listing: &Listing,
        millis: i64,
        output: &mut Output,
    ) {
        while let Some(batch) = self.delayed.pop_front_if(|batch| batch.due <= output.now) {
            self.delayed_bytes -= batch.bytes;
            for change in &batch.changes {
                self.state.apply(change);
                self.encoded_state = None;
            }
            let watching = self.shards.iter().filter(|&(_, &count)| count > 0);
            for (&shard, _) in watching.filter(|_| !batch.frame.is_empty()) {
                output.send(shard, Down::Frame(lobby.clone()), &batch.frame);
            }
        }
        for viewer in std::mem::take(&mut self.awaiting_state) {
            if let Some(subscription) =
                self.subscribers.get_mut(&viewer).filter(|one| !one.has_state)
            {
                subscription.has_state = true;
                let mail = if is_tap(viewer) {
                    Down::TimedState(viewer, self.timed_state(listing, millis, output))
                } else {
                    let encode =
                        || output.encode(listing.opening().chain(self.state.rpcs())).into();
                    let state = self.encoded_state.get_or_insert_with(encode).clone();
                    Down::State(lobby.clone(), viewer, state)
                };
                output.send(viewer.shard, mail, &[]);
            }
        }
    }

    fn timed_state(&self, listing: &Listing, millis: i64, output: &mut Output) -> TimedState {
        let present = (millis - self.delay.as_millis() as i64) as f64;
        let start = self.state.rpcs().filter_map(|rpc| rpc.timestamp).fold(present, f64::min);
        let mut rpcs = Vec::from_iter(listing.opening().chain(self.state.rpcs()).cloned());
        // The encoder sorts by time, and a repeated creation is newer than what follows it.
        let mut limit = present;
        for rpc in rpcs.iter_mut().rev() {
            limit = limit.min(rpc.timestamp.unwrap_or(start));
            rpc.timestamp = Some(limit - start);
        }
        let mut chunk = Vec::new();
        output.dropped_count += output.encoder.encode(&rpcs, true, &mut chunk);
        let elapsed = Duration::from_millis((present - start) as u64);
        TimedState { chunk: chunk.into(), elapsed, delay: self.delay }
    }
}
