//! Relay rooms: the tickets to them, and what the world and a room tell each other.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::accounts::RoomKey;
use crate::ids::{ConnectionId, MatchId};
use crate::lobbies::LobbyView;
use crate::matchmaking::{QueueRef, RoomSeat};
use crate::recordings::BroadcastRules;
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
    /// In a cluster, the address of the room's node.
    pub address: Option<Arc<str>>,
    /// Where the room is reached over WebSocket, unless that is the lobby's own listener.
    pub url: Option<Arc<str>>,
    pub requires_sealing: bool,
    pub expires_at: Timestamp,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum RoomOrder {
    Open {
        match_id: MatchId,
        seats: Vec<RoomSeat>,
        /// Set if the room's traffic is watched or recorded.
        broadcast: Option<RoomBroadcast>,
    },
    /// Gives a seat to `peer`, and disconnects its previous holder.
    Seat {
        match_id: MatchId,
        seat: u8,
        peer: ConnectionId,
    },
    /// Disconnects the seat's holder, and tells the other players not to wait for them.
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
    /// Tells the peer's own shard that the peer's key is invalid.
    Refuse {
        peer: ConnectionId,
    },
}

/// Describes a room that is watched or recorded, as it opens.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RoomBroadcast {
    pub broadcast_rules: BroadcastRules,
    pub queue: Arc<str>,
    pub map: Arc<str>,
}

/// An event in a room that is watched or recorded.
#[derive(Debug, Serialize, Deserialize)]
pub enum RoomEvent {
    Opened(RoomBroadcast, Vec<RoomSeat>),
    Joined {
        seat: u8,
    },
    Left {
        seat: u8,
        dropped: bool,
    },
    /// `bytes` starts with the two-byte header that names the audience.
    Message {
        seat: u8,
        is_reliable: bool,
        bytes: Vec<u8>,
    },
    Closed,
}
