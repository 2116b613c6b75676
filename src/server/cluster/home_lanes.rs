//! The mail between the shards and the home.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use muster_engine::Mailbox;
use muster_model::{
    Announcement, CatalogueChange, ConnectionId, Input, Mirror, Node, NodeId, PoolOrder, Push,
    Reflection, Refusal, Reply, RoomOrder,
};

/// Within its node.
pub const HOME_SHARD: usize = 0;

/// Names one stay of one node with one home. Mail with any but the current one is dropped. A
/// server on its own keeps the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stamp {
    /// That of the home's lease.
    pub epoch: u32,
    pub serial: u16,
    pub node: NodeId,
}

/// To a node's first shard.
#[derive(Debug, Serialize, Deserialize)]
#[expect(
    clippy::large_enum_variant,
    reason = "nearly all are inputs, and a box would be an allocation for each"
)]
pub enum Upward {
    Input(Input),
    /// A shard's answer to a hail. Its inputs follow.
    Report(Box<Mirror>),
    /// A link has come up, or with no node gone down. It has no stamp.
    Link(NodeId, Option<Arc<Node>>),
}

/// From the home to one shard. One lane carries all kinds, so that they keep their order.
#[derive(Debug, Serialize, Deserialize)]
pub enum Delivery {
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
    Catalogued(CatalogueChange),
    Mirror(Box<Reflection>),
    /// This node is the home from now on, if the stamp is newer than any before.
    Hail(NodeId),
    /// The home is about to hand over, so commands are to wait for the next.
    Recess,
    /// Nothing more will come of what that node was asked. It has no stamp.
    Lost(NodeId),
}

/// One shard's ends of the lanes to and from the home.
#[derive(Debug)]
pub struct Lanes {
    /// A connection has one command on it at most. While it is congested, new connections are
    /// refused and Matrix logins wait.
    pub inputs: Mailbox<(Stamp, Upward)>,
    /// While either of these is congested, the home takes no more inputs.
    pub deliveries: Mailbox<(Stamp, Delivery)>,
    /// Pools are on the home's own node, so it numbers the shards from 0.
    pub pairing: Mailbox<(Stamp, PoolOrder)>,
}

impl Lanes {
    pub fn is_home_held_back(&self) -> bool {
        self.deliveries.is_congested() || self.pairing.is_congested()
    }

    pub fn deliver_to_node(&mut self, stamp: Stamp, delivery: impl Fn() -> Delivery) {
        let (lane, first) = (&mut self.deliveries, stamp.node.first_shard());
        let shards = if lane.shards().contains(&first) {
            lane.shards()
        } else {
            stamp.node.every_shard()..stamp.node.every_shard() + 1
        };
        shards.for_each(|shard| lane.send(shard, (stamp, delivery())));
    }
}
