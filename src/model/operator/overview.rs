//! Statistics and listings for the operator.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::client::Game;
use crate::ids::{Person, UserId};
use crate::timestamp::Timestamp;

/// The world's counters. Reading them costs the same however many users are online.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Statistics {
    /// Those who have a connection.
    pub players: usize,
    /// Those who have none, and whose places are kept for a while.
    pub players_away: usize,
    /// A player in several queues counts once.
    pub queued: usize,
    pub parties: usize,
    /// Includes adverts, but not those of parties, or the lobbies of relay rooms.
    pub lobbies: usize,
    pub rooms: usize,
    pub logins_waiting: usize,
    pub store_waiting: usize,
    pub store_failures: u64,
    /// Commands that were delayed for exceeding a rate limit.
    pub commands_deferred: u64,
    /// Commands that were refused for exceeding a rate limit.
    pub commands_refused: u64,
    /// For each kind of attempt to log in or register, how many were accepted and how many refused.
    pub attempts: Vec<(String, [u64; 2])>,
    pub disputes: u64,
    /// The node that asks is stopping.
    pub is_draining: bool,
    /// No matches are being made for now.
    pub is_paused: bool,
    pub queues: Vec<QueueStatistics>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QueueStatistics {
    pub name: Arc<str>,
    pub players: u32,
    /// Totals since the start, from here down. A ticket is a player or a party.
    pub matches: u64,
    pub tickets_matched: u64,
    pub seconds_waited: f64,
    /// How many tickets were matched within each of `WAIT_BOUNDS_SECONDS`.
    pub matched_within: [u64; QueueStatistics::WAIT_BOUNDS_SECONDS.len()],
}

impl QueueStatistics {
    pub const WAIT_BOUNDS_SECONDS: [f64; 12] =
        [1., 5., 10., 20., 30., 45., 60., 90., 120., 180., 300., 600.];
}

#[derive(Debug, Serialize, Deserialize)]
pub struct QueueOverview {
    pub id: u32,
    pub statistics: QueueStatistics,
    pub game: Game,
    pub team_size: u8,
    pub team_count: u8,
    pub ladder: Option<Arc<str>>,
    pub bands: Vec<SkillBand>,
    /// One page of the tickets, longest wait first: players, points and seconds waited.
    pub longest: Vec<(Vec<Person>, f64, f64)>,
}

/// Waits and match quality for the tickets in one range of skill.
#[derive(Debug, Serialize, Deserialize)]
pub struct SkillBand {
    pub points: std::ops::Range<i32>,
    pub waiting: usize,
    /// This field and those below cover the queue's latest matched tickets.
    pub matched: usize,
    pub mean_wait_seconds: Option<f64>,
    pub longest_wait_seconds: Option<f64>,
    /// The gap between the mean points of the strongest and the weakest team.
    pub mean_gap_points: Option<f64>,
}

/// A summary of a lobby, a relay room or an advert.
#[derive(Debug, Serialize, Deserialize)]
pub struct LobbyOverview {
    pub number: u32,
    pub game: Game,
    pub name: String,
    pub map: Option<String>,
    pub host: Option<UserId>,
    pub match_number: u32,
    pub started_at: Option<Timestamp>,
    pub members: Vec<LobbyOverviewMember>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct LobbyOverviewMember {
    pub person: Person,
    pub team: Option<i32>,
    pub is_player: bool,
    /// In a relay room, whether the member is connected to it.
    pub is_connected: bool,
}

/// Selects the matches that meet every condition that is set, newest first.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct MatchQuery {
    pub before: Option<u32>,
    pub player: Option<UserId>,
    pub ladder: Option<String>,
}

/// The prediction and the result for one team of a decided two-team match.
#[derive(Debug, Serialize, Deserialize)]
pub struct Prediction {
    /// The team's chance to win, by the ratings before the match.
    pub chance: f64,
    /// 1 for a win, 0.5 for a draw and 0 for a loss.
    pub score: f64,
}

impl LobbyOverview {
    pub const PER_PAGE: usize = 100;
}

impl MatchQuery {
    pub const PER_PAGE: u32 = 50;
}

impl Prediction {
    pub const MATCHES_MAX: u32 = 2000;
}
