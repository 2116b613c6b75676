//! The servers of a cluster.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The high bits of its shards' numbers. A server on its own is node 0, and no other is.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct NodeId(pub u8);

/// What a node tells the others of itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Node {
    pub id: NodeId,
    pub name: Arc<str>,
    pub shard_count: usize,
    pub region: Option<Arc<str>>,
    /// Of its Matrix port. A server on its own leaves that to each player's shard.
    pub address: Option<Arc<str>>,
    /// By region, other ways to that port.
    pub relays: Vec<(Arc<str>, Arc<str>)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct NodeView {
    pub node: Node,
    pub is_home: bool,
    pub is_stopping: bool,
    /// Those that are logged in.
    pub connections: usize,
    pub seats: usize,
}

impl NodeId {
    const SHARD_BITS: u32 = 10;
    pub const MAX: Self = Self((u16::MAX >> Self::SHARD_BITS) as u8);
    /// In a cluster, where one more number stands for all of a node's shards.
    pub const SHARDS_MAX: usize = (1 << Self::SHARD_BITS) - 1;
    /// In a cluster, all the shards of all other nodes.
    pub const ABROAD: usize = Self(0).every_shard();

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
