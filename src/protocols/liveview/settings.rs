use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::library::Library;
use crate::protocols::Gate;
use muster_engine::{AddressCounts, AddressRates};
use muster_model::CodeHash;

/// What all shards share.
#[derive(Debug)]
pub struct Settings {
    pub producers: Vec<Producer>,
    /// For a viewer that does not show its age.
    pub has_tls: bool,
    pub viewer_age: ViewerAge,
    pub viewer_directory: Option<PathBuf>,
    pub workshop_directory: Option<PathBuf>,
    pub pong_time: Duration,
    pub spectator_backlog_bytes: usize,
    pub producer_message_bytes: usize,
    /// Of producers, on all shards together.
    pub lobbies_max: usize,
    pub records_lobbies: bool,
    pub library: Option<Arc<dyn Library>>,
    pub gate: Gate,
    /// Searches of the catalogue, and passwords for lobbies.
    pub costly_calls: AddressRates,
    pub downloads: AddressCounts,
}

#[derive(Clone, Copy, Debug)]
pub struct Producer {
    pub password: CodeHash,
    /// For the lobbies that it opens.
    pub delay: Duration,
}

/// Viewers differ in how they get a replay.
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
