//! The messages between a connection's shard and a lobby's shard.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use super::taps::TimedState;
use muster_engine::Mailbox;
use muster_model::{ConnectionId, MatchId, NodeId, Person, RoomEvent, Secret, player_shards};

pub type LobbyId = Arc<str>;

/// Mail to a lobby's shard. While that shard is congested, the producers who send to it are not
/// read, requests for its lobbies are refused, and rooms' messages for it are left out.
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

/// Mail to a shard that holds connections. While a shard lags on this lane, `Up` is not read.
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
    /// The same for a tap.
    TimedState(ConnectionId, TimedState),
    /// The lobby is private, and the viewer is not, or no longer, among its spectators.
    ShutOut(LobbyId, ConnectionId),
    Refusal(ConnectionId, Cow<'static, str>),
    /// Names the shard that owns a lobby. The listing is included if the lobby is on another node,
    /// and was open before the link came up.
    Owner(LobbyId, usize, Option<Arc<[String]>>),
    /// The link to that node is down, so its lobbies count as closed.
    Lost(NodeId),
    /// The receiver stalled for so long that this shard left out mail for it. The sender's listings
    /// follow.
    Gap(usize),
}

/// Returns the shard that owns a producer's lobby on this node. A room's stays on the room's shard.
pub fn shard_of<M>(lobby: &str, lane: &Mailbox<M>) -> usize {
    let shards = player_shards(lane.shard_count());
    lane.shards().start + shards.start + FxBuildHasher.hash_one(lobby) as usize % shards.len()
}
