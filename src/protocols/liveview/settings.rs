//! The `[liveview]` table of the configuration file, and the settings that a shard derives from it.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::protocols::config::{Seconds, positive, table};
use crate::protocols::recordings::RecordingStore;
use crate::protocols::{AddressLimits, SharedSettings};
use muster_engine::{AddressCounts, AddressRates};
use muster_model::{CodeHash, Secret};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProducerConfig {
    pub password: Secret,
    delay_seconds: u16,
}

table!(LiveViewConfig {
    tls: Option<bool> = None,
    viewer: ViewerAge = ViewerAge::Current,
    viewer_directory: Option<PathBuf> = None,
    workshop_directory: Option<PathBuf> = None,
    record: bool = true,
    lobbies: NonZeroU32 = positive(4096),
    pong_seconds: Seconds = Seconds(positive(30)),
    spectator_backlog_bytes: NonZeroU32 = positive(1 << 20),
    producer_message_bytes: NonZeroU32 = positive(4 << 20),
    searches_per_address_per_minute: NonZeroU32 = positive(60),
    downloads_per_address: NonZeroU32 = positive(16),
    producers: Vec<ProducerConfig> = Vec::new(),
});

pub struct LiveViewSettings {
    pub config: LiveViewConfig,
    pub producers: Vec<Producer>,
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

impl LiveViewSettings {
    /// All shards share the two tables. This gives them their keys and limits.
    pub fn new(shared: &SharedSettings, calls: &AddressRates, downloads: &AddressCounts) -> Self {
        let (config, keys): (&LiveViewConfig, _) = (shared.section(), &shared.address_keys);
        let producer = |producer: &ProducerConfig| Producer {
            password: producer.password.hash(),
            delay: Duration::from_secs(producer.delay_seconds.into()),
        };
        Self {
            config: config.clone(),
            producers: config.producers.iter().map(producer).collect(),
            recordings: shared.recordings.clone(),
            per_address: shared.per_address.clone(),
            costly_calls: calls.with_count(keys, config.searches_per_address_per_minute.get()),
            downloads: downloads.with_limit(keys, config.downloads_per_address.get()),
        }
    }
}
