//! One lobby's batches, on their way to its spectators.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::late_join::LateJoin;
use super::listing::Listing;
use super::outlet::Outlet;
use crate::protocols::liveview::mail::{Down, LobbyId};
use muster_model::{ConnectionId, NodeId};
use muster_wire::vtgr::Rpc;

/// What a delay may hold. Sending early could help a player, so beyond this a batch keeps only
/// what changes the late joiner's state, and beyond twice this nothing.
const HELD_BYTES_MAX: usize = 64 << 20;
/// What an entry of a queue costs beyond its contents.
const OVERHEAD_BYTES: usize = 64;

/// A batch that waits out the delay.
struct Held {
    due: Instant,
    frame: Vec<u8>,
    /// Those of its RPCs that change the late joiner's state, each with its size.
    changes: Vec<(Rpc, usize)>,
    bytes: usize,
}

#[derive(Clone, Copy)]
struct Subscription {
    /// It would be admitted if the lobby were private.
    is_trusted: bool,
    has_state: bool,
}

#[derive(Default)]
pub struct Stream {
    pub delay: Duration,
    held: VecDeque<Held>,
    held_bytes: usize,
    /// As of the last batch that was sent.
    state: LateJoin,
    encoded_state: Option<Arc<[u8]>>,
    subscribers: FxHashMap<ConnectionId, Subscription>,
    newcomers: Vec<ConnectionId>,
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
        self.held.is_empty()
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.held.front().map(|batch| batch.due)
    }

    pub fn note_listing_changed(&mut self) {
        self.encoded_state = None;
    }

    /// Edits what late joiners are told, now and once the batches that wait have gone.
    pub fn edit_state(&mut self, edit: impl Fn(&mut Rpc)) {
        let held = self.held.iter_mut().flat_map(|batch| &mut batch.changes).map(|(rpc, _)| rpc);
        self.state.rpcs_mut().chain(held).for_each(edit);
        self.encoded_state = None;
    }

    /// The state follows in the next `release`, and so lies exactly between two batches.
    pub fn subscribe(&mut self, viewer: ConnectionId, is_trusted: bool) {
        let old = self.subscribers.insert(viewer, Subscription { is_trusted, has_state: false });
        *self.shards.entry(viewer.shard).or_default() += usize::from(old.is_none());
        if old.is_none_or(|old| old.has_state) {
            self.newcomers.push(viewer);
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

    /// For a lobby that has turned private.
    pub fn shut_out_strangers(&mut self, lobby: &LobbyId, outlet: &mut Outlet) {
        let strangers = self.subscribers.iter().filter(|(_, one)| !one.is_trusted);
        for viewer in Vec::from_iter(strangers.map(|(&viewer, _)| viewer)) {
            self.unsubscribe(viewer);
            outlet.lane.send(viewer.shard.into(), Down::ShutOut(lobby.clone(), viewer));
        }
    }

    pub fn add<'a>(
        &mut self,
        rpcs: impl Iterator<Item = &'a Rpc>,
        changes: Vec<(Rpc, usize)>,
        outlet: &mut Outlet,
    ) {
        let frame = if self.held_bytes > 2 * HELD_BYTES_MAX {
            return outlet.dropped_count += rpcs.count();
        } else if self.held_bytes > HELD_BYTES_MAX {
            let (kept, dropped): (Vec<_>, Vec<_>) =
                rpcs.partition(|rpc| LateJoin::is_changed_by(rpc));
            outlet.dropped_count += dropped.len();
            outlet.encode(kept)
        } else if self.is_watched() || !self.delay.is_zero() {
            outlet.encode(rpcs)
        } else {
            Vec::new()
        };
        let bytes =
            OVERHEAD_BYTES + frame.len() + changes.iter().map(|(_, bytes)| bytes).sum::<usize>();
        self.held_bytes += bytes;
        self.held.push_back(Held { due: outlet.now + self.delay, frame, changes, bytes });
    }

    pub fn release(&mut self, lobby: &LobbyId, listing: &Listing, outlet: &mut Outlet) {
        while let Some(batch) = self.held.pop_front_if(|batch| batch.due <= outlet.now) {
            self.held_bytes -= batch.bytes;
            for (rpc, bytes) in &batch.changes {
                self.state.apply(rpc, *bytes);
                self.encoded_state = None;
            }
            for (&shard, _) in
                self.shards.iter().filter(|&(_, &count)| count > 0 && !batch.frame.is_empty())
            {
                outlet.lane.send_with(shard.into(), Down::Frame(lobby.clone()), &[&batch.frame]);
            }
        }
        for viewer in self.newcomers.drain(..) {
            if let Some(subscription) =
                self.subscribers.get_mut(&viewer).filter(|one| !one.has_state)
            {
                subscription.has_state = true;
                let encode = || outlet.encode(listing.opening().chain(self.state.rpcs())).into();
                let state = self.encoded_state.get_or_insert_with(encode).clone();
                outlet.lane.send(viewer.shard.into(), Down::State(lobby.clone(), viewer, state));
            }
        }
    }
}
