//! What passes between a connection's shard and a lobby's.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use muster_engine::Mailbox;
use muster_model::{ConnectionId, MatchId, NodeId, Person, RoomEvent, Secret};

pub type LobbyId = Arc<str>;

/// To a lobby's shard. While this lane is congested producers are not read, viewers' wishes are
/// refused and rooms' messages are left out.
#[derive(Debug, Serialize, Deserialize)]
pub enum Up {
    /// The line is attached. One with no lobby is for the list, and goes to every shard.
    Line {
        producer: ConnectionId,
        delay: Duration,
        lobby: Option<LobbyId>,
    },
    ProducerLeft(ConnectionId),
    /// A message's bytes are attached instead.
    Room(MatchId, RoomEvent),
    /// Some of the room's messages were left out.
    RoomGap(MatchId),
    Wish(LobbyId, Wish, Applicant),
    Unsubscribe(LobbyId, ConnectionId),
    /// With the player's id.
    Kick(LobbyId, String),
    /// With the name that the account now has.
    Erased(Person),
    /// Whether that node is in reach.
    Link(NodeId, bool),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wish {
    Subscribe,
    Join,
    /// Join, and stay with nobody watching.
    Record,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Applicant {
    pub viewer: ConnectionId,
    pub sees_private: bool,
    pub password: Option<Secret>,
}

/// To a shard that holds connections. While this lane is congested, the other is not read.
#[derive(Debug, Serialize, Deserialize)]
pub enum Down {
    /// What a new connection is told of a lobby, beyond its id. With none, it has closed.
    Listing(LobbyId, Option<Arc<[String]>>),
    /// This and the next three have their payload attached.
    ListFrame,
    ListText,
    ForProducers,
    Frame(LobbyId),
    /// The lobby's later frames are for this viewer too.
    State(LobbyId, ConnectionId, Arc<[u8]>),
    /// The lobby is private, and the viewer is not, or no longer, among its spectators.
    ShutOut(LobbyId, ConnectionId),
    Refusal(ConnectionId, Cow<'static, str>),
    /// It belongs to this shard of another node. With its listing, if it was open before that node
    /// came in reach.
    Abroad(LobbyId, usize, Option<Arc<[String]>>),
    /// That node's lobbies are out of reach.
    Lost(NodeId),
}

/// For a lobby of this node.
pub fn shard_of<M>(lobby: &str, lane: &Mailbox<M>) -> usize {
    lane.shards().start + FxBuildHasher.hash_one(lobby) as usize % lane.shard_count()
}
