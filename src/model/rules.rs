//! What the operator decides.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::cluster::Node;
use super::ids::QueueId;
use super::matchmaking::Conditions;
use super::pairing::{Shape, Tuning};
use super::profiles::PlatformRules;
use super::recordings::Coverage;
use super::throttle::ThrottleRules;

#[derive(Clone, Debug)]
pub struct Rules {
    pub queues: Vec<Arc<QueueRules>>,
    /// The home's own. Pools are spread over its shards.
    pub node: Node,
    /// Passwords that may be with the hashing threads at once.
    pub hashes_at_once: usize,
    /// Passwords that may wait for them.
    pub login_queue: usize,
    pub room_ticket_life: Duration,
    /// How long a room with nobody in it waits for its players.
    pub empty_room_life: Duration,
    /// A token works only from the address that it was issued to.
    pub tokens_keep_address: bool,
    /// How long a result that the losers have not confirmed waits.
    pub claim_wait: Duration,
    /// For rated matches that no queue has made.
    pub custom_ladder: Option<Arc<str>>,
    /// The bots whose own battles are rated on it.
    pub rated_hosts: Vec<String>,
    /// How long an autohost that has failed is given no match.
    pub host_rest: Duration,
    /// How long after its penalty a dodge still makes the next one dearer.
    pub dodge_memory: Duration,
    pub records_arrivals: bool,
    pub platforms: PlatformRules,
    pub throttle: ThrottleRules,
}

#[derive(Debug)]
pub struct QueueRules {
    pub id: QueueId,
    pub name: Arc<str>,
    pub game: Game,
    pub host: MatchHost,
    pub autohosts: AutohostRules,
    pub shape: Shape,
    pub tuning: Tuning,
    /// For a winner-stays queue, how many of its matches run at once.
    pub challenge: Option<u8>,
    /// With none, its matches are not rated.
    pub ladder: Option<Arc<str>>,
    pub conditions: Conditions,
    /// What the conditions and the size of a team leave.
    pub party_sizes: RangeInclusive<u8>,
    /// Never empty.
    pub maps: Vec<Arc<str>>,
    pub settings: Arc<BTreeMap<String, String>>,
    /// Of its relays. At most 32.
    pub regions: Vec<Arc<str>>,
    /// A region suits a player whose ping to it is no more than this.
    pub ping_max: u16,
    /// With none, a match starts as soon as it is found.
    pub ready_check: Option<Duration>,
    /// For the first dodge, the second and so on.
    pub dodge_penalties: Vec<Duration>,
    /// Abandoning one of its matches costs as much.
    pub leaving_is_dodge: bool,
    /// Only for rooms on this server.
    pub coverage: Option<Coverage>,
}

/// For a queue whose matches autohosts run.
#[derive(Debug)]
pub struct AutohostRules {
    /// With none, any bot will do.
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
}

/// Every lobby and queue belongs to one game, and takes only connections that can play it.
/// The values are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Game {
    /// Whatever is played in relay rooms. Any connection can but RLink's.
    Relay = 0,
    Spring = 1,
    Angen = 2,
    Rlink = 3,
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
        game == self || game == Self::Relay && self != Self::Rlink
    }
}
