//! Matchmaking for clients that poll, and the match that a poll returns.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{AdvertSettings, Peer, PeerRole, RelayLocation};
use crate::ids::{MatchId, QueueId, UserId};
use crate::matchmaking::{PreferenceEdit, QueueRef};

#[derive(Debug, Serialize, Deserialize)]
pub struct Poll {
    pub queues: Vec<QueueId>,
    pub preferences: PreferenceEdit,
    /// The advert of the caller's party. A player who is alone may name one that does not exist.
    pub party: Option<u32>,
    /// What each member of the party wants to play in each queue.
    pub races: Vec<(QueueId, UserId, i32)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PollAnswer {
    /// The caller's match. Only the host gets it before the match's advert exists.
    pub found: Option<Arc<Automatch>>,
    /// Time since the first poll of this search.
    pub waited: Duration,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Automatch {
    pub id: MatchId,
    pub queue: QueueRef,
    pub ladder: Option<Arc<str>>,
    pub team_count: u8,
    pub map: Arc<str>,
    pub region: Arc<str>,
    /// The first peer is the host.
    pub peers: Vec<Peer>,
}

impl Automatch {
    /// The match type of every advert that a queue makes.
    pub const MATCH_TYPE: i32 = 19;

    pub fn site(&self) -> RelayLocation {
        RelayLocation { region: self.region.clone(), is_lan: false }
    }

    pub fn team_size(&self) -> usize {
        self.peers.len() / usize::from(self.team_count)
    }

    pub fn role_of(&self, user: UserId) -> Option<PeerRole> {
        self.peers.iter().find(|peer| peer.profile.user == user).map(|peer| peer.role)
    }

    pub fn users(&self) -> impl Iterator<Item = UserId> {
        self.peers.iter().map(|peer| peer.profile.user)
    }

    pub fn host(&self) -> UserId {
        self.peers[0].profile.user
    }

    pub fn apply_to(&self, settings: &mut AdvertSettings) {
        (settings.match_type, settings.players_max) = (Self::MATCH_TYPE, self.peers.len());
        (settings.map, settings.is_joinable) = (self.map.to_string(), true);
    }
}
