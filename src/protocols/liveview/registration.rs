//! Registers the live view with the server: its port, lanes and producers' passwords.

use std::time::Duration;

use super::downloads::start_readers;
use super::handler::LiveView;
use super::mail::{Down, Up};
use super::settings::{LiveViewConfig, LiveViewSettings, ProducerConfig};
use crate::protocols::config::{InvalidValue, QueueConfig, SECRET_CHARACTERS_MIN};
use crate::protocols::lanes::Audience::EveryShard;
use crate::protocols::registration::{NodeSetup, Port, PortKind, Registration};
use crate::protocols::web::WebFront;
use muster_engine::{AddressCounts, AddressKeys, AddressRates};
use muster_model::Secret;

impl Registration for LiveViewConfig {
    fn ports(&self) -> Vec<Port> {
        vec![Port::new("liveview", Some(8010), PortKind::tls_if(self.tls == Some(true)))]
    }

    fn add_fronts(&self, node: &mut NodeSetup) -> std::io::Result<()> {
        let up = node.lanes.between_nodes(EveryShard, |id, node| Up::Link(id, node.is_some()));
        let down = node.lanes.between_nodes(EveryShard, |id, _| Down::Lost(id));

        let keys = AddressKeys::new([0; 16], &[]);
        let searches = AddressRates::new(keys.clone(), 0, Duration::from_mins(1), node.now);
        let (tables, mut parts) = ((searches, AddressCounts::new(keys, 0)), Vec::new());
        for (lanes, waker) in up.into_iter().zip(down).zip(node.wakers) {
            parts.push((lanes, start_readers(node.has_threads.into(), waker)?, tables.clone()));
        }
        node.add_front_with(&["liveview"], parts, |(lanes, readers, tables), setup| {
            let settings = LiveViewSettings::new(setup.settings, &tables.0, &tables.1);
            WebFront::new(LiveView::new(settings, lanes, readers, setup), setup)
        });
        Ok(())
    }

    fn check(&self, _: &[QueueConfig]) -> Result<(), InvalidValue> {
        for (number, ProducerConfig { password, .. }) in (1..).zip(&self.producers) {
            let text = password.text();
            if text.chars().count() < SECRET_CHARACTERS_MIN
                || text.trim_ascii_start().starts_with('{')
            {
                let text = format!(
                    "liveview.producers: password {number} needs at least {SECRET_CHARACTERS_MIN} characters, and must not start with a brace"
                );
                return Err(InvalidValue::new(format!("liveview.producers.{}", number - 1), text));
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
