//! The `[liveview]` and `[recordings]` of the configuration file.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Fault, SECRET_CHARACTERS_MIN, Seconds, positive, table};
use crate::protocols::Gate;
use crate::protocols::liveview::{self, Library, Producer, ViewerAge};
use crate::store::recorder;
use muster_engine::{AddressCounts, AddressRates};
use muster_model::Secret;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProducerConfig {
    password: Secret,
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

table!(RecordingsConfig {
    directory: PathBuf = "recordings".into(),
    quota_megabytes: NonZeroU32 = positive(10_240),
    reserve_megabytes: u32 = 256,
    keep_days: NonZeroU32 = positive(90),
});

impl LiveViewConfig {
    /// Adds a producer if there is none.
    pub fn set_first_password(&mut self, password: Secret) {
        self.producers.resize_with(self.producers.len().max(1), Default::default);
        self.producers[0].password = password;
    }

    pub fn passwords_mut(&mut self) -> impl Iterator<Item = &mut Secret> {
        self.producers.iter_mut().map(|producer| &mut producer.password)
    }

    pub fn check(&self) -> Result<(), Fault> {
        for (number, ProducerConfig { password, .. }) in (1..).zip(&self.producers) {
            let text = password.text();
            if text.chars().count() < SECRET_CHARACTERS_MIN
                || text.trim_ascii_start().starts_with('{')
            {
                return Err(Fault::new(
                    format!("liveview.producers.{}", number - 1),
                    format!(
                        "liveview.producers: password {number} needs at least {SECRET_CHARACTERS_MIN} characters, and must not start with a brace"
                    ),
                ));
            }
        }
        Ok(())
    }

    pub fn settings(
        &self,
        library: Option<Arc<dyn Library>>,
        gate: Gate,
        costly_calls: AddressRates,
        downloads: AddressCounts,
    ) -> liveview::Settings {
        let producer = |config: &ProducerConfig| Producer {
            password: config.password.hash(),
            delay: Duration::from_secs(config.delay_seconds.into()),
        };

        liveview::Settings {
            producers: self.producers.iter().map(producer).collect(),
            has_tls: self.tls == Some(true),
            viewer_age: self.viewer,
            viewer_directory: self.viewer_directory.clone(),
            workshop_directory: self.workshop_directory.clone(),
            pong_time: self.pong_seconds.duration(),
            spectator_backlog_bytes: self.spectator_backlog_bytes.get() as usize,
            producer_message_bytes: self.producer_message_bytes.get() as usize,
            lobbies_max: self.lobbies.get() as usize,
            records_lobbies: self.record,
            library,
            gate,
            costly_calls,
            downloads,
        }
    }
}

impl RecordingsConfig {
    pub fn settings(&self, data_dir: &Path) -> recorder::RecorderConfig {
        recorder::RecorderConfig {
            directory: data_dir.join(&self.directory),
            quota_bytes: u64::from(self.quota_megabytes.get()) << 20,
            reserve_bytes: u64::from(self.reserve_megabytes) << 20,
            retention: Duration::from_hours(24) * self.keep_days.get(),
        }
    }
}
