//! What the world asks for and tells.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::accounts::{HashJob, Secret};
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
    /// For every shard. Replaying these gives the public state of the world.
    Announce(Arc<Announcement>),
    Pool {
        shard: usize,
        order: PoolOrder,
    },
    Room {
        shard: usize,
        order: RoomOrder,
    },
    Store {
        job: JobId,
        request: Request,
    },
    Hash {
        job: JobId,
        work: HashJob,
    },
    /// For the recorder of that shard's node.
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
    /// Its settings have changed.
    LobbyChanged(Arc<LobbyView>),
    /// The secret is for the member and the host alone.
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
    /// All who are online and all that is open, in place of whatever was announced before.
    State(Vec<Announcement>),
    /// The names of a cluster's nodes.
    Nodes(Vec<String>),
    /// For those who hold a pass, and so are not present.
    AccessChanged {
        user: UserId,
        is_kicked: bool,
    },
    /// With the name that the account now has.
    Erased(Person),
}
