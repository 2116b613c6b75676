//! The catalogue of recordings.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::ids::{MatchId, UserId};

/// Whether a room's traffic is recorded and shown to spectators, and with what delay.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct BroadcastRules {
    pub is_recorded: bool,
    /// Spectators can watch the match live.
    pub is_shown: bool,
    pub delay: Duration,
    /// Anyone may fetch the recording, and a delayed stream includes team and direct messages.
    #[serde(default)]
    pub is_public: bool,
}

/// The catalogue's data on a finished recording.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recording {
    pub id: Uuid,
    pub match_id: Option<MatchId>,
    pub started_millis: i64,
    /// The recording is hidden until this time, so that it cannot bypass the stream's delay.
    pub visible_millis: i64,
    /// Only staff and the match's players may find the recording.
    pub is_private: bool,
    pub lobby_name: String,
    pub host_name: String,
    pub player_names: Vec<String>,
    /// JSON in the format of the spectator protocol.
    pub info: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum CatalogueChange {
    Add(Recording),
    Remove(Uuid),
}

/// Finds recordings, newest first. A name matches if its `search_key` contains the one given.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RecordingQuery {
    pub id: Option<Uuid>,
    pub lobby_name: String,
    pub player_name: String,
    pub host_name: String,
    pub from_millis: Option<i64>,
    /// Continues a search: finds only recordings that sort before this start time and id.
    pub before: Option<(i64, Uuid)>,
    pub reader: Reader,
}

/// Who asks for recordings. Everyone finds the public ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reader {
    #[default]
    Anyone,
    /// Also finds the recordings of the player's own matches.
    Player(UserId),
    /// Finds every recording.
    Staff,
}

/// An entry of the catalogue.
#[derive(Debug, Serialize, Deserialize)]
pub struct FoundRecording {
    pub id: Uuid,
    pub started_millis: i64,
    pub info: String,
}

impl RecordingQuery {
    pub const RESULTS_MAX: usize = 100;
    /// The most entries that one search reads, so that it cannot hold up the store.
    pub const READ_MAX: u32 = 20_000;
}

/// A name in lower case, without the punctuation that viewers leave out of their queries.
pub fn search_key(name: &str) -> String {
    name.to_lowercase().replace(|one: char| !one.is_alphanumeric() && !"-_ ".contains(one), "")
}

impl CatalogueChange {
    pub fn id(&self) -> Uuid {
        match *self {
            Self::Add(Recording { id, .. }) | Self::Remove(id) => id,
        }
    }
}
