//! The servers of a cluster.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A node's number: the high bits of its shards' numbers. Node 0 is a server without a cluster.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct NodeId(pub u8);

/// What a node tells the other nodes about itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Node {
    pub id: NodeId,
    pub name: Arc<str>,
    pub shard_count: usize,
    pub region: Option<Arc<str>>,
    /// The address of the node's Matrix port. Without a cluster, each player's shard supplies it.
    pub address: Option<Arc<str>>,
    /// Where its rooms are reached over WebSocket, unless that is the lobby's own listener.
    pub room_url: Option<Arc<str>>,
    /// Other addresses that lead to the Matrix port, by region.
    pub relays: Vec<(Arc<str>, Arc<str>)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct NodeView {
    pub node: Node,
    pub is_home: bool,
    pub is_stopping: bool,
    /// Counts only logged-in connections.
    pub connections: usize,
    pub seats: usize,
}

/// From this many shards on, a node keeps its first for the home alone.
const SHARDS_FOR_DEDICATED_HOME: usize = 8;

/// The indices of a node's shards that take connections, rooms, live streams and pools.
pub fn player_shards(shard_count: usize) -> Range<usize> {
    usize::from(shard_count >= SHARDS_FOR_DEDICATED_HOME)..shard_count
}

impl NodeId {
    const SHARD_BITS: u32 = 10;
    pub const MAX: Self = Self((u16::MAX >> Self::SHARD_BITS) as u8);
    /// The most shards of a node in a cluster. The next number addresses all of the node's shards.
    pub const SHARDS_MAX: usize = (1 << Self::SHARD_BITS) - 1;
    /// The shard number that addresses all shards of all other nodes in a cluster.
    pub const OTHER_NODES: usize = Self(0).every_shard();

    pub fn of_shard(shard: impl Into<usize>) -> Self {
        Self((shard.into() >> Self::SHARD_BITS) as u8)
    }

    pub const fn first_shard(self) -> usize {
        (self.0 as usize) << Self::SHARD_BITS
    }

    pub const fn every_shard(self) -> usize {
        self.first_shard() + Self::SHARDS_MAX
    }

    pub fn is_alone(self) -> bool {
        self.0 == 0
    }
}
