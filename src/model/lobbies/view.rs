//! A lobby's settings and members, and the filter that searches lobbies.

use std::net::IpAddr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Setup;
use crate::accounts::Secret;
use crate::client::Game;
use crate::ids::{LobbyId, MatchId, Person, QueueId, UserId};
use crate::json::{JsonObject, json_bytes};
use crate::presence::{UserView, replace};
use crate::refusal::Refusal;

const SETTINGS_BYTES_MAX: usize = 32 * 1024;

/// Limits the settings that are sent to users outside the lobby.
const SUMMARY_BYTES_MAX: usize = 2048;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LobbyView {
    pub id: LobbyId,
    pub game: Game,
    /// `None` if the server hosts the lobby.
    pub host: Option<Person>,
    /// In order of joining, without the host.
    pub members: Vec<Person>,
    /// The members who are not spectators.
    pub players: Vec<UserId>,
    /// The match that is being played, or else the next one.
    pub match_id: MatchId,
    pub is_playing: bool,
    pub queue: Option<QueueId>,
    pub settings: Arc<LobbySettings>,
    pub revision: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LobbySettings {
    pub name: String,
    pub tags: Vec<String>,
    pub host_data: JsonObject,
    pub options: JsonObject,
    pub password: Option<Secret>,
    pub is_locked: bool,
    pub is_public: bool,
    pub is_rated: bool,
    /// The host is asked before each join.
    pub vets_joins: bool,
    pub match_type: Option<String>,
    pub game_name: Option<String>,
    pub game_version: Option<String>,
    pub map: Option<String>,
    pub engine: Option<EngineSetup>,
}

/// How members connect their game engine to the host's. The game defines the hashes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EngineSetup {
    pub name: String,
    pub version: String,
    /// The address of the host's connection, as the server sees it.
    pub address: IpAddr,
    /// The address that the host reports for its local network.
    #[serde(default)]
    pub lan_address: Option<IpAddr>,
    /// The public name of the server that the host is connected to.
    #[serde(default)]
    pub server_address: Option<String>,
    pub port: u16,
    pub is_replay: bool,
    pub players_max: u32,
    pub rank_min: u32,
    pub spectator_count: u32,
    pub game_hash: i64,
    pub map_hash: i64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct LobbyEdit {
    pub name: Option<String>,
    pub tags: Option<Vec<String>>,
    pub host_data: Option<JsonObject>,
    pub options: Option<JsonObject>,
    pub password: Option<Option<Secret>>,
    pub is_locked: Option<bool>,
    pub is_public: Option<bool>,
    pub is_rated: Option<bool>,
    pub match_type: Option<String>,
    pub game_name: Option<String>,
    pub game_version: Option<String>,
    pub map: Option<String>,
    pub map_hash: Option<i64>,
    pub spectator_count: Option<u32>,
}

/// A lobby must meet every condition that is set.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct LobbyFilter {
    pub is_playing: Option<bool>,
    pub has_password: Option<bool>,
    pub is_locked: Option<bool>,
    pub is_public: Option<bool>,
    pub is_rated: Option<bool>,
    pub game_name: Option<String>,
    pub game_version: Option<String>,
    pub match_types: Vec<String>,
    pub all_tags: Vec<String>,
    pub any_tags: Vec<String>,
    pub no_tags: Vec<String>,
    pub players_min: Option<i64>,
    pub players_max: Option<i64>,
}

/// What a user is sent on entering a lobby.
#[derive(Debug, Serialize, Deserialize)]
pub struct LobbyEntry {
    pub lobby: Arc<LobbyView>,
    /// The host and the members, the newcomer included.
    pub users: Vec<Arc<UserView>>,
    pub setup: Arc<Setup>,
    pub secret: Secret,
}

impl LobbyView {
    /// Whether a queue has taken over this battle for one match.
    pub fn is_used_by_queue(&self) -> bool {
        self.queue.is_some() && self.settings.is_battle()
    }

    /// Whether a queue's match is about to start here, with only its players and fixed teams.
    pub fn is_reserved(&self) -> bool {
        self.is_used_by_queue() && !self.is_playing
    }

