//! A queue's configuration.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::accounts::Role;
use crate::client::Game;
use crate::ids::QueueId;
use crate::pairing::{Shape, Tuning};
use crate::recordings::BroadcastRules;

#[derive(Debug, Serialize, Deserialize)]
pub struct QueueRules {
    pub id: QueueId,
    pub name: Arc<str>,
    pub game: Game,
    pub host: MatchHost,
    /// Players learn of a match only by polling, and one of them must then open its advert.
    pub is_polled: bool,
    /// Its rooms refuse connections that others could read or forge.
    pub requires_sealing: bool,
    pub autohosts: AutohostRules,
    /// How long a service has to give a match its server.
    pub allocation_time: Duration,
    pub shape: Shape,
    pub tuning: Tuning,
    /// For a winner-stays queue, how many of its matches run at once.
    pub challenge: Option<u8>,
    /// `None` if the queue's matches are unrated.
    pub ladder: Option<Arc<str>>,
    pub conditions: Conditions,
    /// The party sizes that both `conditions` and the team size allow.
    pub party_sizes: RangeInclusive<u8>,
    /// Never empty.
    pub maps: Vec<Arc<str>>,
    pub settings: Arc<BTreeMap<String, String>>,
    /// The regions of the queue's relays. At most 32.
    pub regions: Vec<Arc<str>>,
    /// A region suits a player whose ping to it is no more than this.
    pub ping_max: u16,
    /// The time to accept a match. With `None`, a match starts as soon as it is found.
    pub ready_check: Option<Duration>,
    /// The penalties for the first dodge, the second and so on.
    pub dodge_penalties: Vec<Duration>,
    /// Abandoning a match is penalised like a dodge.
    pub leaving_is_dodge: bool,
    /// How matches are recorded and shown to spectators. Applies only to relay rooms.
    pub broadcast_rules: Option<BroadcastRules>,
}

/// Settings of a queue whose matches run on autohosts.
#[derive(Debug, Serialize, Deserialize)]
pub struct AutohostRules {
    /// The bots that may host. An empty list allows any bot whose battle is open.
    pub names: Vec<String>,
    /// The game's name, with or without its version.
    pub game_name: Option<String>,
    /// How long players have to get the match's content.
    pub sync_time: Duration,
}

/// Who runs a queue's matches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MatchHost {
    /// A Matrix room on this server.
    #[default]
    Relay,
    /// The idle lobby of a bot.
    Autohost,
    /// The player who has waited longest, in a new lobby.
    Player,
    /// A game server that the studio's allocator names.
    Service,
}

/// Who may join a queue, checked on joining. The field names are configuration keys.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Conditions {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rating_min: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rating_max: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub party_size_min: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub party_size_max: Option<u8>,
    /// A player or party that does not fill a team may join.
    pub partial_teams: bool,
    /// Every player needs a clan tag, and a party's members need the same one.
    pub clan_only: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
}

impl Default for Conditions {
    fn default() -> Self {
        Self {
            rating_min: None,
            rating_max: None,
            party_size_min: None,
            party_size_max: None,
            partial_teams: true,
            clan_only: false,
            role: None,
        }
    }
}
