//! Tracks which nodes a shard can forward calls to, and which calls wait for each.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use muster_model::{ConnectionId, NodeId};

#[derive(Serialize, Deserialize)]
pub struct ReachableNodes {
    /// The first is this shard's node.
    nodes: Vec<NodeId>,
    waiting: FxHashMap<ConnectionId, NodeId>,
}

impl ReachableNodes {
    pub fn new(own_shard: usize) -> Self {
        Self { nodes: vec![NodeId::of_shard(own_shard)], waiting: FxHashMap::default() }
    }

    pub fn has(&self, shard: usize) -> bool {
        self.nodes.contains(&NodeId::of_shard(shard))
    }

    pub fn note_call(&mut self, from: ConnectionId, shard: usize) {
        if NodeId::of_shard(shard) != self.nodes[0] {
            self.waiting.insert(from, NodeId::of_shard(shard));
        }
    }

    pub fn note_end(&mut self, caller: ConnectionId) {
        self.waiting.remove(&caller);
    }

    pub fn add(&mut self, node: NodeId) {
        self.nodes.push(node);
    }

    /// Returns the connections that were waiting for that node.
    pub fn remove(&mut self, node: NodeId) -> impl Iterator<Item = ConnectionId> {
        self.nodes.retain(|&other| other != node);
        self.waiting.extract_if(move |_, asked| *asked == node).map(|(caller, _)| caller)
    }
}
