//! Which protocols listen, and which listeners have TLS. The defaults depend on whether other hosts
//! can reach the address that the server binds.

use std::collections::BTreeSet;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::Config;
use muster_model::Game;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    Matrix,
    Spring,
    Angen,
    Rlink,
    Liveview,
}

/// What the command line decides of who can reach the server.
#[derive(Clone, Debug)]
pub struct Exposure {
    pub bind: IpAddr,
    /// In place of the key `protocols`.
    pub protocols: Option<BTreeSet<Protocol>>,
}

impl Protocol {
    const ALL: [Self; 5] = [Self::Matrix, Self::Spring, Self::Angen, Self::Rlink, Self::Liveview];
}

pub fn is_public(address: IpAddr) -> bool {
    !address.to_canonical().is_loopback()
}

impl Config {
    /// Fills in every default that depends on the command line.
    pub fn exposed(&self, exposure: &Exposure) -> Self {
        let mut config = Self { is_public: is_public(exposure.bind), ..self.clone() };
        let mut protocols =
            exposure.protocols.clone().or(config.protocols.take()).unwrap_or_else(|| {
                let has_rlink = !self.withholds_rlink(exposure);
                Protocol::ALL
                    .into_iter()
                    .filter(|&one| one != Protocol::Rlink || has_rlink)
                    .collect()
            });
        protocols.retain(|&protocol| config.has_port_for(protocol));
        config.protocols = Some(protocols);
        config.angen.http_tls.get_or_insert(config.is_public);
        config.liveview.tls.get_or_insert(config.is_public);
        config.admin.tls = Some(config.admin_has_tls());
        config
    }

    /// Says what is off although the operator may expect it.
    pub fn log_omissions(&self, exposure: &Exposure) {
        if self.withholds_rlink(exposure) {
            tracing::info!(
                "rlink (Age of Empires II) is off on {}, since it cannot tell who is logging in; to serve it, set rlink.allowed_ids, or list rlink in --protocols or the key protocols",
                exposure.bind
            );
        }
        let config = self.exposed(exposure);
        let ports = toml::Table::try_from(&self.ports).unwrap_or_default();
        for (name, _) in ports.iter().filter(|(_, port)| port.as_integer() == Some(0)) {
            if is_public(if name == "admin" { self.admin.bind } else { exposure.bind }) {
                tracing::info!("ports.{name} is 0, so it is off");
            }
        }
        for queue in self.queues.iter().map(|queue| queue.rules(&[])) {
            let needed = match queue.game {
                _ if config.can_play(queue.game) => continue,
                Game::Relay => "matrix, and spring or angen",
                Game::Spring => "spring",
                Game::Angen => "angen",
                Game::Rlink => "rlink",
            };
            tracing::info!("the queue {:?} is off, since it needs {needed}", queue.name);
        }
    }

    pub fn is_on(&self, protocol: Protocol) -> bool {
        self.protocols.as_ref().is_none_or(|listed| listed.contains(&protocol))
    }

    /// `None` if the listener is off.
    pub fn port_of(&self, protocol: Protocol, port: u16) -> Option<u16> {
        (self.is_on(protocol) && self.opens(port)).then_some(port)
    }

    pub fn admin_has_tls(&self) -> bool {
        self.admin.tls.unwrap_or(is_public(self.admin.bind))
    }

    /// Whether any listener shows the certificate of `[tls]`.
    pub fn needs_certificate(&self) -> bool {
        self.has_lobby_protocol()
            || self.is_on(Protocol::Liveview) && self.liveview.tls == Some(true)
            || self.admin_has_tls()
    }

    pub(super) fn can_play(&self, game: Game) -> bool {
        match game {
            Game::Relay => self.is_on(Protocol::Matrix) && self.has_lobby_protocol(),
            Game::Spring => self.is_on(Protocol::Spring),
            Game::Angen => self.is_on(Protocol::Angen),
            Game::Rlink => self.is_on(Protocol::Rlink),
        }
    }

    pub(super) fn has_lobby_protocol(&self) -> bool {
        self.is_on(Protocol::Spring) || self.is_on(Protocol::Angen)
    }

    /// `ports.rlink` is no request for RLink: it may have been moved only to free port 443.
    fn withholds_rlink(&self, exposure: &Exposure) -> bool {
        let is_configured =
            self.rlink.is_configured() || self.ports.rlink_plain.is_some_and(|port| port != 0);
        let is_listed = exposure.protocols.is_some() || self.protocols.is_some();
        is_public(exposure.bind) && !is_listed && !is_configured
    }

    fn has_port_for(&self, protocol: Protocol) -> bool {
        let ports = &self.ports;
        let own: &[Option<u16>] = match protocol {
            Protocol::Matrix => &[Some(ports.matrix)],
            Protocol::Spring => &[Some(ports.spring), Some(ports.spring_tls)],
            Protocol::Angen => &[Some(ports.angen), ports.angen_plain, Some(ports.angen_http)],
            Protocol::Rlink => &[Some(ports.rlink), ports.rlink_plain],
            Protocol::Liveview => &[Some(ports.liveview)],
        };
        own.iter().flatten().any(|&port| self.opens(port))
    }

    /// Port 0 lets the kernel choose on loopback. Elsewhere it means off, since players could not
    /// find that port.
    fn opens(&self, port: u16) -> bool {
        port != 0 || !self.is_public
    }
}
