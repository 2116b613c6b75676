//! The nodes that a home serves. It invites each, which joins once all its shards have reported.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_with::As;

use super::home_lanes::{FromHome, HomeLanes, Stamp};
use muster_model::{Age, Input, Node, NodeId};
use muster_world::Mirror;

/// How long a new home waits for reports. The players of a node that reports later are logged out.
const GATHERING_TIME: Duration = Duration::from_secs(3);

/// A node that has reported, with its mirrors and the inputs that have followed them.
pub type Arrival = (Node, Vec<Mirror>, Vec<Input>);

#[derive(Serialize, Deserialize)]
struct NodeEntry {
    node: Arc<Node>,
    stamp: Stamp,
    /// The mirrors and inputs that have arrived so far. `None` once the node has joined.
    waiting: Option<(Vec<Mirror>, Vec<Input>)>,
}

#[derive(Serialize, Deserialize)]
pub struct NodeTable {
    local: NodeId,
    last_stamp: Stamp,
    nodes: BTreeMap<NodeId, NodeEntry>,
    /// Set until the world has been rebuilt.
    #[serde(with = "As::<Option<Age>>")]
    gather_until: Option<Instant>,
}

impl NodeEntry {
    fn has_reported(&self) -> bool {
        self.waiting.as_ref().is_some_and(|(mirrors, _)| mirrors.len() >= self.node.shard_count)
    }
}

impl NodeTable {
    /// For a server outside a cluster, whose one node has joined from the start.
    pub fn alone(node: Node) -> Self {
        let entry = NodeEntry { node: node.into(), stamp: Stamp::default(), waiting: None };
        let (local, last_stamp) = (entry.node.id, entry.stamp);
        Self { local, last_stamp, nodes: [(local, entry)].into(), gather_until: None }
    }

    pub fn gathering(local: NodeId, epoch: u32, now: Instant) -> Self {
        let last_stamp = Stamp { epoch, ..Stamp::default() };
        Self { local, last_stamp, nodes: BTreeMap::new(), gather_until: Some(now + GATHERING_TIME) }
    }

    pub fn epoch(&self) -> u32 {
        self.last_stamp.epoch
    }

    /// If true, the home must start a new epoch before the stamps' serials run out.
    pub fn is_short_of_serials(&self) -> bool {
        self.last_stamp.serial > u16::MAX / 2
    }

    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        self.gather_until.filter(|&time| time > now)
    }

    pub fn invite(&mut self, node: Arc<Node>, lanes: &mut HomeLanes) {
        let serial = self.last_stamp.serial.saturating_add(1);
        self.last_stamp = Stamp { serial, node: node.id, ..self.last_stamp };
        lanes.deliver_to_node(self.last_stamp, || FromHome::Invite(self.local));
        let entry = NodeEntry { node, stamp: self.last_stamp, waiting: Some(Default::default()) };
        self.nodes.insert(entry.node.id, entry);
    }

    /// Returns whether the node had joined.
    pub fn remove(&mut self, node: NodeId) -> bool {
        self.nodes.remove(&node).is_some_and(|entry| entry.waiting.is_none())
    }

    /// Returns the input if its node has joined. Otherwise keeps it, or drops it if the stamp is
    /// old.
    pub fn take_input(&mut self, stamp: Stamp, input: Input) -> Option<Input> {
        let Some((_, inputs)) = &mut self.current(stamp)?.waiting else { return Some(input) };
        inputs.push(input);
        None
    }

    pub fn take_report(&mut self, stamp: Stamp, mirror: Mirror) {
        if let Some(NodeEntry { waiting: Some((mirrors, _)), .. }) = self.current(stamp) {
            mirrors.push(mirror);
        }
    }

    /// Returns the nodes to rebuild the world from, once all have reported or the time is up.
    pub fn finish_gathering(&mut self, now: Instant) -> Option<Vec<Arrival>> {
        let is_over = |time: &mut Instant| {
            self.nodes
                .values()
                .all(|one| one.has_reported() || now >= *time && one.node.id != self.local)
        };
        self.gather_until.take_if(is_over)?;
        Some(std::iter::from_fn(|| self.next_arrival()).collect())
    }

    pub fn has_arrival(&self) -> bool {
        self.gather_until.is_none() && self.nodes.values().any(NodeEntry::has_reported)
    }

    /// Returns a node that has reported, and marks it as joined.
    pub fn next_arrival(&mut self) -> Option<Arrival> {
        let entry = self.nodes.values_mut().find(|entry| entry.has_reported())?;
        entry.waiting.take().map(|(mirrors, inputs)| (Node::clone(&entry.node), mirrors, inputs))
    }

    /// `None` unless the node has joined.
    pub fn stamp_of(&self, node: NodeId) -> Option<Stamp> {
        self.nodes.get(&node).filter(|entry| entry.waiting.is_none()).map(|entry| entry.stamp)
    }

    pub fn stamps(&self) -> impl Iterator<Item = Stamp> {
        self.nodes.values().filter(|entry| entry.waiting.is_none()).map(|entry| entry.stamp)
    }

    fn current(&mut self, stamp: Stamp) -> Option<&mut NodeEntry> {
        self.nodes.get_mut(&stamp.node).filter(|entry| entry.stamp == stamp)
    }
}
