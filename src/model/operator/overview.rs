//! The state of the world, summed up.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::client::Game;
use crate::ids::{Person, UserId};
use crate::timestamp::Timestamp;

/// It costs the same however many are online.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Census {
    pub players: usize,
    pub parties: usize,
    /// Adverts too, but not the lobbies of rooms.
    pub lobbies: usize,
    pub rooms: usize,
    pub logins_waiting: usize,
    pub store_waiting: usize,
    pub store_failures: u64,
    /// This and the next are for being over an allowance.
    pub commands_held: u64,
    pub commands_refused: u64,
    /// The node that asks is stopping.
    pub is_draining: bool,
    /// No match is made for now.
    pub is_paused: bool,
    pub queues: Vec<QueueCensus>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QueueCensus {
    pub name: Arc<str>,
    pub players: u32,
    /// The rest are totals since the start. A ticket is a player or a party.
    pub matches: u64,
    pub tickets_matched: u64,
    pub seconds_waited: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct QueueOverview {
    pub id: u32,
    pub census: QueueCensus,
    pub game: Game,
    pub team_size: u8,
    pub team_count: u8,
    pub ladder: Option<Arc<str>>,
    pub bands: Vec<Band>,
    /// The tickets that have waited longest, each with its points and its seconds.
    pub longest: Vec<(Vec<Person>, f64, f64)>,
}

/// How the tickets of one range of skill fare.
#[derive(Debug, Serialize, Deserialize)]
pub struct Band {
    pub points: std::ops::Range<i32>,
    pub waiting: usize,
    /// The rest are of the queue's latest matched tickets.
    pub matched: usize,
    pub mean_wait_seconds: Option<f64>,
    pub longest_wait_seconds: Option<f64>,
    /// Between the strongest team's mean and the weakest's.
    pub mean_gap_points: Option<f64>,
}

/// A lobby, a room or an advert.
#[derive(Debug, Serialize, Deserialize)]
pub struct Gathering {
    pub number: u32,
    pub game: Game,
    pub name: String,
    pub map: Option<String>,
    pub host: Option<UserId>,
    pub match_number: u32,
    pub started_at: Option<Timestamp>,
    pub members: Vec<GatheringMember>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct GatheringMember {
    pub person: Person,
    pub team: Option<i32>,
    pub is_player: bool,
    /// To the room, if it is one.
    pub is_connected: bool,
}

/// Newest first. All that is given must hold.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct MatchQuery {
    pub before: Option<u32>,
    pub player: Option<UserId>,
    pub ladder: Option<String>,
}

impl Census {
    pub fn queued(&self) -> u32 {
        self.queues.iter().map(|queue| queue.players).sum()
    }
}

/// One side of a decided match of two.
#[derive(Debug, Serialize, Deserialize)]
pub struct Guess {
    /// Of its winning, by the ratings before the match.
    pub chance: f64,
    /// 1 for a win, and a half for a draw.
    pub score: f64,
}

impl Gathering {
    pub const PER_PAGE: usize = 100;
}

impl MatchQuery {
    pub const PER_PAGE: u32 = 50;
}

impl Guess {
    pub const MATCHES_MAX: u32 = 2000;
}
