//! The `[spring]` table of the configuration file, and the protocol's registration.

use std::num::NonZeroU32;

use super::dialect::Spring;
use crate::protocols::config::{InvalidValue, QueueConfig, Seconds, positive, table};
use crate::protocols::lines::LineFront;
use crate::protocols::registration::{NodeSetup, Port, PortKind, Registration};
use muster_model::Game;

table!(SpringConfig {
    motd: String = "Welcome to Muster".to_owned(),
    // Lists queues as `duel teams` and not as `1:duel\t2:teams`.
    bare_queue_names: bool = false,
    silence_seconds: Seconds = Seconds(positive(120)),
    commands_per_minute: NonZeroU32 = positive(200),
    chat_characters: NonZeroU32 = positive(257),
    only_bots_host: bool = false,
});

impl Registration for SpringConfig {
    fn ports(&self) -> Vec<Port> {
        vec![
            Port::new("spring", Some(8200), PortKind::Plain),
            Port::new("spring_tls", Some(8201), PortKind::Tls),
        ]
    }

    fn add_fronts(&self, node: &mut NodeSetup) -> std::io::Result<()> {
        node.add_front(&["spring", "spring_tls"], |setup| {
            LineFront::new(Spring::new(setup.settings, setup.now), setup)
        });
        Ok(())
    }

    fn check(&self, _: &[QueueConfig]) -> Result<(), InvalidValue> {
        let text = "spring.motd must not be blank: clients wait for one line";
        if self.motd.trim().is_empty() {
            return Err(InvalidValue::new("spring.motd", text));
        }
        Ok(())
    }

    fn games(&self) -> &'static [Game] {
        &[Game::Spring, Game::Relay, Game::Service]
    }
}
