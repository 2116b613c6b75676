//! The form in which a planned restart saves a session.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use muster_model::{Origin, UserId};

/// Later releases must still be able to read this.
#[derive(Serialize, Deserialize)]
pub struct SessionRecord {
    pub(super) key: String,
    pub(super) user: UserId,
    pub(super) lib: u32,
    pub(super) address: IpAddr,
    pub(super) local_address: IpAddr,
    #[serde(default)]
    pub(super) machine: Option<Origin>,
    pub(super) first_push: u64,
    /// The pushes that are not known to have arrived.
    pub(super) pushes: Vec<String>,
}
