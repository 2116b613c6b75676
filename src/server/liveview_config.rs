//! The `[liveview]` and `[recordings]` of the configuration file.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::config::{Seconds, positive, table};
use crate::domain::Secret;
use crate::engine::{AddressCounts, AddressKeys, AddressRates};
use crate::protocols::Gate;
use crate::protocols::liveview::{self, Library, Producer, ViewerAge};
use crate::store::recorder;

const PASSWORD_CHARACTERS_MIN: usize = 16;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProducerConfig {
    password: Secret,
    #[serde(default)]
    delay_seconds: u16,
}

table!(LiveViewConfig {
    tls: bool = false,
    viewer: ViewerAge = ViewerAge::Current,
    viewer_directory: Option<PathBuf> = None,
    record: bool = true,
    lobbies: NonZeroU32 = positive(4096),
    pong_seconds: Seconds = Seconds(positive(30)),
    spectator_backlog_bytes: NonZeroU32 = positive(1 << 20),
    producer_message_bytes: NonZeroU32 = positive(4 << 20),
    searches_per_address_per_minute: NonZeroU32 = positive(60),
    downloads_per_address: NonZeroU32 = positive(16),
    producers: Vec<ProducerConfig> = Vec::new(),
});

table!(RecordingsConfig {
    directory: PathBuf = "recordings".into(),
    quota_megabytes: NonZeroU32 = positive(10_240),
    reserve_megabytes: u32 = 256,
    keep_days: NonZeroU32 = positive(90),
});

impl LiveViewConfig {
    pub fn check(&self) -> Result<(), String> {
        for (number, ProducerConfig { password, .. }) in (1..).zip(&self.producers) {
            let text = password.text();
            if text.chars().count() < PASSWORD_CHARACTERS_MIN
                || text.trim_ascii_start().starts_with('{')
            {
                return Err(format!(
                    "liveview.producers: password {number} needs at least {PASSWORD_CHARACTERS_MIN} characters, and must not start with a brace"
                ));
            }
        }
        Ok(())
    }

    pub fn settings(
        &self,
        library: Option<Arc<dyn Library>>,
        gate: Gate,
        keys: &AddressKeys,
        now: Instant,
    ) -> liveview::Settings {
        let producer = |config: &ProducerConfig| Producer {
            password: config.password.hash(),
            delay: Duration::from_secs(config.delay_seconds.into()),
        };
        let searches = self.searches_per_address_per_minute.get();
        liveview::Settings {
            producers: self.producers.iter().map(producer).collect(),
            viewer_age: self.viewer,
            viewer_directory: self.viewer_directory.clone(),
            pong_time: self.pong_seconds.duration(),
            spectator_backlog_bytes: self.spectator_backlog_bytes.get() as usize,
            producer_message_bytes: self.producer_message_bytes.get() as usize,
            lobbies_max: self.lobbies.get() as usize,
            records_lobbies: self.record,
            library,
            gate,
            costly_calls: AddressRates::new(keys.clone(), searches, Duration::from_mins(1), now),
            downloads: AddressCounts::new(keys.clone(), self.downloads_per_address.get()),
        }
    }
}

impl RecordingsConfig {
    pub fn settings(&self, data_dir: &Path) -> recorder::Settings {
        recorder::Settings {
            directory: data_dir.join(&self.directory),
            quota_bytes: u64::from(self.quota_megabytes.get()) << 20,
            reserve_bytes: u64::from(self.reserve_megabytes) << 20,
            retention: Duration::from_hours(24) * self.keep_days.get(),
        }
    }
}
