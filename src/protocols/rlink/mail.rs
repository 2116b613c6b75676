//! What passes between a connection's shard and its session's.

use rand::Rng;
use rand::seq::IndexedRandom;

use super::params::Params;
use super::routes::Route;
use crate::domain::ConnectionId;
use crate::protocols::web::Peer;
use crate::wire::http::Status;

const ALPHABET: &[u8; 36] = b"0123456789abcdefghijklmnopqrstuvwxyz";

/// Its first two characters name its shard, and the rest hold 144 random bits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SessionKey([u8; 30]);

pub struct Call {
    pub route: &'static Route,
    pub from: Peer,
    /// With none, the route needs no session.
    pub key: Option<SessionKey>,
    pub params: Params,
    pub host: String,
}

/// A connection has one call under way at most. While the lane is congested, calls are refused and
/// sockets keep their news.
pub struct Mail(pub(super) Letter);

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
        status: Status,
        key: Option<SessionKey>,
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
}

impl SessionKey {
    pub fn new(shard: usize, random: &mut impl Rng) -> Self {
        let mut key = [0; 30].map(|_| ALPHABET.choose(random).copied().unwrap_or_default());
        key[..2].copy_from_slice(&[shard / 36 % 36, shard % 36].map(|digit| ALPHABET[digit]));
        Self(key)
    }

    /// Returns it with its shard.
    pub fn parse(text: &str, shard_count: usize) -> Option<(Self, usize)> {
        // There may have been more shards before a restart.
        let shard = usize::from_str_radix(text.get(..2)?, 36).ok()? % shard_count;
        Some((Self(text.as_bytes().try_into().ok()?), shard))
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default()
    }
}
