//! Identifiers for users, queues, matches, lobbies, parties and connections.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

macro_rules! number_id {
    ($(#[$doc:meta])* $name:ident($number:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub $number);

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }
    };
}

number_id!(UserId(u32));

number_id!(QueueId(u32));

number_id! {
    /// Identifies a ticket in one pool. A search that returns to its pool gets a new id.
    TicketId(u64)
}

number_id! {
    /// Identifies a ready check.
    CheckId(u64)
}

number_id! {
    /// Pairs a worker's answer with its question.
    JobId(u64)
}

impl UserId {
    /// Some clients hold ids in 32-bit floats, hence the limit. No account has this id.
    pub const MAX: Self = Self((1 << 24) - 1);
}

/// Declares an id: a random UUID whose last four bytes are the number that it displays as.
macro_rules! dual_id {
    ($name:ident, $max:expr) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub struct $name(pub Uuid);

        impl $name {
            pub const NUMBER_MAX: u32 = $max;

            pub fn new(number: u32, mut random: [u8; 16]) -> Self {
                random[12..].copy_from_slice(&number.to_be_bytes());
                Self(uuid::Builder::from_random_bytes(random).into_uuid())
            }

            pub fn number(self) -> u32 {
                self.0.as_u128() as u32
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                self.number().fmt(formatter)
            }
        }
    };
}

dual_id!(MatchId, i32::MAX as u32);

dual_id!(LobbyId, UserId::MAX.0);

dual_id!(PartyId, UserId::MAX.0);

/// Identifies a client's connection. Only the owning shard interprets the fields after `shard`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ConnectionId {
    pub shard: u16,
    /// Which of the shard's protocols holds the connection.
    pub front: u8,
    pub index: u32,
    /// Distinguishes the connections that reuse one index.
    pub serial: u32,
}

/// All the ways to name a user, so that no protocol has to look one up.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub id: UserId,
    pub uuid: Uuid,
    pub name: String,
}

impl Identity {
    /// Starts the name of every account that logs in by a platform's id, and no other.
    pub const PLATFORM_PREFIX: char = '/';

    /// Whether the account logs in by a platform's id. Also true of erased accounts.
    pub fn is_platform_account(&self) -> bool {
        self.name.starts_with(Self::PLATFORM_PREFIX)
    }
}

pub type Person = Arc<Identity>;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Caller {
    pub connection: ConnectionId,
    pub address: IpAddr,
}

impl Caller {
    /// The address that rate limits apply to. One subscriber holds a whole IPv6 /64.
    pub fn network(self) -> IpAddr {
        match self.address {
            IpAddr::V4(_) => self.address,
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum UserKey {
    Id(UserId),
    Uuid(Uuid),
    /// Names and emails are matched case-insensitively.
    Name(String),
    Email(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum QueueKey {
    Id(QueueId),
    Name(String),
    Both(QueueId, String),
}

impl fmt::Display for QueueKey {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Id(id) => id.fmt(formatter),
            Self::Name(name) | Self::Both(_, name) => name.fmt(formatter),
        }
    }
}
