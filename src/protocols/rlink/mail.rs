//! What passes between a connection's shard and its session's.

use rand::Rng;
use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

use super::params::Params;
use super::routes::Route;
use crate::protocols::web::Peer;
use muster_engine::Mailbox;
use muster_model::{ConnectionId, NodeId};

const ALPHABET: &[u8; 36] = b"0123456789abcdefghijklmnopqrstuvwxyz";

/// Named, so that serde does not take it for a borrow from its input.
type RouteRef = &'static Route;

/// Two characters name its shard and two its node. The rest hold 134 random bits.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SessionKey([u8; 30]);

#[derive(Serialize, Deserialize)]
pub struct Call {
    pub route: RouteRef,
    pub from: Peer,
    /// With none, the route needs no session.
    pub key: Option<SessionKey>,
    pub params: Params,
    pub host: String,
}

/// A connection has one call under way at most. While the lane is congested, calls are refused and
/// sockets keep their news.
#[derive(Serialize, Deserialize)]
pub struct Mail(pub(super) Letter);

#[derive(Serialize, Deserialize)]
pub(super) enum Letter {
    Call(Box<Call>),
    Bind {
        key: SessionKey,
        socket: Peer,
    },
    /// `written` is the number after that of the last push that went out on it.
    Heard {
        key: SessionKey,
        socket: ConnectionId,
        written: u64,
        acknowledgements: u64,
        has_closed: bool,
    },
    // The rest go the other way.
    /// The body is attached. A key is one that was found to be good.
    Answer {
        to: ConnectionId,
        key: Option<SessionKey>,
    },
    Refusal {
        to: ConnectionId,
        is_too_often: bool,
    },
    /// The message is attached.
    Push {
        socket: ConnectionId,
        key: SessionKey,
        number: u64,
    },
    HangUp {
        socket: ConnectionId,
        key: SessionKey,
    },
    Ended(SessionKey),
    /// Whether that node is in reach.
    Link(NodeId, bool),
}

impl Mail {
    pub fn link(node: NodeId, is_up: bool) -> Self {
        Self(Letter::Link(node, is_up))
    }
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

    /// Returns it with its shard.
    pub fn parse(text: &str, lane: &Mailbox<Mail>) -> Option<(Self, usize)> {
        let number = |range| usize::from_str_radix(text.get(range)?, 36).ok();
        let (index, own) = (number(0..2)?, NodeId::of_shard(lane.shard()));
        let node = if own.is_alone() { own } else { NodeId(number(2..4)?.try_into().ok()?) };
        // There may have been more shards before a restart.
        let count = if node == own { lane.shard_count() } else { NodeId::SHARDS_MAX };
        Some((Self(text.as_bytes().try_into().ok()?), node.first_shard() + index % count))
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default()
    }
}
