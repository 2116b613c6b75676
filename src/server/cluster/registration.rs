//! Registers a starting node in PostgreSQL, and connects it to NATS.

use std::io::ErrorKind;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use uuid::Uuid;

use super::exchange::Exchange;
use super::lease_holder::ClusterConnections;
use super::nats::{NatsBridge, NatsSettings, ReadRecording};
use crate::protocols::private_file::write_private;
use crate::server::config::Config;
use crate::store::{NodeRegistry, Spool};
use muster_engine::random_bytes;
use muster_model::{NodeId, Secret};

const ID_FILE: &str = "node-id";
/// A running node with the same id would check in several times within this.
const DUPLICATE_ID_WAIT: Duration = Duration::from_secs(1);

/// A node that has been given its number, and is not yet connected to NATS.
pub struct NodeRegistration {
    pub membership: Membership,
    settings: NatsSettings,
    store_url: Secret,
    data_dir: PathBuf,
    registry: NodeRegistry,
    pub spool: Spool,
}

#[derive(Clone, Debug)]
pub struct Membership {
    pub id: NodeId,
    /// Rises with each start of the node.
    pub incarnation: u32,
    /// A secret that all nodes share.
    pub secret: [u8; 16],
    /// The host at which players reach this node's rooms, unless `public_address` is set.
    pub host: String,
}

impl NodeRegistration {
    /// `None` for a server on its own.
    pub fn obtain(
        config: &Config,
        data_dir: &Path,
        bind: IpAddr,
        shard_count: usize,
    ) -> anyhow::Result<Option<Self>> {
        let (Some(urls), Some(store_url)) = (&config.cluster.nats_url, &config.store.url) else {
            return Ok(None);
        };
        ensure!(
            !bind.is_unspecified() || config.public_address.is_some(),
            "a node that listens on {bind} needs public_address, so that the other nodes can send players to its rooms"
        );
        let most = NodeId::SHARDS_MAX;
        ensure!(shard_count <= most, "a node of a cluster has at most {most} shards (see --cores)");
        let (spool, registry) = (Spool::open(data_dir)?, NodeRegistry::connect(store_url)?);
        let path = data_dir.join(ID_FILE);
        let id =
            read_or_create_id(&path).with_context(|| format!("cannot use {}", path.display()))?;
        if let Some(sighting) = registry.last_seen_if_recent(id)? {
            std::thread::sleep(DUPLICATE_ID_WAIT);
            ensure!(
                registry.last_seen_if_recent(id)? <= Some(sighting),
                "a running node has the id in {}, or there are {} nodes already; if that file is a copy, delete it",
                path.display(),
                NodeId::MAX.0
            );
        }
        let entry = registry.enrol(id)?;
        tracing::info!("this is {entry:?}");
        Ok(Some(Self {
            membership: Membership {
                id: NodeId(entry.number),
                incarnation: entry.incarnation,
                secret: entry.secret,
                host: bind.to_string(),
            },
            settings: NatsSettings {
                urls: urls.clone(),
                config: config.cluster.clone(),
                cluster: entry.cluster,
            },
            store_url: store_url.clone(),
            data_dir: data_dir.to_owned(),
            registry,
            spool,
        }))
    }

    pub fn connect(
        self,
        exchange: Exchange,
        read_recording: ReadRecording,
    ) -> anyhow::Result<ClusterConnections> {
        let Self { membership, settings, store_url: url, data_dir, registry, .. } = self;
        let nats = NatsBridge::start(settings, exchange, read_recording)
            .context("cannot connect to NATS (see cluster.nats_url)")?;
        let Membership { id: node, incarnation, .. } = membership;
        Ok(ClusterConnections { node, incarnation, url, data_dir, registry, nats })
    }
}

/// The id is kept in a file, so that the node keeps its number through restarts.
fn read_or_create_id(path: &Path) -> anyhow::Result<Uuid> {
    match std::fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let id = uuid::Builder::from_random_bytes(random_bytes()?).into_uuid();
            write_private(path, &format!("{id}\n"))?;
            Ok(id)
        }
        text => text?.trim().parse().ok().context("it is damaged; delete it to get a new one"),
    }
}
