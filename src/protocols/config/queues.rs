//! The `[[queues]]` tables of the configuration file.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::InvalidValue;
use super::ladders::LadderConfig;
use muster_model::pairing::{Shape, Tuning};
use muster_model::{
    AutohostRules, BroadcastRules, Conditions, Game, MatchHost, QueueId, QueueRules,
};

/// Higher ids are reserved for the queues that protocols add.
pub const ID_MAX: u32 = i32::MAX as u32;
const NAME_BYTES_MAX: usize = 64;
const TEAM_SIZE_MAX: u8 = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QueueConfig {
    id: u32,
    pub name: String,
    #[serde(default = "number::<_, 1>")]
    team_size: u8,
    team_size_min: Option<u8>,
    #[serde(default = "number::<_, 2>")]
    team_count: u8,
    #[serde(default = "default_maps")]
    maps: Vec<String>,
    #[serde(default = "number::<_, 15>")]
    ready_seconds: u32,
    #[serde(default)]
    dodge_penalty_seconds: Penalties,
    #[serde(default)]
    leaving_is_dodge: bool,
    #[serde(default)]
    host: MatchHost,
    #[serde(default)]
    hosts: Vec<String>,
    game: Option<String>,
    #[serde(default = "default_sync_seconds")]
    sync_seconds: NonZeroU16,
    #[serde(default = "default_allocation_seconds")]
    allocation_seconds: NonZeroU16,
    #[serde(default = "yes")]
    rated: bool,
    ladder: Option<String>,
    #[serde(default = "number::<_, 120>")]
    ping_max: u16,
    #[serde(default)]
    winner_stays: bool,
    #[serde(default = "number::<_, 1>")]
    tables: u8,
    #[serde(default)]
    record: bool,
    #[serde(default)]
    spectate: bool,
    #[serde(default)]
    spectator_delay_seconds: u16,
    #[serde(default)]
    public_messages: bool,
    #[serde(default)]
    require_sealing: bool,
    #[serde(default)]
    conditions: Conditions,
    #[serde(default)]
    pairing: Tuning,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    settings: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected seconds, or a list of them for each further dodge")]
enum Penalties {
    Flat(u32),
    Rising(Vec<u32>),
}

impl Default for Penalties {
    fn default() -> Self {
        Self::Rising(vec![0, 30, 120, 600])
    }
}

pub(super) fn number<T: From<u8>, const N: u8>() -> T {
    N.into()
}

fn yes() -> bool {
    true
}

fn default_maps() -> Vec<String> {
    vec!["default".to_owned()]
}

fn default_sync_seconds() -> NonZeroU16 {
    NonZeroU16::new(45).expect("it is positive")
}

fn default_allocation_seconds() -> NonZeroU16 {
    NonZeroU16::new(30).expect("it is positive")
}

pub fn defaults() -> Vec<QueueConfig> {
    let queue = |(id, name, team_size): (u32, &str, u8)| {
        let table = toml::toml! { id = id name = name team_size = team_size };
        table.try_into().expect("a queue needs no other key")
    };
    [(1, "duel", 1), (2, "doubles", 2), (3, "squads", 4)].map(queue).into()
}

pub fn check(queues: &[QueueConfig], ladders: &[LadderConfig]) -> Result<(), InvalidValue> {
    for (index, queue) in queues.iter().enumerate() {
        let problem = (queue.identity_problem(&queues[..index]))
            .or_else(|| queue.shape_problem())
            .or_else(|| queue.content_problem())
            .or_else(|| queue.rating_problem(ladders))
            .or_else(|| queue.room_problem())
            .or_else(|| queue.autohost_problem())
            .or_else(|| queue.pairing.problem());
        if let Some(problem) = problem {
            return Err(InvalidValue::new(
                format!("queues.{index}"),
                format!("queue {} ({:?}): {problem}", queue.id, queue.name),
            ));
        }
    }
    Ok(())
}

/// Checks a name that must fit in one word of a line protocol.
pub fn name_problem(name: &str) -> Option<&'static str> {
    let is_reserved = |next: char| next.is_whitespace() || next.is_control() || ":=".contains(next);
    (!(1..=NAME_BYTES_MAX).contains(&name.len()) || name.contains(is_reserved))
        .then_some("a name must have 1 to 64 bytes, and no space, colon or equals sign")
}

impl QueueConfig {
    pub fn ladder(&self) -> Option<&str> {
        self.rated.then(|| self.ladder.as_deref().unwrap_or(&self.name))
    }

