//! The messages between a connection's shard and its session's shard.

use rand::Rng;
use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

use super::params::Params;
use super::routes::Route;
use crate::protocols::web::Peer;
use muster_engine::Mailbox;
use muster_model::{ConnectionId, NodeId};

const ALPHABET: &[u8; 36] = b"0123456789abcdefghijklmnopqrstuvwxyz";

/// An alias, so that serde does not try to borrow the route from its input.
type RouteRef = &'static Route;

/// A session id. Two characters name its shard, two its node, and the rest hold 134 random bits.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SessionKey([u8; 30]);

#[derive(Serialize, Deserialize)]
pub struct Call {
    pub route: RouteRef,
    pub from: Peer,
    /// `None` if the route needs no session.
    pub key: Option<SessionKey>,
    pub params: Params,
    pub host: String,
}

/// A connection has at most one call under way. While the lane is congested, calls are refused and
/// WebSockets delay their reports.
#[derive(Serialize, Deserialize)]
pub enum Mail {
    /// A request for the session's shard to answer.
    Call(Box<Call>),
    /// The WebSocket has named its session.
    Bind { key: SessionKey, socket: Peer },
    /// A WebSocket's progress. `written` is one more than the number of the last push sent on it.
    Heard {
        key: SessionKey,
        socket: ConnectionId,
        written: u64,
        acknowledgements: u64,
        has_closed: bool,
    },
    // The remaining kinds go from the session's shard to the connection's.
    /// The body is attached. `key` is set if the session was checked and is valid.
    Answer { to: ConnectionId, key: Option<SessionKey> },
    /// The session is unknown, or has made too many calls.
    Refusal { to: ConnectionId, is_too_often: bool },
    /// The message is attached.
    Push { socket: ConnectionId, key: SessionKey, number: u64 },
    /// Closes the WebSocket, unless it has moved to another session.
    HangUp { socket: ConnectionId, key: SessionKey },
    /// The session has ended, so its cached check is void.
    Ended(SessionKey),
    /// The link to that node has come up, or gone down.
    Link(NodeId, bool),
}

impl SessionKey {
    pub fn new(shard: usize, random: &mut impl Rng) -> Self {
        let mut key = [0; 30].map(|_| ALPHABET.choose(random).copied().unwrap_or_default());
        let node = NodeId::of_shard(shard);
        let digits = [shard - node.first_shard(), node.0.into()]
            .map(|number| [ALPHABET[number / 36], ALPHABET[number % 36]]);
        key[..4].copy_from_slice(digits.as_flattened());
        Self(key)
    }

    /// Returns the key, and the shard that owns its session.
    pub fn parse(text: &str, lane: &Mailbox<Mail>) -> Option<(Self, usize)> {
        let number = |range| usize::from_str_radix(text.get(range)?, 36).ok();
        let (index, local) = (number(0..2)?, NodeId::of_shard(lane.shard()));
        let node = if local.is_alone() { local } else { NodeId(number(2..4)?.try_into().ok()?) };
        // There may have been more shards before a restart.
        let count = if node == local { lane.shard_count() } else { NodeId::SHARDS_MAX };
        Some((Self(text.as_bytes().try_into().ok()?), node.first_shard() + index % count))
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default()
    }
}
