//! Chat rooms, and messages to a room, a lobby, a party or one user.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::ids::{LobbyId, MatchId, PartyId, Person, UserId, UserKey};
use crate::timestamp::Timestamp;

#[derive(Debug, Serialize, Deserialize)]
pub enum ChatCommand {
    ListRooms,
    /// A room exists while it has members.
    JoinRoom(String),
    LeaveRoom(String),
    SayInRoom {
        room: String,
        text: String,
        is_action: bool,
    },
    /// Only the host may set `only_to`.
    SayInLobby {
        text: String,
        is_action: bool,
        only_to: Option<UserId>,
    },
    SayInParty {
        text: String,
    },
    /// A direct message. It is stored as mail if the recipient is offline.
    SayTo {
        user: UserKey,
        text: String,
        is_action: bool,
    },
    /// Asks for a user's attention. Only a bot may name another user as the `origin`.
    Ring {
        user: UserId,
        origin: Option<UserId>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Message {
    pub sender: Person,
    pub text: String,
    /// The message is an emote, as in "/me waves".
    pub is_action: bool,
    pub sent_at: Timestamp,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Channel {
    Room(Arc<str>),
    Lobby(LobbyId, MatchId),
    Party(PartyId),
    Direct(Person),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChatRoomView {
    pub name: Arc<str>,
    pub members: Vec<UserId>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Mail {
    /// Later mail has a higher id.
    pub id: i64,
    pub message: Message,
}

impl Mail {
    pub const PER_RECIPIENT_MAX: u32 = 500;
    /// Even with each byte escaped as six, a mailbox must fit in a connection's backlog.
    pub const BYTES_PER_RECIPIENT_MAX: u32 = 256 * 1024;
    /// The limits per pair of users keep one sender from filling a mailbox.
    pub const BYTES_PER_PAIR_MAX: u32 = 64 * 1024;
    pub const PER_PAIR_MAX: u32 = 100;
}
