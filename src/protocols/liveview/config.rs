//! The `[liveview]` table of the configuration file, and the protocol's registration.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::downloads::start_readers;
use super::handler::LiveView;
use super::mail::{Down, Up};
use super::settings::{LiveViewSettings, Producer, ViewerAge};
use crate::protocols::SharedSettings;
use crate::protocols::config::{
    InvalidValue, QueueConfig, SECRET_CHARACTERS_MIN, Seconds, positive, table,
};
use crate::protocols::lanes::Audience::EveryShard;
use crate::protocols::registration::{NodeSetup, Port, PortKind, Registration};
use crate::protocols::web::WebFront;
use muster_engine::{AddressCounts, AddressKeys, AddressRates};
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

impl Registration for LiveViewConfig {
    fn ports(&self) -> Vec<Port> {
        vec![Port::new("liveview", Some(8010), PortKind::tls_if(self.tls == Some(true)))]
    }

    fn add_fronts(&self, node: &mut NodeSetup) -> std::io::Result<()> {
        let up = node.lanes.between_nodes(EveryShard, |id, node| Up::Link(id, node.is_some()));
        let down = node.lanes.between_nodes(EveryShard, |id, _| Down::Lost(id));
        // All shards share these two tables. `settings` gives them their keys and limits.
        let keys = AddressKeys::new([0; 16], &[]);
        let searches = AddressRates::new(keys.clone(), 0, Duration::from_mins(1), node.now);
        let (tables, mut parts) = ((searches, AddressCounts::new(keys, 0)), Vec::new());
        for (lanes, waker) in up.into_iter().zip(down).zip(node.wakers) {
            parts.push((lanes, start_readers(node.has_threads.into(), waker)?, tables.clone()));
        }
        node.add_front_with(
            &["liveview"],
            parts,
            |(lanes, readers, (searches, downloads)), setup| {
                let settings = Self::settings(setup.settings, &searches, &downloads);
                WebFront::new(LiveView::new(settings, lanes, readers, setup), setup)
            },
        );
        Ok(())
    }

    fn check(&self, _: &[QueueConfig]) -> Result<(), InvalidValue> {
        for (number, ProducerConfig { password, .. }) in (1..).zip(&self.producers) {
            let text = password.text();
            if text.chars().count() < SECRET_CHARACTERS_MIN
                || text.trim_ascii_start().starts_with('{')
            {
                return Err(InvalidValue::new(
                    format!("liveview.producers.{}", number - 1),
                    format!(
                        "liveview.producers: password {number} needs at least {SECRET_CHARACTERS_MIN} characters, and must not start with a brace"
                    ),
                ));
            }
        }
        Ok(())
    }

    fn restart_keys(&self) -> &'static [&'static str] {
        &["liveview.tls", "liveview.lobbies", "liveview.record"]
    }

    fn secret_variable(&self) -> Option<&'static str> {
        Some("MUSTER_PRODUCER_PASSWORD")
    }

    /// Sets the first producer's password, and adds a producer if there is none.
    fn set_secret(&mut self, password: Secret) {
        self.producers.resize_with(self.producers.len().max(1), Default::default);
        self.producers[0].password = password;
    }

    fn secrets_mut(&mut self) -> Vec<&mut Secret> {
        self.producers.iter_mut().map(|producer| &mut producer.password).collect()
    }

    fn set_exposure(&mut self, is_public: bool) {
        self.tls.get_or_insert(is_public);
    }
}

impl LiveViewConfig {
    pub(super) fn settings(
        shared: &SharedSettings,
        searches: &AddressRates,
        downloads: &AddressCounts,
    ) -> LiveViewSettings {
        let (config, keys): (&Self, _) = (shared.section(), &shared.address_keys);
        let producer = |producer: &ProducerConfig| Producer {
            password: producer.password.hash(),
            delay: Duration::from_secs(producer.delay_seconds.into()),
        };

        LiveViewSettings {
            producers: config.producers.iter().map(producer).collect(),
            has_tls: config.tls == Some(true),
            viewer_age: config.viewer,
            viewer_directory: config.viewer_directory.clone(),
            workshop_directory: config.workshop_directory.clone(),
            pong_time: config.pong_seconds.duration(),
            spectator_backlog_bytes: config.spectator_backlog_bytes.get() as usize,
            producer_message_bytes: config.producer_message_bytes.get() as usize,
            lobbies_max: config.lobbies.get() as usize,
            records_lobbies: config.record,
            recordings: shared.recordings.clone(),
            per_address: shared.per_address.clone(),
            costly_calls: searches.with_count(keys, config.searches_per_address_per_minute.get()),
            downloads: downloads.with_limit(keys, config.downloads_per_address.get()),
        }
    }
}
