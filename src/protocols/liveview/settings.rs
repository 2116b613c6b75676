//! The live view's settings on one shard.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::protocols::AddressLimits;
use crate::protocols::recordings::RecordingStore;
use muster_engine::{AddressCounts, AddressRates};
use muster_model::CodeHash;

#[derive(Debug)]
pub struct LiveViewSettings {
    pub producers: Vec<Producer>,
    pub has_tls: bool,
    /// Assumed for a viewer that does not reveal its generation.
    pub viewer_age: ViewerAge,
    pub viewer_directory: Option<PathBuf>,
    pub workshop_directory: Option<PathBuf>,
    pub pong_time: Duration,
    pub spectator_backlog_bytes: usize,
    pub producer_message_bytes: usize,
    /// The most lobbies that producers may open, on all shards together.
    pub lobbies_max: usize,
    pub records_lobbies: bool,
    pub recordings: Option<Arc<dyn RecordingStore>>,
    pub per_address: AddressLimits,
    /// Limits searches of the catalogue, and guesses at lobbies' passwords.
    pub costly_calls: AddressRates,
    pub downloads: AddressCounts,
}

#[derive(Clone, Copy, Debug)]
pub struct Producer {
    pub password: CodeHash,
    /// How long spectators lag behind the lobbies that this producer opens.
    pub delay: Duration,
}

/// The generation of a viewer, which decides how it gets a replay.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ViewerAge {
    /// A header, and the body over HTTP.
    Current,
    /// A header, and the body in frames.
    Slices,
    /// A count of chunks, and a frame for each.
    Chunks,
}
