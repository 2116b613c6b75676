//! Queues, as players see and use them.

mod pool_orders;
mod rules;
mod waits;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::ids::{Person, QueueId, QueueKey, UserId};

pub use self::pool_orders::*;
pub use self::rules::*;
pub use self::waits::*;

#[derive(Debug, Serialize, Deserialize)]
pub enum QueueCommand {
    List,
    Describe(QueueKey),
    DescribeChallenge(QueueKey),
    SetPreferences(PreferenceEdit),
    Join(QueueKey),
    /// `None` leaves every queue.
    Leave(Option<QueueKey>),
    ExplainWait,
    /// Lists the queues that would match the caller at once. `watch` starts or stops updates.
    Hints {
        watch: Option<bool>,
    },
    Accept,
    Decline,
    /// Asks for a new ticket to the caller's room.
    Rejoin,
    /// An autohost's answer to the order to run a match.
    AnswerOrders {
        text: String,
        /// The autohost will not run the match as ordered, so asking again is useless.
        is_refusal: bool,
    },
}

/// `None` leaves a value as it is. Maps and regions that no queue has are ignored.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct PreferenceEdit {
    /// Empty is the version of players who name none.
    pub version: Option<String>,
    pub vetoes: Option<Vec<String>>,
    /// In milliseconds, by region.
    pub pings: Option<Vec<(String, u16)>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueueRef {
    pub id: QueueId,
    pub name: Arc<str>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct QueueView {
    pub queue: QueueRef,
    pub team_size: u8,
    pub team_count: u8,
    pub players: u32,
    pub mean_wait: Duration,
    pub is_joined: bool,
    pub winner_stays: bool,
    pub ladder: Option<Arc<str>>,
    pub maps: Vec<Arc<str>>,
    pub regions: Vec<Arc<str>>,
    pub settings: Arc<BTreeMap<String, String>>,
    pub conditions: Conditions,
}

impl From<&QueueRules> for QueueRef {
    fn from(rules: &QueueRules) -> Self {
        Self { id: rules.id, name: rules.name.clone() }
    }
}

/// A winner-stays queue's players, with their winning streaks. `line` lists only party leaders.
#[derive(Debug, Serialize, Deserialize)]
pub struct WinnerStaysView {
    pub queue: QueueRef,
    pub playing: Vec<(Person, u32)>,
    pub line: Vec<(Person, u32)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum QueueExit {
    TimedOut,
    /// Someone in the search left, declined or dropped. The connection that asked is not told.
    Withdrawn,
    PartyChanged,
    /// Someone in the search lacked the match's content for too long, or stayed in another game.
    NotSynced,
    /// Every host has lately failed to start a match with someone in the search.
    TurnedAway,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cancellation {
    /// Another player did not take part.
    Player,
    NoHost,
    HostFailed,
    /// The server is stopping or moving the home to another node, or the queue has closed.
    Server,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RoomSeat {
    pub person: Person,
    pub team: u8,
}

/// All that matchmaking decides about a match.
#[derive(Debug, Serialize, Deserialize)]
pub struct MatchPlan {
    pub rules: Arc<QueueRules>,
    pub map: Arc<str>,
    pub region: Option<Arc<str>>,
    /// The first player has waited longest.
    pub seats: Vec<RoomSeat>,
}

impl MatchPlan {
    pub fn users(&self) -> impl Iterator<Item = UserId> {
        self.seats.iter().map(|seat| seat.person.id)
    }

    pub fn queue(&self) -> QueueRef {
        (&*self.rules).into()
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Arrival {
    pub queue: QueueId,
    pub unix_millis: i64,
    pub points: Vec<i32>,
    /// `None` if the ticket was matched.
    pub gave_up_after: Option<Duration>,
}

impl Arrival {
    /// Older arrivals are deleted.
    pub const KEPT_MAX: i64 = 250_000;
    pub const PER_PAGE: u32 = 2000;
}
