//! What the world asks for and tells.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::credentials::{HashJob, RoomKey};
use super::ids::{ConnectionId, JobId, MatchId, Person, QueueId, UserId};
use super::matchmaking::PoolOrder;
use super::records::Request;
use super::refusal::Refusal;
use super::timestamp::Timestamp;

/// Outputs for one shard must reach it in order.
#[derive(Debug, Serialize, Deserialize)]
pub enum Output {
    Reply {
        to: ConnectionId,
        result: Result<Reply, Refusal>,
    },
    Push {
        to: Vec<ConnectionId>,
        push: Arc<Push>,
    },
    /// For every shard. Replaying these gives the public state of the world.
    Announce(Arc<Announcement>),
    Pool {
        shard: usize,
        order: PoolOrder,
    },
    Room {
        shard: usize,
        order: RoomOrder,
    },
    Store {
        job: JobId,
        request: Request,
    },
    Hash {
        job: JobId,
        work: HashJob,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Done,
    Registered(Person),
    LoggedIn(Person),
    Queues(Vec<QueueView>),
    Queue(QueueView),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Push {
    /// The connection no longer speaks for its user, and must close.
    Dismissed(Dismissal),
    MatchFound {
        queue: QueueRef,
        timeout: Duration,
    },
    /// The receiver keeps their place in every queue.
    MatchCancelled {
        queue: QueueRef,
    },
    QueuesLeft {
        left: Vec<QueueRef>,
        remaining: Vec<QueueRef>,
        reason: QueueExit,
    },
    RoomTicket(RoomTicket),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Dismissal {
    Replaced,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum QueueExit {
    TimedOut,
    /// Someone in the search left, declined or dropped, or the party's members changed.
    PartyChanged,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Announcement {
    UserArrived { person: Person, client: String },
    UserLeft(UserId),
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
    /// Weighted towards recent matches.
    pub mean_wait: Duration,
    pub is_joined: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RoomTicket {
    pub queue: QueueRef,
    pub match_id: MatchId,
    pub key: RoomKey,
    pub seat: u8,
    pub seat_count: u8,
    pub team: u8,
    pub map: Arc<str>,
    pub expires_at: Timestamp,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum RoomOrder {
    Open {
        match_id: MatchId,
        seats: Vec<RoomSeat>,
    },
    /// Gives a seat to `peer`, and closes whoever had it.
    Seat {
        match_id: MatchId,
        seat: u8,
        peer: ConnectionId,
    },
    /// Closes whoever has the seat, and tells the others not to wait for it.
    Vacate {
        match_id: MatchId,
        seat: u8,
        dropped: bool,
    },
    Close {
        match_id: MatchId,
    },
    /// For the peer's own shard: its key opens nothing.
    Refuse {
        peer: ConnectionId,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RoomSeat {
    pub person: Person,
    pub team: u8,
}
