//! Binds every port, and lets each protocol open its own files and sockets.

use std::collections::BTreeMap;
use std::net::{SocketAddr, TcpListener};

use anyhow::Context;
use uuid::Uuid;

use super::launch::Launch;
use crate::protocols::config::is_public;
use crate::protocols::registration::{Certificate, HostSetup, Port, Task};
use crate::protocols::{Descriptors, Protocol};
use crate::server::config::{ADMIN_PORT, Config};
use muster_engine::ShardSockets;
use muster_matrix::STEERING;
use muster_model::player_shards;

const HTTPS_PORT: u16 = 443;
const UNPRIVILEGED_HTTPS_PORT: u16 = 8443;

pub struct Sockets {
    /// Indexed by shard.
    pub sockets: Vec<ShardSockets>,
    pub listeners: BTreeMap<String, SocketAddr>,
    pub certificates: BTreeMap<&'static str, Certificate>,
    pub tasks: Vec<Task>,
    pub console: Option<TcpListener>,
}

impl Sockets {
    pub fn open(
        config: &Config,
        launch: &Launch,
        shard_count: usize,
        server_id: Uuid,
        descriptors: &mut Descriptors,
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
        let for_players = &mut sockets[player_shards(shard_count)];
        if let Some(port) = config.open_port("matrix").filter(|_| config.is_on(Protocol::Matrix)) {
            let bind = || muster_engine::bind_udp(address(port), for_players.len(), Some(STEERING));
            let group =
                descriptors.group("matrix", bind).with_context(|| refused("matrix", port))?;
            listeners.insert("matrix".to_owned(), group[0].local_addr()?);
            for_players.iter_mut().zip(group).for_each(|(shard, socket)| shard.udp = Some(socket));
        }
        for (listener, port) in config.listeners() {
            let bind = || bind_tcp(listener, address(port), for_players.len());
            let group = descriptors
                .group(listener.name, bind)
                .with_context(|| refused(listener.name, port))?;
            listeners.insert(listener.name.to_owned(), group[0].local_addr()?);
            for_players
                .iter_mut()
                .zip(group)
                .for_each(|(shard, socket)| shard.listeners.push(socket));
        }

        let mut host = HostSetup {
            data_dir: &launch.data_dir,
            server_id,
            has_public_address: config.public_address.is_some(),
            ports: &config.ports.0,
            address_of: &|name| config.open_port(name).map(address),
            descriptors,
            listeners,
            certificates: BTreeMap::new(),
            tasks: Vec::new(),
        };
        config.sections_on().try_for_each(|section| section.open(&mut host))?;
        let HostSetup { mut listeners, certificates, tasks, .. } = host;

        let console = match config.ports.0["admin"] {
            0 if is_public(config.admin.bind) => None,
            port => {
                bind_admin(SocketAddr::new(config.admin.bind, address(port).port()), descriptors)?
            }
        };
        if let Some(console) = &console {
            listeners.insert("admin".to_owned(), console.local_addr()?);
        }
        Ok(Self { sockets, listeners, certificates, tasks, console })
    }
}

/// Many programs use port 8080, so the server starts without a console if that is taken.
fn bind_admin(
    address: SocketAddr,
    descriptors: &mut Descriptors,
) -> anyhow::Result<Option<TcpListener>> {
    let refused = format!("cannot listen for admin on {address} (see admin.bind and ports.admin)");
    match descriptors.single("admin", || Ok(muster_engine::bind_tcp(address, 1)?.remove(0))) {
        Err(error)
            if error.kind() == std::io::ErrorKind::AddrInUse && address.port() == ADMIN_PORT =>
        {
            tracing::warn!("there is no console or /metrics: {refused}: {error}");
            Ok(None)
        }
        bound => bound.map(Some).context(refused),
    }
}

/// Falls back from port 443 to 8443, so that a user without privileges still gets a server.
fn bind_tcp(port: Port, address: SocketAddr, count: usize) -> std::io::Result<Vec<TcpListener>> {
    muster_engine::bind_tcp(address, count).or_else(|error| {
        if error.kind() != std::io::ErrorKind::PermissionDenied || address.port() != HTTPS_PORT {
            return Err(error);
        }
        tracing::warn!(
            "port {HTTPS_PORT} is not permitted, so {UNPRIVILEGED_HTTPS_PORT} is used{}; to permit it, \
             run `setcap cap_net_bind_service=+ep` on the muster binary", port.fallback_warning
        );
        muster_engine::bind_tcp(SocketAddr::new(address.ip(), UNPRIVILEGED_HTTPS_PORT), count)
    })
}
