//! What the operator decides.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::ids::QueueId;

#[derive(Clone, Debug)]
pub struct Rules {
    pub queues: Vec<Arc<QueueRules>>,
    /// Pools and rooms are spread over this many shards.
    pub shard_count: usize,
    /// Passwords that may be with the hashing threads at once.
    pub hashes_at_once: usize,
    /// Passwords that may wait for them.
    pub login_queue: usize,
    pub room_ticket_life: Duration,
    /// How long a room with nobody in it waits for its players.
    pub empty_room_life: Duration,
    /// A token works only from the address that it was issued to.
    pub tokens_keep_address: bool,
}

#[derive(Debug)]
pub struct QueueRules {
    pub id: QueueId,
    pub name: Arc<str>,
    pub team_size: u8,
    pub team_count: u8,
    /// Never empty.
    pub maps: Vec<Arc<str>>,
    /// With none, a match starts as soon as it is found.
    pub ready_check: Option<Duration>,
    pub dodge_penalty: Duration,
    pub host: MatchHost,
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
}

/// Every lobby and queue belongs to one game, and takes only connections that can play it.
/// The values are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Game {
    /// Whatever is played in relay rooms. Any connection can.
    Relay = 0,
    Spring = 1,
    Angen = 2,
}

impl MatchHost {
    pub fn game(self) -> Game {
        match self {
            Self::Relay => Game::Relay,
            Self::Autohost => Game::Spring,
            Self::Player => Game::Angen,
        }
    }
}

impl Game {
    pub(super) fn can_play(self, game: Self) -> bool {
        game == Self::Relay || game == self
    }
}
