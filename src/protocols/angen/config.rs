//! The `[angen]` table of the configuration file, and the protocol's registration.

use std::num::NonZeroU32;

use super::api::AngenApi;
use super::dialect::Angen;
use crate::protocols::config::{Seconds, positive, table};
use crate::protocols::lines::LineFront;
use crate::protocols::registration::{NodeSetup, Port, PortKind, Registration};
use crate::protocols::web::WebFront;
use muster_model::Game;

table!(AngenConfig {
    grace_seconds: Seconds = Seconds(positive(300)),
    commands_per_minute: NonZeroU32 = positive(6000),
    load_test_logins: bool = false,
    http_tls: Option<bool> = None,
});

impl Registration for AngenConfig {
    fn ports(&self) -> Vec<Port> {
        vec![
            Port::new("angen", Some(8202), PortKind::Tls),
            Port::new("angen_plain", None, PortKind::Plain),
            Port::new("angen_http", Some(4000), PortKind::tls_if(self.http_tls == Some(true))),
        ]
    }

    fn add_fronts(&self, node: &mut NodeSetup) -> std::io::Result<()> {
        node.add_front(&["angen", "angen_plain"], |setup| {
            LineFront::new(Angen::new(setup.settings), setup)
        });
        node.add_front(&["angen_http"], |setup| {
            WebFront::new(AngenApi::new(setup.settings), setup)
        });
        Ok(())
    }

    fn restart_keys(&self) -> &'static [&'static str] {
        &["angen.http_tls"]
    }

    fn set_exposure(&mut self, is_public: bool) {
        self.http_tls.get_or_insert(is_public);
    }

    fn games(&self) -> &'static [Game] {
        &[Game::Angen, Game::Relay]
    }
}
