//! Messages that the server sends to a client unasked.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::accounts::Secret;
use crate::adverts::AdvertEvent;
use crate::chat::{Channel, ChatRoomView, Message};
use crate::hosting::ServerTicket;
use crate::ids::{LobbyId, MatchId, Person, UserId};
use crate::lobbies::{LobbyEntry, LobbyView, SetupEdit};
use crate::matchmaking::{Cancellation, QueueExit, QueueRef};
use crate::parties::{PartyEvent, PartyView};
use crate::presence::{Cause, UserView};
use crate::refusal::Refusal;
use crate::results::Case;
use crate::rooms::RoomTicket;
use crate::social::{RelationAction, Relationships};

#[derive(Debug, Serialize, Deserialize)]
pub enum Push {
    /// The connection has been logged out, and must close.
    Dismissed(LogoutReason),
    /// Goes to the user and their lobby.
    UserChanged {
        before: Arc<UserView>,
        after: Arc<UserView>,
        cause: Cause,
    },
    /// `lists` holds the receiver's own relationships.
    RelationChange {
        action: RelationAction,
        actor: Person,
        target: Person,
        lists: Arc<Relationships>,
    },
    Said {
        channel: Channel,
        message: Message,
    },
    Ring(UserId),
    /// The receiver's user is in this chat room, having joined it on another connection.
    RoomEntered(ChatRoomView),
    RoomJoined {
        room: Arc<str>,
        user: UserId,
    },
    TopicChanged {
        room: Arc<str>,
        /// `None` if the author is not online.
        author: Option<UserId>,
        topic: Option<Arc<str>>,
    },
    RoomLeft {
        room: Arc<str>,
        users: Vec<UserId>,
    },
    PartyChanged {
        party: PartyView,
        event: PartyEvent,
        user: UserId,
    },
    /// The receiver has opened or joined a lobby, or been put in one.
    LobbyEntered {
        entry: Arc<LobbyEntry>,
        was_asked: bool,
    },
    LobbyChanged {
        before: Arc<LobbyView>,
        after: Arc<LobbyView>,
    },
    LobbyClosed(LobbyId),
    /// Only the host is told the secret.
    MemberJoined {
        lobby: LobbyId,
        user: Arc<UserView>,
        secret: Option<Secret>,
    },
    MemberLeft {
        lobby: LobbyId,
        user: Person,
    },
    Kicked(LobbyId),
    JoinRequested {
        user: UserId,
        address: Option<IpAddr>,
    },
    JoinRefused(Refusal),
    SetupEdited {
        lobby: LobbyId,
        edit: SetupEdit,
    },
    MatchStarted {
        lobby: LobbyId,
        match_id: MatchId,
        is_rated: bool,
    },
    MatchEnded {
        lobby: LobbyId,
        match_id: MatchId,
    },
    /// Tells an autohost to set its battle up for a queue's match.
    HostReserved {
        map: Arc<str>,
        settings: Arc<BTreeMap<String, String>>,
    },
    /// Tells the reserved autohost to start the game. Repeated until the game starts.
    StartOrdered,
    MatchFound {
        queue: QueueRef,
        timeout: Duration,
    },
    /// The receiver keeps their place in every queue.
    MatchCancelled {
        queue: QueueRef,
        reason: Cancellation,
    },
    /// The receiver has dodged a match, and cannot queue for this long.
    Penalised(Duration),
    QueuesLeft {
        left: Vec<QueueRef>,
        remaining: Vec<QueueRef>,
        reason: QueueExit,
    },
    /// The receiver is back in a queue, after a winner-stays match or a restart.
    Requeued(QueueRef),
    /// The queues that would now match the receiver at once.
    Hints(Vec<QueueRef>),
    RoomTicket(RoomTicket),
    ServerTicket(Box<ServerTicket>),
    ResultChanged(Arc<Case>),
    Advert(AdvertEvent),
    /// A message from the operator.
    Notice(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LogoutReason {
    Replaced,
    Revoked,
    Banned,
    Kicked,
    Renamed,
    /// The connection's node has lost contact with the home.
    Interrupted,
}