    /// `regions` are all the regions in which a room or a game server can be.
    pub fn rules(&self, regions: &[Arc<str>]) -> QueueRules {
        let seconds = |count: &u32| Duration::from_secs((*count).into());
        let Self { team_size, team_count, .. } = *self;
        QueueRules {
            id: QueueId(self.id),
            name: self.name.as_str().into(),
            game: match self.host {
                MatchHost::Relay => Game::Relay,
                MatchHost::Autohost => Game::Spring,
                MatchHost::Player => Game::Angen,
                MatchHost::Service => Game::Service,
            },
            host: self.host,
            is_polled: false,
            requires_sealing: self.require_sealing,
            autohosts: AutohostRules {
                names: self.hosts.clone(),
                game_name: self.game.clone(),
                sync_time: seconds(&self.sync_seconds.get().into()),
            },
            allocation_time: seconds(&self.allocation_seconds.get().into()),
            shape: Shape {
                team_count,
                team_size,
                team_size_min: self.team_size_min.unwrap_or(team_size),
            },
            tuning: self.pairing.clone(),
            challenge: self.winner_stays.then_some(self.tables),
            ladder: self.ladder().map(Into::into),
            conditions: self.conditions.clone(),
            party_sizes: self.party_sizes(),
            maps: self.maps.iter().map(|map| map.as_str().into()).collect(),
            settings: Arc::new(self.settings.clone()),
            regions: match self.host {
                MatchHost::Relay | MatchHost::Service => regions.to_vec(),
                _ => Vec::new(),
            },
            ping_max: self.ping_max,
            broadcast_rules: (self.record || self.spectate).then(|| BroadcastRules {
                is_recorded: self.record,
                is_shown: self.spectate,
                is_public: self.public_messages,
                delay: seconds(&self.spectator_delay_seconds.into()),
            }),
            ready_check: (self.ready_seconds > 0).then(|| seconds(&self.ready_seconds)),
            leaving_is_dodge: self.leaving_is_dodge,
            dodge_penalties: match &self.dodge_penalty_seconds {
                Penalties::Flat(one) => vec![seconds(one)],
                Penalties::Rising(all) => all.iter().map(seconds).collect(),
            },
        }
    }

    fn room_problem(&self) -> Option<&'static str> {
        ((self.record || self.spectate || self.require_sealing) && self.host != MatchHost::Relay)
            .then_some("record, spectate and require_sealing need host = \"relay\"")
    }

    fn autohost_problem(&self) -> Option<&'static str> {
        let mut names = self.hosts.iter().chain(&self.game).peekable();
        if names.peek().is_some() && self.host != MatchHost::Autohost {
            Some("hosts and game need host = \"autohost\"")
        } else if names.any(|name| name.is_empty() || name.trim() != name) {
            Some("a name in hosts or game cannot be blank, or begin or end with a space")
        } else {
            None
        }
    }

    fn party_sizes(&self) -> RangeInclusive<u8> {
        let Conditions { party_size_min, party_size_max, partial_teams, .. } = self.conditions;
        let least = if partial_teams && !self.winner_stays { 1 } else { self.team_size };
        least.max(party_size_min.unwrap_or(1))
            ..=self.team_size.min(party_size_max.unwrap_or(u8::MAX))
    }

    fn identity_problem(&self, earlier: &[Self]) -> Option<&'static str> {
        if earlier.iter().any(|other| other.id == self.id) {
            Some("another queue has this id")
        } else if self.id > ID_MAX {
            Some("id must be below 2^31")
        } else if earlier.iter().any(|other| other.name == self.name) {
            Some("another queue has this name")
        } else if self.name.bytes().all(|byte| byte.is_ascii_digit()) {
            Some("name must hold more than digits, or clients would take it for an id")
        } else {
            name_problem(&self.name)
        }
    }

    fn shape_problem(&self) -> Option<&'static str> {
        let sizes = self.party_sizes();
        // With n parties, a team has from n times the least size to n times the greatest.
        let can_fill = |count: u32| {
            (count * u32::from(*sizes.start())..=count * u32::from(*sizes.end()))
                .contains(&self.team_size.into())
        };
        Some(if !(1..=TEAM_SIZE_MAX).contains(&self.team_size) {
            "team_size must be from 1 to 64"
        } else if self.team_count == 0 || self.team_size.checked_mul(self.team_count).is_none() {
            "team_count must be at least 1, and a match can hold at most 255 players"
        } else if self.team_size_min.is_some_and(|least| !(1..=self.team_size).contains(&least)) {
            "team_size_min must be from 1 to team_size"
        } else if !(1..=self.team_size.into()).any(can_fill) {
            "no parties of the sizes that the conditions allow can fill a team"
        } else if self.winner_stays && (self.team_count != 2 || self.tables == 0 || !self.rated) {
            "winner_stays needs two teams, at least one table and a rated queue"
        } else {
            return None;
        })
    }

    fn content_problem(&self) -> Option<&'static str> {
        let is_bad = |text: &String| text.trim().is_empty() || text.contains(char::is_control);
        if self.maps.is_empty() || self.maps.iter().any(is_bad) {
            Some("maps must list at least one name, each on one line and not blank")
        } else if self
            .settings
            .iter()
            .any(|(key, value)| name_problem(key).is_some() || is_bad(value))
        {
            Some("each of the settings needs a one-word key, and a value on one line and not blank")
        } else {
            None
        }
    }

    fn rating_problem(&self, ladders: &[LadderConfig]) -> Option<&'static str> {
        let Conditions { rating_min, rating_max, .. } = self.conditions;
        let is_known =
            |name: &String| *name == self.name || ladders.iter().any(|ladder| ladder.name == *name);
        Some(if !self.rated && (self.ladder.is_some() || rating_min.or(rating_max).is_some()) {
            "a queue that is not rated can have no ladder and no rating range"
        } else if !self.ladder.iter().all(is_known) {
            "no [[ladders]] entry has the name of its ladder"
        } else if (rating_min.unwrap_or(f64::MIN)..=rating_max.unwrap_or(f64::MAX)).is_empty() {
            "no rating lies from rating_min to rating_max"
        } else {
            return None;
        })
    }
}
