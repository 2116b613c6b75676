//! The `[[queues]]` of the configuration file.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::domain::{MatchHost, QueueId, QueueRules};

const NAME_BYTES_MAX: usize = 64;
const TEAM_SIZE_MAX: u8 = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QueueConfig {
    id: u32,
    name: String,
    #[serde(default = "number::<1>")]
    team_size: u8,
    #[serde(default = "number::<2>")]
    team_count: u8,
    #[serde(default = "default_maps")]
    maps: Vec<String>,
    #[serde(default = "default_ready_seconds")]
    ready_seconds: u32,
    #[serde(default)]
    dodge_penalty_seconds: u32,
    #[serde(default)]
    host: MatchHost,
}

fn number<const N: u8>() -> u8 {
    N
}

fn default_maps() -> Vec<String> {
    vec!["default".to_owned()]
}

fn default_ready_seconds() -> u32 {
    15
}

pub fn defaults() -> Vec<QueueConfig> {
    let queue = |(id, name, team_size): (u32, &str, u8)| QueueConfig {
        id,
        name: name.to_owned(),
        team_size,
        team_count: 2,
        maps: default_maps(),
        ready_seconds: default_ready_seconds(),
        dodge_penalty_seconds: 0,
        host: MatchHost::Relay,
    };
    [(1, "duel", 1), (2, "doubles", 2), (3, "squads", 4)].map(queue).into()
}

pub fn check(queues: &[QueueConfig]) -> Result<(), String> {
    for (index, queue) in queues.iter().enumerate() {
        if let Some(problem) = queue.problem(&queues[..index]) {
            return Err(format!("queue {} ({:?}): {problem}", queue.id, queue.name));
        }
    }
    Ok(())
}

impl QueueConfig {
    pub fn rules(&self) -> QueueRules {
        let seconds = |count: u32| Duration::from_secs(count.into());
        QueueRules {
            id: QueueId(self.id),
            name: self.name.as_str().into(),
            team_size: self.team_size,
            team_count: self.team_count,
            maps: self.maps.iter().map(|map| map.as_str().into()).collect(),
            ready_check: (self.ready_seconds > 0).then(|| seconds(self.ready_seconds)),
            dodge_penalty: seconds(self.dodge_penalty_seconds),
            host: self.host,
        }
    }

    fn problem(&self, earlier: &[Self]) -> Option<&'static str> {
        let is_reserved = |next: char| next.is_whitespace() || next.is_control() || next == ':';
        let is_bad_map = |map: &String| map.trim().is_empty() || map.contains(char::is_control);
        Some(if earlier.iter().any(|other| other.id == self.id) {
            "another queue has this id"
        } else if earlier.iter().any(|other| other.name == self.name) {
            "another queue has this name"
        } else if self.name.len() > NAME_BYTES_MAX || self.name.contains(is_reserved) {
            "name must have at most 64 bytes, and no space or colon"
        } else if self.name.bytes().all(|byte| byte.is_ascii_digit()) {
            "name must hold more than digits, or clients would take it for an id"
        } else if !(1..=TEAM_SIZE_MAX).contains(&self.team_size) {
            "team_size must be from 1 to 64"
        } else if self.team_count == 0 || self.team_size.checked_mul(self.team_count).is_none() {
            "team_count must be at least 1, and a match can hold at most 255 players"
        } else if self.maps.is_empty() || self.maps.iter().any(is_bad_map) {
            "maps must list at least one name, each on one line and not blank"
        } else {
            return None;
        })
    }
}
