//! Which nodes' sessions a shard can reach, and who waits for one of them.

use rustc_hash::FxHashMap;

use muster_model::{ConnectionId, NodeId};

pub struct Reach {
    /// Its own is the first.
    nodes: Vec<NodeId>,
    waiting: FxHashMap<ConnectionId, NodeId>,
}

impl Reach {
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

    /// Returns those who will get no answer.
    pub fn remove(&mut self, node: NodeId) -> impl Iterator<Item = ConnectionId> {
        self.nodes.retain(|&other| other != node);
        self.waiting.extract_if(move |_, asked| *asked == node).map(|(caller, _)| caller)
    }
}
