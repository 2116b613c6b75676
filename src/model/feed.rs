//! The numbered feed that a studio's services follow. An event is stored in the transaction of the
//! change that it tells of.

use serde::{Deserialize, Serialize};

use crate::accounts::ExternalPlayer;
use crate::ids::MatchId;
use crate::results::ResultState;
use crate::timestamp::Timestamp;

#[derive(Debug, Serialize, Deserialize)]
pub struct FeedEvent {
    /// Counts from 1, with no gap.
    pub number: i64,
    pub at: Timestamp,
    pub change: FeedChange,
}

impl FeedEvent {
    /// Older events are deleted.
    pub const KEPT_MAX: i64 = 1_000_000;
    pub const PER_PAGE: u32 = 200;
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FeedChange {
    Result(FeedResult),
    /// A match that waited for a game server has not got one.
    CalledOff(MatchId),
    /// A ladder's matches have been rated again, so any of its ratings may have changed.
    Rerating {
        ladder: String,
    },
    Ban {
        player: ExternalPlayer,
        until: Timestamp,
    },
    Unban {
        player: ExternalPlayer,
    },
    Report {
        number: u32,
        by: ExternalPlayer,
        about: ExternalPlayer,
        reason: i32,
        /// `None` once the report itself has been deleted.
        comment: Option<String>,
    },
}

/// A match's decision has been made, changed or withdrawn.
#[derive(Debug, Serialize, Deserialize)]
pub struct FeedResult {
    pub match_id: MatchId,
    pub ladder: Option<String>,
    pub map: Option<String>,
    pub state: ResultState,
    /// `None` if the match no longer has a decision.
    pub outcome: Option<String>,
    pub players: Vec<FeedParticipant>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FeedParticipant {
    pub player: ExternalPlayer,
    pub team: Option<i32>,
    /// Before and after the match, as they were at the time of the event.
    pub ratings: Option<(f64, f64)>,
}
