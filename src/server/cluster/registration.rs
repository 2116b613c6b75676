//! Makes a starting server a node of the cluster that its configuration names.

use std::io::ErrorKind;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use uuid::Uuid;

use super::assembly::Membership;
use super::config::Config;
use super::courier::Courier;
use super::keeper::{Keeper, Ties};
use super::plant::Plant;
use crate::admin::census;
use crate::cluster::{Bridge, Exchange, Settings};
use crate::store::{Register, Spool};
use muster_engine::random_bytes;
use muster_model::{NodeId, Secret};

const ID_FILE: &str = "node-id";
/// A node that runs checks in several times meanwhile.
const SIGHTING_PATIENCE: Duration = Duration::from_secs(1);
/// Long enough for a dead home's lease to end. A node that waits in vain starts all the same.
const HOME_PATIENCE: Duration = Duration::from_secs(15);

/// A node that has its number, and no link yet.
pub struct Enrolment {
    pub membership: Membership,
    settings: Settings,
    store_url: Secret,
    data_dir: PathBuf,
    register: Register,
    spool: Spool,
}

/// Dropping it leaves the cluster. The shards must still be running then.
#[derive(Debug)]
pub struct Attachment {
    _courier: Courier,
    _keeper: Keeper,
}

impl Enrolment {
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
        ensure!(
            shard_count <= NodeId::SHARDS_MAX,
            "a node of a cluster has at most {} shards (see --cores)",
            NodeId::SHARDS_MAX
        );
        let (spool, register) = (Spool::open(data_dir)?, Register::connect(store_url)?);
        let path = data_dir.join(ID_FILE);
        let id = own_id(&path).with_context(|| format!("cannot use {}", path.display()))?;
        if let Some(sighting) = register.recent_sighting(id)? {
            std::thread::sleep(SIGHTING_PATIENCE);
            ensure!(
                register.recent_sighting(id)? <= Some(sighting),
                "a running node has the id in {}, or there are {} nodes already; if that file is a copy, delete it",
                path.display(),
                NodeId::MAX.0
            );
        }
        let entry = register.enrol(id)?;
        tracing::info!("this is {entry:?}");
        Ok(Some(Self {
            membership: Membership {
                id: NodeId(entry.number),
                incarnation: entry.incarnation,
                secret: entry.secret,
                host: bind.to_string(),
            },
            settings: Settings {
                urls: urls.clone(),
                credentials: config.cluster.credentials(),
                cluster: entry.cluster,
            },
            store_url: store_url.clone(),
            data_dir: data_dir.to_owned(),
            register,
            spool,
        }))
    }

    /// Returns once a home answers.
    pub fn attach(self, exchange: Exchange, plant: &Arc<Plant>) -> anyhow::Result<Attachment> {
        let Self { membership, settings, store_url, data_dir, register, spool } = self;
        let library = plant.control.plan().fixtures.library.clone();
        let own = library.clone();
        let shelf = Arc::new(move |id, offset, count| own.as_ref()?.read_own(id, offset, count));
        let bridge = Bridge::start(settings, exchange, shelf)
            .context("cannot connect to NATS (see cluster.nats_url)")?;
        library.iter().for_each(|library| _ = library.abroad.set(bridge.files.clone()));
        let ties = Ties {
            node: membership.id,
            incarnation: membership.incarnation,
            url: store_url,
            data_dir,
            register,
            bridge,
        };
        let (keeper, began) = (Keeper::start(plant.clone(), ties)?, Instant::now());
        while census(&**plant).is_none() {
            if began.elapsed() > HOME_PATIENCE {
                tracing::warn!("no home answers yet, so players must wait");
                break;
            }
        }
        Ok(Attachment { _courier: Courier::start(spool, plant.clone())?, _keeper: keeper })
    }
}

/// It lets the node keep its number through restarts.
fn own_id(path: &Path) -> anyhow::Result<Uuid> {
    match std::fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let id = uuid::Builder::from_random_bytes(random_bytes()?).into_uuid();
            super::private_file::write_private(path, &format!("{id}\n"))?;
            Ok(id)
        }
        text => text?.trim().parse().ok().context("it is damaged; delete it to get a new one"),
    }
}
