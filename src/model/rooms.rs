//! Relay rooms: the tickets to them, and what the world and a room tell each other.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::accounts::RoomKey;
use crate::ids::{ConnectionId, MatchId};
use crate::lobbies::LobbyView;
use crate::matchmaking::{QueueRef, RoomSeat};
use crate::recordings::Coverage;
use crate::refusal::Refusal;
use crate::results::ResultState;
use crate::timestamp::Timestamp;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RoomTicket {
    pub queue: QueueRef,
    pub lobby: Arc<LobbyView>,
    pub match_id: MatchId,
    pub key: RoomKey,
    pub seat: u8,
    pub seat_count: u8,
    pub team: u8,
    pub map: Arc<str>,
    pub region: Option<Arc<str>>,
    /// In a cluster, that of the room's node.
    pub address: Option<Arc<str>>,
    pub expires_at: Timestamp,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum RoomOrder {
    Open {
        match_id: MatchId,
        seats: Vec<RoomSeat>,
        /// Set if its traffic is watched or recorded.
        billing: Option<Billing>,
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
    /// The room will be closed in this many seconds.
    Deadline {
        match_id: MatchId,
        seconds: u16,
    },
    /// Answers a report.
    Receipt {
        match_id: MatchId,
        seat: u8,
        result: Result<ResultState, Refusal>,
    },
    /// For the peer's own shard: its key opens nothing.
    Refuse {
        peer: ConnectionId,
    },
}

/// A covered room, as it opens.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Billing {
    pub coverage: Coverage,
    pub queue: Arc<str>,
    pub map: Arc<str>,
}

/// What happens in a covered room.
#[derive(Debug, Serialize, Deserialize)]
pub enum RoomEvent {
    Opened(Billing, Vec<RoomSeat>),
    Joined {
        seat: u8,
    },
    Left {
        seat: u8,
        dropped: bool,
    },
    /// With its two bytes of audience.
    Message {
        seat: u8,
        is_reliable: bool,
        bytes: Vec<u8>,
    },
    Closed,
}
