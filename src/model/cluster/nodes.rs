//! The nodes that the world knows, and on which of them a room goes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::adverts::AdvertCommand;
use crate::ids::MatchId;
use crate::input::Command;
use crate::input::Input;
use crate::lobbies::LobbyCommand;
use crate::matchmaking::QueueCommand;
use crate::output::Announcement;
use crate::world::World;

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

#[derive(Debug)]
pub struct Site {
    node: Node,
    /// Of its rooms.
    pub seats: usize,
    /// Set once it drains.
    pub stop_at: Option<Instant>,
}

#[derive(Debug, Default)]
pub struct Sites(BTreeMap<NodeId, Site>);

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

impl Site {
    pub fn address(&self, region: Option<&str>) -> Option<Arc<str>> {
        let relay = self.node.relays.iter().find(|(own, _)| Some(&**own) == region);
        relay.map(|(_, address)| address).or(self.node.address.as_ref()).cloned()
    }

    fn serves(&self, region: Option<&str>) -> bool {
        self.node.region.as_deref() == region
            || self.node.relays.iter().any(|(own, _)| Some(&**own) == region)
    }
}

impl Sites {
    pub fn add(&mut self, node: Node) {
        self.0.insert(node.id, Site { node, seats: 0, stop_at: None });
    }

    pub fn remove(&mut self, node: NodeId) {
        self.0.remove(&node);
    }

    pub fn of_shard(&mut self, shard: impl Into<usize>) -> Option<&mut Site> {
        self.0.get_mut(&NodeId::of_shard(shard))
    }

    pub fn stop_at(&self, shard: impl Into<usize>) -> Option<Instant> {
        self.0.get(&NodeId::of_shard(shard))?.stop_at
    }

    pub fn are_all_stopping(&self) -> bool {
        self.0.values().all(|site| site.stop_at.is_some())
    }

    /// The shard for a new room: on the node with the fewest seats for each core, among those of the
    /// region if there are any.
    pub fn place(&self, match_id: MatchId, region: Option<&str>) -> usize {
        let rank = |site: &&Site| {
            (
                site.stop_at.is_some(),
                region.is_some() && !site.serves(region),
                site.seats * NodeId::SHARDS_MAX / site.node.shard_count,
            )
        };
        let Site { node, .. } =
            self.0.values().min_by_key(rank).expect("the home's own node is a site");
        node.id.first_shard() + match_id.number() as usize % node.shard_count
    }

    /// Where two have one name, each gets its number after it.
    fn names(&self) -> Vec<String> {
        let name = |Site { node, .. }: &Site| match self
            .0
            .values()
            .filter(|other| other.node.name == node.name)
            .count()
        {
            1 => node.name.to_string(),
            _ => format!("{}-{}", node.name, node.id.0),
        };
        self.0.values().map(name).collect()
    }
}

impl World {
    pub(crate) fn survey_nodes(&self) -> Vec<NodeView> {
        let view = |(site, name): (&Site, String)| NodeView {
            node: Node { name: name.into(), ..site.node.clone() },
            is_home: site.node.id == self.rules.node.id,
            is_stopping: site.stop_at.is_some(),
            connections: self.presence.logins_on(site.node.id).count(),
            seats: site.seats,
        };
        self.sites.0.values().zip(self.sites.names()).map(view).collect()
    }

    pub(super) fn announce_nodes(&mut self) {
        self.announce(Announcement::Nodes(self.sites.names()));
    }
}

impl Input {
    pub fn needs_lease(&self) -> bool {
        matches!(self, Self::Command { command, .. } if command.needs_lease())
    }
}

impl Command {
    /// Two homes that both took it could put a player in two places.
    pub fn needs_lease(&self) -> bool {
        match self {
            Command::Queue(command) => {
                matches!(command, QueueCommand::Join(_) | QueueCommand::Accept)
            }
            Command::Lobby(command) => !matches!(
                command,
                LobbyCommand::Query { .. } | LobbyCommand::Describe | LobbyCommand::EndMatch(_)
            ),
            Command::Advert(command) => {
                use AdvertCommand::*;
                matches!(
                    command,
                    Host { .. } | Update(..) | SetState(..) | Join { .. } | AddPeers(..)
                )
            }
            _ => false,
        }
    }
}
