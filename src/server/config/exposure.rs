//! Decides which protocols and ports are open. Defaults depend on whether `--bind` is public.

use std::collections::BTreeSet;
use std::net::IpAddr;

use clap::ValueEnum;

use super::Config;
use crate::protocols::Protocol;
use crate::protocols::config::is_public;
use crate::protocols::registration::{Port, PortKind, Registration};
use muster_model::Game;

/// The command-line options that decide who can reach the server.
#[derive(Clone, Debug)]
pub struct Exposure {
    pub bind: IpAddr,
    /// Overrides the key `protocols`.
    pub protocols: Option<BTreeSet<Protocol>>,
}

impl Config {
    /// Fills in every default that depends on the command line.
    pub fn exposed(&self, exposure: &Exposure) -> Self {
        let mut config = Self { is_public: is_public(exposure.bind), ..self.clone() };
        let listed = exposure.protocols.clone().or(config.protocols.take());
        let mut protocols =
            listed.unwrap_or_else(|| Protocol::value_variants().iter().copied().collect());
        self.objections(exposure).for_each(|(protocol, _)| _ = protocols.remove(&protocol));
        protocols.retain(|&protocol| config.has_port_for(protocol));
        config.protocols = Some(protocols);
        config.sections_mut().for_each(|section| section.set_exposure(is_public(exposure.bind)));
        config.admin.tls = Some(config.admin_has_tls());
        config
    }

    /// Logs each protocol, port and queue that is off although the operator may expect it.
    pub fn log_omissions(&self, exposure: &Exposure) {
        self.objections(exposure).for_each(|(_, reason)| tracing::info!("{reason}"));
        let config = self.exposed(exposure);
        for (&name, _) in self.ports.0.iter().filter(|&(_, &port)| port == 0) {
            if is_public(if name == "admin" { self.admin.bind } else { exposure.bind }) {
                tracing::info!("ports.{name} is 0, so it is off");
            }
        }
        for queue in self.queues.iter().map(|queue| queue.rules(&[])) {
            if !config.can_play(queue.game) {
                let able = self.sections().filter(|(_, one)| one.games().contains(&queue.game));
                let needed = Vec::from_iter(able.map(|(protocol, _)| protocol.name())).join(" or ");
                let matrix = if queue.game == Game::Relay { "matrix, and " } else { "" };
                let name = &queue.name;
                tracing::info!("the queue {name:?} is off, since it needs {matrix}{needed}");
            }
        }
    }

    pub fn is_on(&self, protocol: Protocol) -> bool {
        self.protocols.as_ref().is_none_or(|listed| listed.contains(&protocol))
    }

    pub fn sections_on(&self) -> impl Iterator<Item = &dyn Registration> {
        self.sections().filter(|&(protocol, _)| self.is_on(protocol)).map(|(_, section)| section)
    }

    /// The TCP listeners that are open, with their numbers. Shards refer to them by position.
    pub fn listeners(&self) -> Vec<(Port, u16)> {
        let ports = self.sections_on().flat_map(Registration::ports);
        let tcp = ports.filter(|port| port.kind != PortKind::Other);
        tcp.filter_map(|port| Some((port, self.open_port(port.name)?))).collect()
    }

    /// `None` if the port is unset or off. Port 0 lets the kernel choose on loopback. Elsewhere it
    /// means off, since players could not find that port.
    pub fn open_port(&self, name: &str) -> Option<u16> {
        self.ports.0.get(name).copied().filter(|&port| port != 0 || !self.is_public)
    }

    pub fn admin_has_tls(&self) -> bool {
        self.admin.tls.unwrap_or(is_public(self.admin.bind))
    }

    /// Whether any listener uses the certificate of `[tls]`.
    pub fn needs_certificate(&self) -> bool {
        let mut ports = self.sections_on().flat_map(Registration::ports);
        ports.any(|port| port.kind == PortKind::Tls) || self.admin_has_tls()
    }

    pub(super) fn can_play(&self, game: Game) -> bool {
        self.has_clients_for(game) && (game != Game::Relay || self.is_on(Protocol::Matrix))
    }

    pub(super) fn has_clients_for(&self, game: Game) -> bool {
        self.sections_on().any(|section| section.games().contains(&game))
    }

    /// The protocols that stay off because the address is public and none are listed, with why.
    fn objections(&self, exposure: &Exposure) -> impl Iterator<Item = (Protocol, String)> {
        let is_listed = exposure.protocols.is_some() || self.protocols.is_some();
        let sections = self.sections().filter(move |_| is_public(exposure.bind) && !is_listed);
        sections.filter_map(|(protocol, section)| {
            Some((protocol, section.public_objection(exposure.bind, &self.ports.0)?))
        })
    }

    fn has_port_for(&self, protocol: Protocol) -> bool {
        let is_open =
            |port: &Port| port.kind != PortKind::Other && self.open_port(port.name).is_some();
        match self.sections().find(|&(other, _)| other == protocol) {
            Some((_, section)) => section.ports().iter().any(is_open),
            None => self.open_port("matrix").is_some(),
        }
    }
}
