//! The messages between a connection's shard and a lobby's shard.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use muster_engine::Mailbox;
use muster_model::{ConnectionId, MatchId, NodeId, Person, RoomEvent, Secret};

pub type LobbyId = Arc<str>;

/// Mail to a lobby's shard. While this lane is congested, producers are not read, viewers' requests
/// are refused, and rooms' messages are left out.
#[derive(Debug, Serialize, Deserialize)]
pub enum Up {
    /// A producer's line, attached. A line with no lobby is for the list, and goes to every shard.
    Line {
        producer: ConnectionId,
        delay: Duration,
        lobby: Option<LobbyId>,
    },
    ProducerLeft(ConnectionId),
    /// An event of a relay room. A message's bytes are attached, not in the event.
    Room(MatchId, RoomEvent),
    /// Some of the room's messages were left out.
    RoomGap(MatchId),
    Request(LobbyId, ViewerRequest, Requester),
    Unsubscribe(LobbyId, ConnectionId),
    /// Kicks the player who has this id.
    Kick(LobbyId, String),
    /// An account was erased. The person has the name that replaces the old one.
    Erased(Person),
    /// The link to that node has come up, or gone down.
    Link(NodeId, bool),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ViewerRequest {
    Subscribe,
    Join,
    /// Like `Join`, but the producer stays while nobody watches.
    Record,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Requester {
    pub viewer: ConnectionId,
    pub sees_private: bool,
    pub password: Option<Secret>,
}

/// Mail to a shard that holds connections. While this lane is congested, `Up` is not read.
#[derive(Debug, Serialize, Deserialize)]
pub enum Down {
    /// The lines that describe a lobby to a new connection. `None` if the lobby has closed.
    Listing(LobbyId, Option<Arc<[String]>>),
    /// `ListFrame`, `ListText`, `ForProducers` and `Frame` have their payload attached.
    ListFrame,
    ListText,
    ForProducers,
    Frame(LobbyId),
    /// A lobby's state for a new spectator, who gets all later frames too.
    State(LobbyId, ConnectionId, Arc<[u8]>),
    /// The lobby is private, and the viewer is not, or no longer, among its spectators.
    ShutOut(LobbyId, ConnectionId),
    Refusal(ConnectionId, Cow<'static, str>),
    /// The lobby belongs to the given shard of another node. The listing is included if the lobby
    /// was open before the link came up.
    Remote(LobbyId, usize, Option<Arc<[String]>>),
    /// The link to that node is down, so its lobbies count as closed.
    Lost(NodeId),
}

/// Returns the shard that owns a lobby of this node.
pub fn shard_of<M>(lobby: &str, lane: &Mailbox<M>) -> usize {
    lane.shards().start + FxBuildHasher.hash_one(lobby) as usize % lane.shard_count()
}
