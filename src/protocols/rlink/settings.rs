//! RLink's settings on one shard, and the look-ups of relays, queues and ladders in them.

use std::net::IpAddr;
use std::sync::Arc;

use uuid::Uuid;

use super::catalogues::Catalogues;
use crate::protocols::AddressLimits;
use muster_model::{QueueId, QueueRules};

#[derive(Debug)]
pub struct RlinkSettings {
    /// The launcher expects the same id under every host name.
    pub server_id: Uuid,
    pub root_certificate: String,
    /// Signs the links to cloud files.
    pub cloud_key: [u8; 16],
    pub relays: Vec<Relay>,
    /// The host of any relay that has no address of its own.
    pub public_host: Option<String>,
    pub queues: Vec<QueueEntry>,
    /// Whether the operator has listed queues. If so, the catalogue's map pools do not apply.
    pub has_configured_queues: bool,
    pub catalogues: Arc<Catalogues>,
    /// Pairs of an alias and the match type that it stands for.
    pub aliases: Vec<(i32, i32)>,
    pub ladders: Vec<LadderEntry>,
    pub requests_per_minute: u32,
    pub game_message_as_array: bool,
    pub translate_invitation_reply: bool,
    pub per_address: AddressLimits,
}

/// One of the game's own relays, a `BattleServer.exe`.
#[derive(Clone, Debug)]
pub struct Relay {
    pub region: Arc<str>,
    pub name: Option<String>,
    pub host: Option<String>,
    pub ports: [u16; 3],
    /// If set, it gets no new lobbies or matches. Those that are on it stay there.
    pub is_down: bool,
}

/// A relay as one client can reach it.
#[derive(Debug, Default)]
pub struct RelayAddress {
    pub region: Arc<str>,
    pub name: Option<String>,
    pub host: String,
    pub ports: [u16; 3],
}

#[derive(Debug)]
pub struct QueueEntry {
    pub match_type: i32,
    pub rules: Arc<QueueRules>,
}

#[derive(Debug)]
pub struct LadderEntry {
    pub id: i32,
    pub name: Arc<str>,
}

impl Relay {
    pub const DEFAULT_PORTS: [u16; 3] = [27012, 27112, 27212];
}

impl RlinkSettings {
    /// With no relays configured, every region is served from this host.
    pub(super) fn relay(&self, region: &Arc<str>, local: IpAddr) -> Option<RelayAddress> {
        let relay = self.relays.iter().find(|relay| relay.region == *region);
        // Another machine cannot reach a loopback address.
        let is_reachable = |host: &&String| {
            local.is_loopback() || host.parse().map_or(true, |ip: IpAddr| !ip.is_loopback())
        };
        let own_host = relay.and_then(|relay| relay.host.as_ref());
        let host = own_host.into_iter().chain(&self.public_host).find(is_reachable);
        (relay.is_some() || self.relays.is_empty()).then(|| RelayAddress {
            region: region.clone(),
            name: relay.map_or(Some("Muster".to_owned()), |relay| relay.name.clone()),
            host: host.cloned().unwrap_or_else(|| local.to_string()),
            ports: relay.map_or(Relay::DEFAULT_PORTS, |relay| relay.ports),
        })
    }

    pub(super) fn all_relays(&self, local: IpAddr) -> Vec<RelayAddress> {
        let regions =
            self.relays.iter().filter(|relay| !relay.is_down).map(|relay| relay.region.clone());
        let regions = regions.chain(self.relays.is_empty().then(Arc::default));
        regions.filter_map(|region| self.relay(&region, local)).collect()
    }

    /// Where a new lobby goes: to the region that was asked for, or to the first that works if that
    /// one is down or none was named. `None` for an unknown region.
    pub(super) fn working_region(&self, wanted: &str) -> Option<Arc<str>> {
        if self.relays.is_empty() {
            return Some(wanted.into());
        }
        let named = self.relays.iter().find(|relay| *relay.region == *wanted);
        if named.is_none() && !wanted.is_empty() {
            return None;
        }
        let working = named.into_iter().chain(&self.relays).find(|relay| !relay.is_down);
        working.map(|relay| relay.region.clone())
    }

    /// A match type can be both an alias of a 1v1 and a team queue of its own, as 20 is. It then
    /// stands for both, and a party fits only the second.
    pub(super) fn queues_of(&self, match_type: i32) -> Vec<&QueueEntry> {
        let find = |kind| self.queues.iter().find(|queue| queue.match_type == kind);
        let Some(&(_, target)) = self.aliases.iter().find(|alias| alias.0 == match_type) else {
            return Vec::from_iter(find(match_type));
        };
        let is_solo = |queue: &QueueEntry| queue.rules.shape.team_size == 1;
        let team_queue = find(match_type)
            .filter(|team_queue| !is_solo(team_queue) && find(target).is_some_and(is_solo));
        find(target).into_iter().chain(team_queue).collect()
    }

    pub(super) fn queue_by_id(&self, id: QueueId) -> Option<&QueueEntry> {
        self.queues.iter().find(|queue| queue.rules.id == id)
    }

    pub(super) fn ladder(&self, id: i32) -> Option<&LadderEntry> {
        self.ladders.iter().find(|ladder| ladder.id == id)
    }

    /// Returns 0 if there is no such ladder.
    pub(super) fn ladder_id(&self, name: Option<&str>) -> i32 {
        self.ladders.iter().find(|ladder| Some(&*ladder.name) == name).map_or(0, |ladder| ladder.id)
    }
}
