//! What is stored about a match and its players.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::MatchOutcome;
use crate::client::Game;
use crate::ids::{MatchId, QueueId, UserId};
use crate::timestamp::Timestamp;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MatchRecord {
    pub id: MatchId,
    pub game: Game,
    pub queue: Option<QueueId>,
    pub host: Option<UserId>,
    pub name: String,
    pub map: Option<String>,
    pub match_type: Option<String>,
    /// `None` if the match is unrated.
    pub ladder: Option<Arc<str>>,
    pub started_at: Timestamp,
    /// Each player with their UUID and team.
    pub players: Vec<(UserId, Uuid, Option<i32>)>,
    /// JSON that the match's game wants kept. Saving the match again may replace it.
    pub details: Option<String>,
    pub end: Option<MatchEnd>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MatchEnd {
    pub at: Timestamp,
    pub result: Option<MatchResult>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MatchResult {
    pub winning_team: i32,
    pub ended_normally: bool,
    /// The players who left early, and after how many seconds.
    pub leavers: Vec<(Uuid, i64)>,
}

impl MatchResult {
    /// A host must always name a winner, so a team that is not in the match means a draw.
    pub fn outcome(&self, record: &MatchRecord) -> MatchOutcome {
        if !self.ended_normally {
            MatchOutcome::NoContest
        } else if record.players.iter().any(|&(_, _, team)| team == Some(self.winning_team)) {
            MatchOutcome::Ranking(vec![self.winning_team])
        } else {
            MatchOutcome::Draw
        }
    }
}

/// The extra data of an advert's match, stored as the JSON in its `details`.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AdvertDetails {
    pub match_type: i32,
    pub players_max: usize,
    pub options: String,
    pub slots: String,
    pub races: Vec<(UserId, i32)>,
    pub queue: Option<QueueId>,
    /// A queue made the match, and nothing shows yet that it was played.
    pub is_tentative: bool,
}

impl AdvertDetails {
    pub fn race_of(&self, user: UserId) -> i32 {
        self.races.iter().find(|own| own.0 == user).map_or(-1, |own| own.1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Attendance {
    /// The player has come back, or has come late.
    Present,
    Left,
    /// The player left while an opponent played on. This is a leave if there is no result yet.
    LeftEarly,
    NoShow,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct AttendanceChange {
    pub match_id: MatchId,
    pub user: UserId,
    pub attendance: Attendance,
    pub at: Timestamp,
}
