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
    /// This and the next are for staff, and for the operators of a registered room. A topic from
    /// staff registers the room.
    SetTopic {
        room: String,
        topic: String,
    },
    KickFromRoom {
        room: String,
        user: UserKey,
    },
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
    pub topic: Option<Arc<str>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ChatRoomListing {
    pub name: Arc<str>,
    pub member_count: usize,
    pub topic: Option<Arc<str>>,
}

/// A chat room that exists even with no members. `Who` is an id in the world, and a `Person` for staff.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RegisteredRoom<Who = UserId> {
    pub name: Arc<str>,
    pub topic: Option<Arc<str>>,
    pub operators: Vec<Who>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum RoomEdit {
    /// An empty topic clears the old one, and `None` keeps it.
    Register {
        topic: Option<String>,
    },
    Unregister,
    AddOperator(UserId),
    RemoveOperator(UserId),
}

impl RegisteredRoom {
    pub const COUNT_MAX: i64 = 1000;
    pub const OPERATORS_MAX: usize = 50;
    pub const TOPIC_CHARACTERS_MAX: usize = 500;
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
