//! The `[angen]` table of the configuration file, and the protocol's registration.

use std::num::NonZeroU32;

use url::Url;

use super::dialect::Angen;
use super::origins::Origins;
use super::web_front::AngenWeb;
use crate::protocols::SharedSettings;
use crate::protocols::config::{InvalidValue, QueueConfig, Seconds, positive, table};
use crate::protocols::lines::LineFront;
use crate::protocols::registration::{NodeSetup, Port, PortKind, Registration};
use muster_model::{Game, Rules};

pub const ROOM_PATH: &str = "/room";

table!(AngenConfig {
    grace_seconds: Seconds = Seconds(positive(300)),
    commands_per_minute: NonZeroU32 = positive(6000),
    load_test_logins: bool = false,
    http_tls: Option<bool> = None,
    origins: Origins = Origins::default(),
    room_url: Option<String> = None,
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
        node.add_front(&["angen_http"], AngenWeb::new);
        Ok(())
    }

    fn check(&self, _: &[QueueConfig]) -> Result<(), InvalidValue> {
        let is_websocket =
            |text: &String| Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "ws" | "wss"));
        let text = "angen.room_url must be a URL that starts with wss:// or ws://";
        self.room_url
            .iter()
            .all(is_websocket)
            .then_some(())
            .ok_or(InvalidValue::new("angen.room_url", text))
    }

    /// A room is on one node of a cluster, so its URL must name that node.
    fn set_rules(&self, rules: &mut Rules, shared: &SharedSettings) {
        let own = || {
            let (host, _) = rules.node.address.as_ref()?.rsplit_once(':')?;
            let scheme = if self.http_tls == Some(true) { "wss" } else { "ws" };
            Some(format!("{scheme}://{host}:{}{ROOM_PATH}", shared.bound_ports.get("angen_http")?))
        };
        rules.node.room_url = self.room_url.clone().or_else(own).map(Into::into);
    }

    fn restart_keys(&self) -> &'static [&'static str] {
        &["angen.http_tls", "angen.room_url"]
    }

    fn set_exposure(&mut self, is_public: bool) {
        self.http_tls.get_or_insert(is_public);
    }

    fn games(&self) -> &'static [Game] {
        &[Game::Angen, Game::Relay, Game::Service]
    }
}
