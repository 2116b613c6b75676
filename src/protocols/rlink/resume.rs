use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use muster_model::UserId;

/// A session, as a planned restart stores it. A later release must still read it.
#[derive(Serialize, Deserialize)]
pub struct SessionRecord {
    pub(super) key: String,
    pub(super) user: UserId,
    pub(super) lib: u32,
    pub(super) address: IpAddr,
    pub(super) local_address: IpAddr,
    pub(super) first_push: u64,
    /// Those that are not known to have arrived.
    pub(super) pushes: Vec<String>,
}
