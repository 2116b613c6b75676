//! What a node learns of itself when it joins a cluster. An upgrade passes it to the next build.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use muster_model::NodeId;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Enrolment {
    pub membership: Membership,
    /// Keeps clusters that share a NATS apart.
    pub cluster: Uuid,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Membership {
    pub id: NodeId,
    /// Rises with each start of the node.
    pub incarnation: u32,
    /// A secret that all nodes share.
    pub secret: [u8; 16],
    /// The host at which players reach this node's rooms, unless `public_address` is set.
    pub host: String,
}
