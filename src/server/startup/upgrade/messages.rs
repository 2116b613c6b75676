//! What the two builds say to each other, in the order in which they say it.

use serde::{Deserialize, Serialize};

use crate::admin::Upgraded;
use crate::server::cluster::enrolment::Enrolment;
use muster_model::Export;

/// The version of these messages, and of every `Export` in them. Raise it for a change after which
/// the last release's export cannot be read. `tests/suite/upgrade/format.rs` notices such a change.
pub const FORMAT: u64 = 1;

/// From the predecessor, which still serves as usual. The successor answers once it has checked
/// all that it can, and has its shards on standby.
#[derive(Serialize, Deserialize)]
pub struct Offer {
    /// The configuration in force, as TOML.
    pub config: String,
    pub shard_count: usize,
    /// If so, the successor must not fall back to epoll.
    pub uses_uring: bool,
    pub server_id: uuid::Uuid,
    pub signing_key: [u8; 16],
    /// Set in a cluster, with the version of its messages.
    pub cluster: Option<(Enrolment, u8)>,
    /// The name and size of each group of the attached descriptors. The supervisor's link comes first.
    pub descriptors: Vec<(String, usize)>,
    /// How many more will follow, roughly.
    pub stream_count: usize,
}

/// From the predecessor, whose store is idle now. The successor answers once it has read the world.
#[derive(Serialize, Deserialize)]
pub struct HomeState {
    /// `None` unless the node is the home.
    pub home: Option<Export>,
    /// That of the lease on PostgreSQL, if the predecessor holds it.
    pub epoch: Option<u32>,
}

/// From the predecessor, which is frozen now. The streams' sockets are attached.
#[derive(Serialize, Deserialize)]
pub struct ShardStates {
    /// Each with the number of its sockets.
    pub shards: Vec<(Export, usize)>,
    /// The links to a cluster's other nodes.
    pub exchange: Option<Export>,
}

/// The successor's answer to the first two.
#[derive(Serialize, Deserialize)]
pub struct Accepted {}

/// Its answer to the third. Once this is sent, the clients are the successor's for good.
#[derive(Serialize, Deserialize)]
pub struct Committed {}

/// From the successor, last. The predecessor then ends, which frees the recordings and AF_XDP.
#[derive(Serialize, Deserialize)]
pub struct Serving {
    pub outcome: Upgraded,
}

/// What a server is told by a signal. The predecessor's last message lists those that it has not obeyed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    Reload,
    Upgrade,
    /// Lets the rooms play for a while.
    Stop,
    StopNow,
}
