//! What the world is told.

use std::net::IpAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::credentials::{Password, RoomKey};
use super::ids::{ConnectionId, MatchId, QueueId};
use super::matchmaking::Proposal;

#[derive(Debug, Serialize, Deserialize)]
pub enum Input {
    /// Gets exactly one reply. A connection waits for it before it sends another.
    Command {
        from: Caller,
        command: Command,
    },
    /// Comes once for each connection that has sent a command.
    Disconnected {
        from: Caller,
        deliberate: bool,
    },
    Proposal(Proposal),
    RoomKeyShown {
        peer: ConnectionId,
        key: RoomKey,
    },
    SeatVacated {
        match_id: MatchId,
        seat: u8,
        peer: ConnectionId,
        dropped: bool,
    },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Caller {
    pub connection: ConnectionId,
    pub address: IpAddr,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Command {
    Register {
        name: String,
        email: Option<String>,
        password: Password,
    },
    LogIn {
        user: UserKey,
        password: Password,
        client: ClientInfo,
    },
    ListQueues,
    DescribeQueue(QueueKey),
    JoinQueue(QueueKey),
    /// With no key, all of them.
    LeaveQueue(Option<QueueKey>),
    AcceptMatch,
    DeclineMatch,
    /// Asks for a new ticket to the caller's room.
    RejoinMatch,
}

/// How a connection takes part in its user's presence.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClientInfo {
    /// The program's name, shown to other users.
    pub name: String,
    /// It replaces the user's other exclusive connection, if there is one.
    pub is_exclusive: bool,
    /// How long the user stays present if this is their last connection and it drops.
    pub grace: Duration,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum UserKey {
    /// Matches whatever the case.
    Name(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum QueueKey {
    Id(QueueId),
    Name(String),
    Both(QueueId, String),
}
