//! The nodes that a home serves. Each is hailed, and joins once all its shards have reported.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::lanes::{Delivery, Lanes, Stamp};
use muster_model::{Input, Mirror, Node, NodeId};

/// How long a new home waits for the other nodes' reports. One that is later loses its logins.
const GATHERING_TIME: Duration = Duration::from_secs(3);

/// A node that has reported, with its mirrors and the inputs that have followed them.
pub type Arrival = (Node, Vec<Mirror>, Vec<Input>);

struct Member {
    node: Arc<Node>,
    stamp: Stamp,
    /// Until it has joined.
    waiting: Option<(Vec<Mirror>, Vec<Input>)>,
}

pub struct Members {
    own: NodeId,
    last_stamp: Stamp,
    nodes: BTreeMap<NodeId, Member>,
    /// Set until the world has been rebuilt.
    gather_until: Option<Instant>,
}

impl Member {
    fn has_reported(&self) -> bool {
        self.waiting.as_ref().is_some_and(|(mirrors, _)| mirrors.len() >= self.node.shard_count)
    }
}

impl Members {
    /// For a server on its own, which needs no hail.
    pub fn alone(node: Node) -> Self {
        let member = Member { node: node.into(), stamp: Stamp::default(), waiting: None };
        Self {
            own: member.node.id,
            last_stamp: member.stamp,
            nodes: [(member.node.id, member)].into(),
            gather_until: None,
        }
    }

    pub fn gathering(own: NodeId, epoch: u32, now: Instant) -> Self {
        let last_stamp = Stamp { epoch, ..Stamp::default() };
        Self { own, last_stamp, nodes: BTreeMap::new(), gather_until: Some(now + GATHERING_TIME) }
    }

    pub fn epoch(&self) -> u32 {
        self.last_stamp.epoch
    }

    /// The epoch must end before its serials do.
    pub fn is_worn_out(&self) -> bool {
        self.last_stamp.serial > u16::MAX / 2
    }

    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        self.gather_until.filter(|&time| time > now)
    }

    pub fn hail(&mut self, node: Arc<Node>, lanes: &mut Lanes) {
        self.last_stamp = Stamp {
            serial: self.last_stamp.serial.saturating_add(1),
            node: node.id,
            ..self.last_stamp
        };
        lanes.deliver_to_node(self.last_stamp, || Delivery::Hail(self.own));
        self.nodes.insert(
            node.id,
            Member { node, stamp: self.last_stamp, waiting: Some(Default::default()) },
        );
    }

    /// Returns whether it had joined.
    pub fn remove(&mut self, node: NodeId) -> bool {
        self.nodes.remove(&node).is_some_and(|member| member.waiting.is_none())
    }

    /// Returns it if it is for the world now.
    pub fn take_input(&mut self, stamp: Stamp, input: Input) -> Option<Input> {
        let Some((_, inputs)) = &mut self.current(stamp)?.waiting else { return Some(input) };
        inputs.push(input);
        None
    }

    pub fn take_report(&mut self, stamp: Stamp, mirror: Mirror) {
        if let Some(Member { waiting: Some((mirrors, _)), .. }) = self.current(stamp) {
            mirrors.push(mirror);
        }
    }

    /// The first nodes, once they have all reported or the time is up.
    pub fn finish_gathering(&mut self, now: Instant) -> Option<Vec<Arrival>> {
        let is_over = |time: &mut Instant| {
            self.nodes
                .values()
                .all(|one| one.has_reported() || now >= *time && one.node.id != self.own)
        };
        self.gather_until.take_if(is_over)?;
        Some(std::iter::from_fn(|| self.next_arrival()).collect())
    }

    pub fn has_arrival(&self) -> bool {
        self.gather_until.is_none() && self.nodes.values().any(Member::has_reported)
    }

    /// It counts as joined from now on.
    pub fn next_arrival(&mut self) -> Option<Arrival> {
        let member = self.nodes.values_mut().find(|member| member.has_reported())?;
        member.waiting.take().map(|(mirrors, inputs)| (Node::clone(&member.node), mirrors, inputs))
    }

    /// For a node that has joined.
    pub fn stamp_of(&self, node: NodeId) -> Option<Stamp> {
        self.nodes.get(&node).filter(|member| member.waiting.is_none()).map(|member| member.stamp)
    }

    pub fn stamps(&self) -> impl Iterator<Item = Stamp> {
        self.nodes.values().filter(|member| member.waiting.is_none()).map(|member| member.stamp)
    }

    fn current(&mut self, stamp: Stamp) -> Option<&mut Member> {
        self.nodes.get_mut(&stamp.node).filter(|member| member.stamp == stamp)
    }
}
