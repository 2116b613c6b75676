//! The world's outputs: replies, pushes, announcements, and work for other threads.

use std::net::IpAddr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::accounts::{Email, HashJob, Secret};
use crate::ids::{ConnectionId, JobId, LobbyId, Person, UserId};
use crate::lobbies::LobbyView;
use crate::matchmaking::PoolOrder;
use crate::presence::Status;
use crate::push::Push;
use crate::query::Request;
use crate::recordings::CatalogueChange;
use crate::refusal::Refusal;
use crate::reply::Reply;
use crate::rooms::RoomOrder;

/// Outputs for one shard must reach it in order.
#[derive(Debug)]
pub enum Output {
    Reply {
        to: ConnectionId,
        result: Result<Reply, Refusal>,
    },
    Push {
        to: Vec<ConnectionId>,
        push: Arc<Push>,
    },
    Announce {
        /// With `None`, every shard.
        shards: Option<Arc<[usize]>>,
        announcement: Arc<Announcement>,
    },
    Pool {
        shard: usize,
        order: PoolOrder,
    },
    Room {
        shard: usize,
        order: RoomOrder,
    },
    /// A player at `address` has a ticket to a room on `shard`, which should therefore take their
    /// connection.
    ExpectPlayer {
        shard: usize,
        address: IpAddr,
    },
    Store {
        job: JobId,
        request: Request,
    },
    Hash {
        job: JobId,
        work: HashJob,
    },
    Email(Email),
    /// Confirms a stored change to the recorder on the node of `shard`.
    Catalogued {
        shard: usize,
        change: CatalogueChange,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Announcement {
    UserArrived {
        person: Person,
        client: String,
        status: Status,
    },
    StatusChanged(UserId, Status),
    UserLeft(UserId),
    LobbyOpened(Arc<LobbyView>),
    /// The lobby's settings have changed.
    LobbyChanged(Arc<LobbyView>),
    /// Only the member and the host may be sent the secret.
    LobbyJoined {
        lobby: LobbyId,
        user: UserId,
        secret: Secret,
    },
    LobbyLeft {
        lobby: LobbyId,
        user: UserId,
    },
    LobbyClosed(LobbyId),
    /// A snapshot of online users and open lobbies, which replaces all earlier announcements.
    State(Vec<Announcement>),
    /// The names of a cluster's nodes.
    Nodes(Vec<String>),
    /// Tells protocols to check the user's passes again. A pass holder has no login to dismiss.
    AccessChanged {
        user: UserId,
        is_kicked: bool,
    },
    /// An account was erased. The `Person` has its new, anonymous name.
    Erased(Person),
}

impl Announcement {
    /// Whether it changes the public state: who is online, and in which lobbies.
    pub fn is_of_public_state(&self) -> bool {
        !matches!(self, Self::Nodes(_) | Self::AccessChanged { .. } | Self::Erased(_))
    }
}