    pub fn host_id(&self) -> Option<UserId> {
        self.host.as_ref().map(|host| host.id)
    }

    /// The host, then the members.
    pub fn audience(&self) -> impl Iterator<Item = UserId> {
        self.host.iter().chain(&self.members).map(|person| person.id)
    }
}

impl LobbySettings {
    /// A battle is a lobby whose members connect their engine to the host's.
    pub fn is_battle(&self) -> bool {
        self.engine.is_some()
    }

    pub fn check(&self) -> Result<(), Refusal> {
        Refusal::NoName.unless(!self.name.trim().is_empty())?;
        Refusal::TooLarge.unless(
            self.summary_bytes() <= SUMMARY_BYTES_MAX && json_bytes(self) <= SETTINGS_BYTES_MAX,
        )
    }

    /// The host's own words, which users outside the lobby read.
    pub fn listed_text(&self) -> impl PartialEq {
        (&self.name, &self.tags, [&self.match_type, &self.game_name, &self.game_version, &self.map])
    }

    pub fn summary_bytes(&self) -> usize {
        let names = [&self.match_type, &self.game_name, &self.game_version, &self.map];
        json_bytes(&(&self.name, &self.tags, names, &self.engine))
    }
}

impl LobbyEdit {
    pub fn apply(self, old: &LobbySettings) -> Result<LobbySettings, Refusal> {
        let mut new = old.clone();
        replace(&mut new.name, self.name);
        replace(&mut new.tags, self.tags);
        replace(&mut new.host_data, self.host_data);
        replace(&mut new.options, self.options);
        replace(&mut new.password, self.password);
        replace(&mut new.is_locked, self.is_locked);
        replace(&mut new.is_public, self.is_public);
        replace(&mut new.is_rated, self.is_rated);
        replace(&mut new.match_type, self.match_type.map(Some));
        replace(&mut new.game_name, self.game_name.map(Some));
        replace(&mut new.game_version, self.game_version.map(Some));
        replace(&mut new.map, self.map.map(Some));
        if let Some(engine) = &mut new.engine {
            replace(&mut engine.map_hash, self.map_hash);
            replace(&mut engine.spectator_count, self.spectator_count);
        }
        new.check().map(|()| new)
    }
}

impl LobbyFilter {
    /// Bounds the cost of a filter, which is checked against every lobby.
    const TERMS_MAX: usize = 64;

    pub fn check(&self) -> Result<(), Refusal> {
        Refusal::TooMany.unless(self.term_count() <= Self::TERMS_MAX)
    }

    pub fn term_count(&self) -> usize {
        [&self.match_types, &self.all_tags, &self.any_tags, &self.no_tags]
            .map(Vec::len)
            .iter()
            .sum()
    }

    pub fn admits(&self, lobby: &LobbyView) -> bool {
        let (settings, players) = (&*lobby.settings, lobby.players.len() as i64);
        let flags = [
            (self.is_playing, lobby.is_playing),
            (self.has_password, settings.password.is_some()),
            (self.is_locked, settings.is_locked),
            (self.is_public, settings.is_public),
            (self.is_rated, settings.is_rated),
        ];
        let names =
            [(&self.game_name, &settings.game_name), (&self.game_version, &settings.game_version)];
        let has_tag = |tag| settings.tags.contains(tag);
        flags.iter().all(|&(wanted, actual)| wanted.is_none_or(|wanted| wanted == actual))
            && names.iter().all(|(wanted, actual)| wanted.is_none() || wanted == actual)
            && (self.match_types.is_empty()
                || settings.match_type.as_ref().is_some_and(|kind| self.match_types.contains(kind)))
            && self.all_tags.iter().all(has_tag)
            && (self.any_tags.is_empty() || self.any_tags.iter().any(has_tag))
            && !self.no_tags.iter().any(has_tag)
            && (self.players_min.unwrap_or(0)..=self.players_max.unwrap_or(i64::MAX))
                .contains(&players)
    }
}
