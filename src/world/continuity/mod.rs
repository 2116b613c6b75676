//! Carries what lives only in memory from one world to the next.
//!
//! A planned restart saves a whole [`Snapshot`]. In a cluster, each shard keeps a [`Mirror`] of its
//! own players' part of one, from which a new home rebuilds the world.

mod chat_rooms;
mod mirror;
mod rebuild;
mod snapshot;
mod updates;

use serde::{Deserialize, Serialize};

use crate::sessions;

pub use self::mirror::{Mirror, MirrorUpdate};
pub use self::rebuild::{admit_node, cut_off_shard, drop_node, rebuild, resume};
pub use self::snapshot::{Snapshot, save};
pub use self::updates::take_updates;

pub trait Scope: sessions::Scope {
    fn continuity_mut(&mut self) -> &mut Continuity;
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Continuity {
    /// That of the mirrors' last update. It rises through all epochs. A server on its own has none.
    version: Option<u64>,
}
