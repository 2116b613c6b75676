//! The messages and lanes between the shards and the home.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::protocols::lanes::{Audience, LaneBuilder};
use muster_engine::{Mailbox, earliest};
use muster_model::{
    Announcement, CatalogueChange, ConnectionId, Input, Node, NodeId, PoolOrder, Push, Refusal,
    Reply, RoomOrder,
};
use muster_world::{Mirror, MirrorUpdate};

/// The index, within its node, of the shard that can run the home.
pub const HOME_SHARD: usize = 0;

/// Identifies one node's session with one home. Mail with an old stamp is dropped. A server outside
/// a cluster always uses the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stamp {
    /// The epoch of the home's lease.
    pub epoch: u32,
    pub serial: u16,
    pub node: NodeId,
}

/// Mail to the first shard of a node, where the home runs.
#[derive(Debug, Serialize, Deserialize)]
#[expect(
    clippy::large_enum_variant,
    reason = "nearly all are inputs, and a box would be an allocation for each"
)]
pub enum ToHome {
    Input(Input),
    /// A shard's answer to `FromHome::Invite`. The shard's inputs follow it.
    Report(Box<Mirror>),
    /// The link to a node has come up, or with `None` gone down. The stamp is ignored.
    Link(NodeId, Option<Arc<Node>>),
}

/// From the home to one shard. One lane carries all kinds, so that they keep their order.
#[derive(Debug, Serialize, Deserialize)]
pub enum FromHome {
    Reply {
        to: ConnectionId,
        result: Result<Reply, Refusal>,
    },
    /// All the receivers are on one front.
    Push {
        to: Vec<ConnectionId>,
        push: Arc<Push>,
    },
    Announce(Arc<Announcement>),
    Room(RoomOrder),
    /// A hint for all shards of the node, that `shard` should take a player's connection.
    ExpectPlayer {
        shard: usize,
        address: IpAddr,
        life: Duration,
    },
    Catalogued(CatalogueChange),
    Mirror(Box<MirrorUpdate>),
    /// The named node is the home from now on, if the stamp is newer than any before.
    Invite(NodeId),
    /// The home is about to hand over, so commands are to wait for the next.
    HoldCommands,
    /// The named node will answer nothing more. The stamp is ignored.
    Lost(NodeId),
}

/// One shard's ends of the lanes to and from the home.
#[derive(Debug)]
pub struct HomeLanes {
    /// Carries at most one command for each connection. While it is congested, new connections are
    /// refused and Matrix logins wait.
    pub inputs: Mailbox<(Stamp, ToHome)>,
    /// While a shard lags on this or on `pairing`, the home takes no more inputs. It does not wait
    /// for one that has stalled.
    pub deliveries: Mailbox<(Stamp, FromHome)>,
    /// Pools run on the home's node, so this lane numbers the shards from 0.
    pub pairing: Mailbox<(Stamp, PoolOrder)>,
}

impl HomeLanes {
    /// Returns each shard's ends.
    pub fn create(lanes: &mut LaneBuilder) -> Vec<Self> {
        let inputs = lanes.between_nodes(Audience::FirstShard, |id, node| {
            (Stamp::default(), ToHome::Link(id, node.cloned()))
        });
        // `Lost` is also sent when a link comes up, ahead of that node's mail, where it does no harm.
        let deliveries = lanes
            .between_nodes(Audience::EveryShard, |id, _| (Stamp::default(), FromHome::Lost(id)));
        let ends = inputs.into_iter().zip(deliveries).zip(Mailbox::lane(lanes.wakers));
        ends.map(|((inputs, deliveries), pairing)| Self { inputs, deliveries, pairing }).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.inputs.is_empty() && self.deliveries.is_empty() && self.pairing.is_empty()
    }

    pub fn is_home_held_back(&self) -> bool {
        self.deliveries.must_slow_down() || self.pairing.must_slow_down()
    }

    /// Whether the home, or the way to its node, is too far behind on this shard's inputs.
    pub fn is_home_congested(&self) -> bool {
        self.inputs.has_congestion()
    }

    /// Sends what the home has staged, and returns when it must do so again.
    pub fn flush_from_home(&mut self, now: Instant) -> Option<Instant> {
        let (deliveries, pairing) = (&mut self.deliveries, &mut self.pairing);
        earliest([
            deliveries.flush(now),
            pairing.flush(now),
            deliveries.stall_deadline(),
            pairing.stall_deadline(),
        ])
    }

    /// As of the last flush.
    pub fn stalled_shards(&self) -> BTreeSet<usize> {
        let pools = self.pairing.stalled().map(|index| self.deliveries.shards().start + index);
        self.deliveries.stalled().chain(pools).collect()
    }

    pub fn deliver_to_node(&mut self, stamp: Stamp, delivery: impl Fn() -> FromHome) {
        let (lane, first) = (&mut self.deliveries, stamp.node.first_shard());
        let shards = if lane.shards().contains(&first) {
            lane.shards()
        } else {
            stamp.node.every_shard()..stamp.node.every_shard() + 1
        };
        shards.for_each(|shard| lane.send(shard, (stamp, delivery())));
    }
}
