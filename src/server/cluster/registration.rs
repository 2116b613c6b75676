//! Registers a starting node in PostgreSQL, and connects it to NATS.

use std::io::ErrorKind;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use uuid::Uuid;

use super::enrolment::{Enrolment, Membership};
use super::exchange::Exchange;
use super::lease_holder::ClusterConnections;
use super::nats::{NatsBridge, NatsSettings, ReadRecording};
use crate::protocols::private_file::write_private;
use crate::server::config::Config;
use crate::store::{NodeIdentity, NodeRegistry};
use muster_engine::random_bytes;
use muster_model::{NodeId, Secret};

const ID_FILE: &str = "node-id";
/// A running node with the same id would check in several times within this.
const DUPLICATE_ID_WAIT: Duration = Duration::from_secs(1);

/// A node that has been given its number, and is not yet connected to NATS.
pub struct NodeRegistration {
    pub enrolment: Enrolment,
    settings: NatsSettings,
    store_url: Secret,
    data_dir: PathBuf,
    registry: NodeRegistry,
}

impl NodeRegistration {
    /// The data directory must be locked.
    pub fn obtain(
        config: &Config,
        data_dir: &Path,
        bind: IpAddr,
        shard_count: usize,
    ) -> anyhow::Result<Self> {
        ensure!(
            !bind.is_unspecified() || config.public_address.is_some(),
            "a node that listens on {bind} needs public_address, so that the other nodes can send players to its rooms"
        );
        let most = NodeId::SHARDS_MAX;
        ensure!(shard_count <= most, "a node of a cluster has at most {most} shards (see --cores)");
        let registry = NodeRegistry::connect(urls(config)?.1)?;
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
        let NodeIdentity { number, incarnation, cluster, secret } = entry;
        let membership =
            Membership { id: NodeId(number), incarnation, secret, host: bind.to_string() };
        let own = Self::inherit(config, data_dir, Enrolment { membership, cluster })?;
        Ok(Self { registry, ..own })
    }

    /// For a node that has been enrolled already.
    pub fn inherit(config: &Config, data_dir: &Path, enrolment: Enrolment) -> anyhow::Result<Self> {
        let (urls, store_url) = urls(config)?;
        let (config, cluster) = (config.cluster.clone(), enrolment.cluster);
        Ok(Self {
            enrolment,
            settings: NatsSettings { urls: urls.clone(), config, cluster },
            store_url: store_url.clone(),
            data_dir: data_dir.to_owned(),
            registry: NodeRegistry::new(store_url)?,
        })
    }

    pub fn connect(
        self,
        exchange: Exchange,
        read_recording: ReadRecording,
    ) -> anyhow::Result<ClusterConnections> {
        let Self { enrolment, settings, store_url: url, data_dir, registry } = self;
        let nats = NatsBridge::start(settings, exchange, read_recording)
            .context("cannot connect to NATS (see cluster.nats_url)")?;
        Ok(ClusterConnections { enrolment, url, data_dir, registry, nats })
    }
}

/// Those of NATS and of PostgreSQL.
fn urls(config: &Config) -> anyhow::Result<(&Secret, &Secret)> {
    let urls = config.cluster.nats_url.as_ref().zip(config.store.url.as_ref());
    urls.context("a cluster needs cluster.nats_url and store.url")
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
