//! Opens the store of a server outside a cluster, and any spool. On PostgreSQL it also takes the lease.
//!
//! The lease keeps two servers from sharing one database.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use crossbeam_channel::RecvTimeoutError;

use super::spool_replay;
use crate::admin::ManagedServer;
use crate::server::cluster::lease_holder::{LEASE_LIFE, exit_as_replaced};
use crate::server::config::Config;
use crate::store::{NodeRegistry, Spool, Store, hide_password};
use muster_engine::StoppableThread;

const RENEWAL_INTERVAL: Duration = Duration::from_secs(1);
const ACQUIRE_INTERVAL: Duration = Duration::from_millis(100);
/// How many attempts in a row may fail to reach PostgreSQL.
const ACQUIRE_FAILURES_MAX: u32 = 5;

/// The threads that run beside the store. Drop this after the store.
#[derive(Debug, Default)]
pub struct Storage {
    spool_replay: Option<StoppableThread>,
    lease: Option<StoppableThread>,
    /// That of the lease. A node of a cluster has none here.
    pub epoch: Option<u32>,
    pub spool: Option<Spool>,
}

impl Storage {
    pub fn open(config: &Config, data_dir: &Path) -> anyhow::Result<(Store, Self)> {
        let Some(url) = &config.store.url else {
            return Ok((Store::open(data_dir)?, Self::default()));
        };
        let (spool, registry) = (Spool::open(data_dir)?, NodeRegistry::connect(url)?);
        let shown = hide_password(url.text());
        let epoch = acquire(&registry, &shown)?;
        tracing::info!("the store is {shown}, in epoch {epoch}");
        let lease = keep_lease(registry, epoch, shown)?;
        let store = Store::connect(url, epoch, data_dir)?;
        Ok((
            store,
            Self { spool_replay: None, lease: Some(lease), epoch: Some(epoch), spool: Some(spool) },
        ))
    }

    /// Holds no lease yet.
    pub fn with_spool(spool: Option<Spool>, epoch: Option<u32>) -> Self {
        Self { spool, epoch, ..Self::default() }
    }

    /// For the lease of `epoch`, which the last build has passed on.
    pub fn keep_inherited_lease(&mut self, config: &Config) -> anyhow::Result<()> {
        if let Some((url, epoch)) = config.store.url.as_ref().zip(self.epoch) {
            self.lease =
                Some(keep_lease(NodeRegistry::new(url)?, epoch, hide_password(url.text()))?);
        }
        Ok(())
    }

    pub fn start_spool_replay(&mut self, backend: Arc<dyn ManagedServer>) -> std::io::Result<()> {
        self.spool_replay =
            self.spool.clone().map(|spool| spool_replay::start(spool, backend)).transpose()?;
        Ok(())
    }
}

/// Waits for the last server's lease to end. Fails if that server keeps renewing it.
fn acquire(registry: &NodeRegistry, database: &str) -> anyhow::Result<u32> {
    let (mut expiries, mut failure_count) = (Vec::new(), 0);
    loop {
        let expiry = match registry.acquire(NodeRegistry::LONE_SERVER, LEASE_LIFE) {
            Ok(Some(epoch)) => return Ok(epoch),
            refused => refused.and_then(|_| registry.expiry()),
        };
        match expiry {
            Ok(expiry) => {
                if expiries.is_empty() {
                    tracing::info!("waiting for the last server's lease on {database} to end");
                }
                failure_count = 0;
                expiries.push(expiry);
                expiries.dedup();
            }
            Err(error) if failure_count == ACQUIRE_FAILURES_MAX => return Err(error),
            Err(_) => failure_count += 1,
        }
        // One renewal may have been the last act of a server that has crashed.
        ensure!(expiries.len() <= 2, "cannot use the database {database}: another server holds it");
        std::thread::sleep(ACQUIRE_INTERVAL);
    }
}

/// Renews the lease until the thread is dropped, and then releases it.
fn keep_lease(
    registry: NodeRegistry,
    epoch: u32,
    database: String,
) -> std::io::Result<StoppableThread> {
    StoppableThread::spawn("lease", move |stopped| {
        while stopped.recv_timeout(RENEWAL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            // An error means an outage. Play goes on, since every write checks the epoch.
            if let Ok(false) = registry.renew(epoch, LEASE_LIFE) {
                exit_as_replaced(&format!("another server has taken over the database {database}"));
            }
        }
        if let Err(error) = registry.release(epoch) {
            tracing::warn!("the next start must wait for the lease to end: {error:#}");
        }
    })
}
