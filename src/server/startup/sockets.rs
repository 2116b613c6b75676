//! Binds every port.

use std::collections::BTreeMap;
use std::net::{SocketAddr, TcpListener};

use anyhow::Context;
use uuid::Uuid;

use super::config::{ADMIN_PORT, Config, Protocol, is_public};
use super::discovery::Discovery;
use super::fronts;
use super::launch::Launch;
use muster_engine::ShardSockets;
use muster_matrix::STEERING;

const HTTPS_PORT: u16 = 443;
const UNPRIVILEGED_HTTPS_PORT: u16 = 8443;

pub struct Listening {
    /// By shard.
    pub sockets: Vec<ShardSockets>,
    pub listeners: BTreeMap<String, SocketAddr>,
    pub discovery: Option<Discovery>,
    pub console: Option<TcpListener>,
}

impl Listening {
    pub fn open(
        config: &Config,
        launch: &Launch,
        shard_count: usize,
        server_id: Uuid,
    ) -> anyhow::Result<Self> {
        let address = |port| {
            SocketAddr::new(launch.exposure.bind, if launch.ephemeral_ports { 0 } else { port })
        };
        let refused = |name: &str, port| {
            format!("cannot listen for {name} on {} (see --bind and ports.{name})", address(port))
        };

        let mut listeners = BTreeMap::new();
        let no_sockets = |_| ShardSockets { udp: None, listeners: Vec::new() };
        let mut sockets = Vec::from_iter((0..shard_count).map(no_sockets));
        if let Some(port) = config.port_of(Protocol::Matrix, config.ports.matrix) {
            let group = muster_engine::bind_udp(address(port), shard_count, Some(STEERING))
                .with_context(|| refused("matrix", port))?;
            listeners.insert("matrix".to_owned(), group[0].local_addr()?);
            sockets.iter_mut().zip(group).for_each(|(shard, socket)| shard.udp = Some(socket));
        }
        for listener in fronts::listeners(config) {
            let group = bind_tcp(address(listener.port), shard_count)
                .with_context(|| refused(listener.name, listener.port))?;
            listeners.insert(listener.name.to_owned(), group[0].local_addr()?);
            sockets.iter_mut().zip(group).for_each(|(shard, socket)| shard.listeners.push(socket));
        }

        let discovery = (config.port_of(Protocol::Rlink, config.ports.rlink_discovery))
            .and_then(|port| start_discovery(address(port), server_id));
        if let Some(discovery) = &discovery {
            listeners.insert("rlink_discovery".to_owned(), discovery.address()?);
        }
        if config.is_on(Protocol::Rlink) {
            warn_of_rlink_addresses(config);
        }

        let console = match config.ports.admin {
            0 if is_public(config.admin.bind) => None,
            port => bind_admin(SocketAddr::new(config.admin.bind, address(port).port()))?,
        };
        if let Some(console) = &console {
            listeners.insert("admin".to_owned(), console.local_addr()?);
        }
        Ok(Self { sockets, listeners, discovery, console })
    }
}

fn warn_of_rlink_addresses(config: &Config) {
    let relays = config.rlink.relays(&Default::default());
    let lacks_address = config.public_address.is_none()
        && (relays.is_empty() || relays.iter().any(|relay| relay.host.is_none()));
    if config.ports.rlink_plain.is_some() && lacks_address {
        tracing::warn!(
            "rlink_plain is open with no public_address, so players behind a proxy are sent to a relay at the address that the proxy connected to; they also share its per-address limits unless it is in limits.exempt_addresses"
        );
    }
    if relays.is_empty() {
        tracing::warn!(
            "no [[rlink.relays]] is configured, so Age of Empires II players are sent to ports 27012, 27112 and 27212 of the address that they connected to"
        );
    }
}

/// Many programs use the default port, and players must not be kept waiting for its sake.
fn bind_admin(address: SocketAddr) -> anyhow::Result<Option<TcpListener>> {
    let refused = format!("cannot listen for admin on {address} (see admin.bind and ports.admin)");
    match TcpListener::bind(address) {
        Err(error)
            if error.kind() == std::io::ErrorKind::AddrInUse && address.port() == ADMIN_PORT =>
        {
            tracing::warn!("there is no console or /metrics: {refused}: {error}");
            Ok(None)
        }
        bound => bound.map(Some).context(refused),
    }
}

/// A user without privileges must still get a server.
fn bind_tcp(address: SocketAddr, count: usize) -> std::io::Result<Vec<TcpListener>> {
    muster_engine::bind_tcp(address, count).or_else(|error| {
        if error.kind() != std::io::ErrorKind::PermissionDenied || address.port() != HTTPS_PORT {
            return Err(error);
        }
        tracing::warn!(
            "port {HTTPS_PORT} is not permitted, so {UNPRIVILEGED_HTTPS_PORT} is used, where Age of Empires II will not \
             look; to permit it, run `setcap cap_net_bind_service=+ep` on the muster binary"
        );
        muster_engine::bind_tcp(SocketAddr::new(address.ip(), UNPRIVILEGED_HTTPS_PORT), count)
    })
}

/// Players can name the server instead, so failing is no reason to stop.
fn start_discovery(address: SocketAddr, server_id: Uuid) -> Option<Discovery> {
    let started = is_public(address.ip())
        .then(|| Discovery::start(address.ip(), address.port(), server_id))?;
    started
        .inspect_err(|error| {
            tracing::warn!(
                "launchers cannot discover this server (see ports.rlink_discovery): {error}"
            )
        })
        .ok()
}
