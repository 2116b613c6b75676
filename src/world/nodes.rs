//! The nodes that the world serves, which of them gets a new room, and their planned stops.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use muster_model::{
    Age, Announcement, ConnectionId, MatchId, Node, NodeId, NodeView, Push, player_shards,
};
use serde::{Deserialize, Serialize};
use serde_with::As;

use crate::presence;

pub trait Scope: presence::Scope {
    fn nodes(&self) -> &Nodes;
    fn nodes_mut(&mut self) -> &mut Nodes;
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Nodes {
    members: BTreeMap<NodeId, Member>,
    /// The shards of the home's node that have stopped reading their mail.
    stalled: BTreeSet<usize>,
    /// The home's lease has lapsed, or it cannot reach the other nodes.
    is_paused: bool,
    /// The world's state has been saved for the next start, and must not change any more.
    has_stopped: bool,
}

#[derive(Debug, Serialize, Deserialize)]
struct Member {
    node: Node,
    /// In all of its rooms.
    seats: usize,
    /// Set once the node drains.
    #[serde(with = "As::<Option<Age>>")]
    stop_at: Option<Instant>,
}

impl Member {
    fn relay_in(&self, region: Option<&str>) -> Option<&Arc<str>> {
        let relay = self.node.relays.iter().find(|(own, _)| Some(&**own) == region);
        relay.map(|(_, address)| address)
    }
}

impl Nodes {
    pub fn is_paused(&self) -> bool {
        self.is_paused
    }

    pub fn has_stopped(&self) -> bool {
        self.has_stopped
    }

    pub fn stop_at(&self, shard: impl Into<usize>) -> Option<Instant> {
        self.members.get(&NodeId::of_shard(shard))?.stop_at
    }

    pub fn are_all_stopping(&self) -> bool {
        self.members.values().all(|member| member.stop_at.is_some())
    }

    /// While this is false, searches keep their places and the pools' proposals are ignored.
    pub fn can_start_matches(&self) -> bool {
        !self.is_paused && !self.are_all_stopping()
    }

    /// Where the players of a region reach the rooms of this shard.
    pub fn address(&self, shard: usize, region: Option<&str>) -> Option<Arc<str>> {
        let member = self.members.get(&NodeId::of_shard(shard))?;
        member.relay_in(region).or(member.node.address.as_ref()).cloned()
    }

    pub fn room_url(&self, shard: usize) -> Option<Arc<str>> {
        self.members.get(&NodeId::of_shard(shard))?.node.room_url.clone()
    }

    /// A new room goes to the node with the fewest seats for each core, among those that serve the
    /// region if there are any.
    pub fn shard_for_room(&self, match_id: MatchId, region: Option<&str>) -> usize {
        let rank = |member: &&Member| {
            let serves_region =
                member.node.region.as_deref() == region || member.relay_in(region).is_some();
            let load =
                member.seats * NodeId::SHARDS_MAX / player_shards(member.node.shard_count).len();
            (member.stop_at.is_some(), region.is_some() && !serves_region, load)
        };
        let best = self.members.values().min_by_key(rank).expect("the home's node is a member");
        best.node.id.first_shard() + self.pick_shard(&best.node, match_id.number() as usize)
    }

    pub fn is_stalled(&self, shard: usize) -> bool {
        self.stalled.contains(&shard)
    }

    /// Deals a node's shards out in turn, and skips those that have stalled. Returns an index within
    /// the node, which is that of the first shard if all others have stalled.
    pub fn pick_shard(&self, node: &Node, turn: usize) -> usize {
        let shards = player_shards(node.shard_count);
        let mut in_turn = shards.clone().cycle().skip(turn % shards.len()).take(shards.len());
        in_turn.find(|index| !self.is_stalled(node.id.first_shard() + index)).unwrap_or(0)
    }

    /// Nodes that share a name each get their number after it.
    fn names(&self) -> Vec<String> {
        let nodes = || self.members.values().map(|member| &member.node);
        let name = |node: &Node| match nodes().filter(|other| other.name == node.name).count() {
            1 => node.name.to_string(),
            _ => format!("{}-{}", node.name, node.id.0),
        };
        nodes().map(name).collect()
    }
}

pub fn add(cx: &mut impl Scope, node: Node) {
    cx.nodes_mut().members.insert(node.id, Member { node, seats: 0, stop_at: None });
}

pub fn remove(cx: &mut impl Scope, node: NodeId) {
    cx.nodes_mut().members.remove(&node);
}

pub fn announce(cx: &mut impl Scope) {
    cx.announce(Announcement::Nodes(cx.nodes().names()));
}

pub fn add_seats(cx: &mut impl Scope, shard: usize, count: isize) {
    if let Some(member) = cx.nodes_mut().members.get_mut(&NodeId::of_shard(shard)) {
        member.seats = member.seats.saturating_add_signed(count);
    }
}

/// Returns whether the world was paused before.
pub fn set_paused(cx: &mut impl Scope, is_paused: bool) -> bool {
    std::mem::replace(&mut cx.nodes_mut().is_paused, is_paused)
}

/// Returns whether the set has changed.
pub fn set_stalled(cx: &mut impl Scope, shards: BTreeSet<usize>) -> bool {
    std::mem::replace(&mut cx.nodes_mut().stalled, shards) != cx.nodes().stalled
}

pub fn mark_stopped(cx: &mut impl Scope) {
    cx.nodes_mut().has_stopped = true;
}

/// Returns whether the node is known.
pub fn plan_stop(cx: &mut impl Scope, node: NodeId, delay: Duration) -> bool {
    let time = cx.now() + delay;
    cx.nodes_mut().members.get_mut(&node).map(|member| member.stop_at = Some(time)).is_some()
}

/// Warns connections, which must all be on one node, if that node is stopping.
pub fn tell_of_stop(cx: &mut impl Scope, connections: Vec<ConnectionId>) {
    if let Some(stop_at) = connections.first().and_then(|one| cx.nodes().stop_at(one.shard)) {
        let advice = match cx.nodes().are_all_stopping() {
            true => "and no new match will start before that",
            false => "so connect again",
        };
        let seconds = (stop_at - cx.now()).as_secs();
        let text = format!("The server is stopping within {seconds} s, {advice}");
        cx.push_to(connections, Push::Notice(text));
    }
}

pub fn describe(cx: &impl Scope) -> Vec<NodeView> {
    let view = |(member, name): (&Member, String)| NodeView {
        node: Node { name: name.into(), ..member.node.clone() },
        is_home: member.node.id == cx.rules().node.id,
        is_stopping: member.stop_at.is_some(),
        connections: cx.presence().logins_on(member.node.id).count(),
        seats: member.seats,
    };
    cx.nodes().members.values().zip(cx.nodes().names()).map(view).collect()
}
