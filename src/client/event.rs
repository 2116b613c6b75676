//! What a client tells its game.

#![expect(missing_docs, reason = "a field has a comment only where its name is not enough")]

use std::collections::BTreeMap;

use muster_wire::room::Receipt;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

/// Something that has happened. Ids of users, parties and matches are UUIDs.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// It comes again after each `Disconnected`. Keep the token to log in with next time.
    LoggedIn { user: User, token: String },
    /// The lobby is out of reach, and the client will try again. A match plays on meanwhile.
    Disconnected { reason: String },
    /// The client has stopped for good. It is the last event, and has no reason after a clean `close`.
    Closed { reason: Option<String> },
    /// The server refused a request. `command` is its name in Angen.
    Refused { command: String, reason: String },
    /// A message from the operator.
    Notice { text: String },

    /// A party has invited the player. It comes again if that party changes.
    Invited(Party),
    /// The player's party has changed. If the player is not a member, they have left it.
    Party(Party),

    /// A match is found. Accept or decline it within this time.
    ReadyCheck { seconds: u32 },
    /// The match that was found will not be played.
    MatchCancelled,
    /// The server has taken the player out of a queue.
    QueueLeft { reason: String },
    /// The player has a match, and the client is entering its room.
    Match(Match),
    /// The player has a match on one of the studio's own servers.
    HostedMatch(HostedMatch),

    /// A player is in the room. It comes for this player too, and again for one who returns.
    Joined { seat: u8, team: u8, name: String },
    /// A player is not in the room. One who has `dropped` may return.
    Left { seat: u8, dropped: bool },
    /// Every player has joined or left, so the game can begin. It comes once in a match.
    Started,
    /// What another player sent.
    Message { seat: u8, is_reliable: bool, data: Vec<u8> },
    /// The room is out of reach, and the client is taking its seat again. Messages may be lost.
    RoomInterrupted,
    /// The room's server will stop within this time.
    RoomStopping { seconds: u16 },
    /// The player is out of the room for good.
    RoomClosed,

    /// The server's answer to the player's report. None comes once another match has begun.
    Receipt {
        #[serde(serialize_with = "as_code")]
        receipt: Receipt,
    },
    /// The result of one of the player's matches has changed.
    Result(MatchResult),
    /// The page of a ladder that was asked for.
    Ladder(Ladder),
    /// Any other message of Angen.
    Other { name: String, message: Value },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct User {
    pub id: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Party {
    pub id: String,
    /// Users' ids, with the leader's first.
    pub members: Vec<String>,
    pub invited: Vec<String>,
}

/// The player's place in a match. Seats and teams count from 0.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Match {
    pub match_id: String,
    pub seat: u8,
    /// How many players the match has.
    pub seats: u8,
    pub team: u8,
    pub map: String,
    pub region: Option<String>,
    /// The queue's `settings`.
    pub settings: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HostedMatch {
    #[serde(flatten)]
    pub place: Match,
    pub address: String,
    /// Proves this player to the game server.
    pub ticket: String,
    /// Whatever else the allocator gave.
    pub data: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MatchResult {
    pub match_id: String,
    /// `unreported`, `claimed`, `settled`, `disputed` or `ruled`.
    pub state: String,
    /// `draw`, `none`, or teams from best to worst, such as `2,0`. `None` in a dispute.
    pub outcome: Option<String>,
    pub players: Vec<Participant>,
}

impl MatchResult {
    /// Whether the outcome stands, and the ratings are known.
    pub fn is_decided(&self) -> bool {
        matches!(&*self.state, "settled" | "ruled")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Participant {
    pub user: User,
    pub team: Option<i32>,
    /// This and the next are `None` unless the match is rated.
    pub rating_before: Option<f64>,
    pub rating_after: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ladder {
    pub ladder: String,
    pub season: u32,
    pub rows: Vec<LadderRow>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LadderRow {
    pub user: User,
    pub rank: Option<u32>,
    pub rating: f64,
    pub wins: u32,
    pub losses: u32,
    pub draws: u32,
}

fn as_code<S: Serializer>(receipt: &Receipt, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u8(*receipt as u8)
}
