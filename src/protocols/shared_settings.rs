//! The settings that the server hands to every front, at start and after each reload.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::address_limits::AddressLimits;
use super::config::Limits;
use super::recordings::RecordingStore;
use super::room_address::RoomAddress;
use muster_engine::{AddressKeys, TlsIdentity};

#[derive(Debug)]
pub struct SharedSettings {
    /// Each protocol's table of the configuration. Read it with `section`.
    pub sections: Vec<Box<dyn Any + Send + Sync>>,
    pub node_name: String,
    pub sends_email: bool,
    pub limits: Limits,
    pub per_address: AddressLimits,
    /// For a protocol that keeps per-address limits of its own.
    pub address_keys: AddressKeys,
    pub room_address: RoomAddress,
    /// The ports that are bound, by their key in `[ports]`.
    pub bound_ports: BTreeMap<String, u16>,
    /// The certificate of `[tls]`.
    pub tls: TlsIdentity,
    /// Public, and the same on all nodes of a cluster.
    pub server_id: uuid::Uuid,
    /// Secret, and the same on all nodes of a cluster.
    pub signing_key: [u8; 16],
    /// `None` if the server records nothing.
    pub recordings: Option<Arc<dyn RecordingStore>>,
    /// The regions last passed to `RunningServer::avoid_relays`.
    pub silent_relays: BTreeSet<Arc<str>>,
}

impl SharedSettings {
    pub fn section<T: Any>(&self) -> &T {
        let section = self.sections.iter().find_map(|section| section.downcast_ref());
        section.expect("only a listed protocol asks for its table")
    }
}
