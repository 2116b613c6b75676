//! An advert's settings and peers, and the filter that searches adverts.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::accounts::Secret;
use crate::client::Game;
use crate::ids::UserId;
use crate::json::json_bytes;
use crate::profiles::Profile;
use crate::refusal::Refusal;
use crate::timestamp::Timestamp;

const SETTINGS_BYTES_MAX: usize = 8 * 1024;

/// The password has a limit of its own because every invitation carries it.
const PASSWORD_BYTES_MAX: usize = 256;

const TAGS_BYTES_MAX: usize = 2048;

const PEERS_MAX: usize = 16;

/// Pairs of name and value. Numeric values are held as text.
pub type Tags = Vec<(String, String)>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AdvertView {
    /// The advert's match has the same number.
    pub number: u32,
    pub settings: Arc<AdvertSettings>,
    /// In order of joining, and never empty. The first peer is the host.
    pub peers: Vec<Peer>,
    pub site: RelayLocation,
    pub tags: Arc<Tags>,
    /// The id of the platform's own lobby. Zero until it is set.
    pub platform_session: u64,
    pub observer_count: usize,
    pub started_at: Option<Timestamp>,
}

/// The relay through which an advert's peers play.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RelayLocation {
    pub region: Arc<str>,
    /// The relay is on a player's machine, and the region is its id.
    pub is_lan: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AdvertSettings {
    /// The version of the game and its mods. Only players with equal versions meet.
    pub version: String,
    pub description: String,
    pub map: String,
    pub match_type: i32,
    pub players_max: usize,
    /// Defined by the game, as is `slots`.
    pub options: String,
    pub slots: String,
    pub state: i32,
    pub password: Secret,
    pub is_passworded: bool,
    pub is_visible: bool,
    pub is_joinable: bool,
    pub is_observable: bool,
    pub observer_delay: u32,
    pub observer_password: Secret,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Peer {
    pub profile: Arc<Profile>,
    pub role: PeerRole,
}

/// The game defines `race` and `team`. A negative value means unknown.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct PeerRole {
    pub race: i32,
    pub team: i32,
    pub is_playing: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AdvertPresence {
    pub profile: Arc<Profile>,
    /// 0 is offline and 1 is online. The game defines the other values.
    pub state: i32,
    pub properties: Vec<(i32, String)>,
}

/// An advert must meet every condition that is set.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct AdvertFilter {
    pub version: Option<String>,
    pub match_type: Option<i32>,
    pub tags: Tags,
    /// The LAN relays to search. `None` searches the operator's relays instead.
    pub lan_regions: Option<Vec<String>>,
    /// Lists running games that can be watched, instead of visible lobbies.
    pub is_running: bool,
    pub newest_first: bool,
    pub skipped: usize,
    pub count: Option<usize>,
}

impl AdvertView {
    /// All adverts belong to this game.
    pub const GAME: Game = Game::Rlink;
    pub const OBSERVERS_MAX: usize = 512;

    pub fn host(&self) -> UserId {
        self.peers[0].profile.user
    }

    pub fn users(&self) -> impl Iterator<Item = UserId> + Clone {
        self.peers.iter().map(|peer| peer.profile.user)
    }

    pub fn peer(&self, user: UserId) -> Option<&Peer> {
        self.peers.iter().find(|peer| peer.profile.user == user)
    }

    pub fn has_room_for(&self, count: usize) -> bool {
        self.peers.len() + count <= self.settings.players_max.min(PEERS_MAX)
    }

    pub fn is_watchable(&self) -> bool {
        self.started_at.is_some() && self.settings.is_observable && !self.site.is_lan
    }
}

impl AdvertSettings {
    /// The `state` that says that the match has started.
    pub const STARTED: i32 = 1;

    pub fn close(&mut self) {
        (self.state, self.is_visible, self.is_joinable) = (Self::STARTED, false, false);
    }

    pub fn check(&self) -> Result<(), Refusal> {
        Refusal::TooLarge.unless(self.password.text().len() <= PASSWORD_BYTES_MAX)?;
        Refusal::TooLarge.unless(json_bytes(self) <= SETTINGS_BYTES_MAX)
    }
}

pub fn check_tags(tags: &Tags) -> Result<(), Refusal> {
    Refusal::TooLarge.unless(json_bytes(tags) <= TAGS_BYTES_MAX)
}

impl AdvertFilter {
    pub fn admits(&self, advert: &AdvertView) -> bool {
        let (settings, site) = (&*advert.settings, &advert.site);
        let is_in_reach = self.lan_regions.as_ref().map_or(!site.is_lan, |regions| {
            site.is_lan && regions.iter().any(|region| region.eq_ignore_ascii_case(&site.region))
        });
        (if self.is_running { advert.is_watchable() } else { settings.is_visible })
            && self.match_type.is_none_or(|wanted| wanted == settings.match_type)
            && self.version.as_ref().is_none_or(|wanted| *wanted == settings.version)
            && is_in_reach
            && self.tags.iter().all(|tag| advert.tags.contains(tag))
    }
}
