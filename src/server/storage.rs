//! Opens the store of a server that is in no cluster. With PostgreSQL it holds the lease, so that
//! two servers never share a database.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use std::time::Duration;

use anyhow::ensure;
use crossbeam_channel::RecvTimeoutError;

use super::config::Config;
use super::courier::Courier;
use crate::admin::ManagedServer;
use crate::store::{Register, Spool, Store, hide_password};
use muster_engine::StoppableThread;

/// Also how long a start after a crash may have to wait.
pub const LEASE_LIFE: Duration = Duration::from_secs(4);
const RENEWAL_INTERVAL: Duration = Duration::from_secs(1);
const ACQUIRE_INTERVAL: Duration = Duration::from_millis(100);
/// Of attempts in a row that do not reach PostgreSQL.
const ACQUIRE_FAILURES_MAX: u32 = 5;

/// What runs beside the store. Drop it after the store.
#[derive(Debug, Default)]
pub struct Storage {
    courier: Option<Courier>,
    _lease: Option<StoppableThread>,
    spool: Option<Spool>,
}

impl Storage {
    pub fn open(config: &Config, data_dir: &Path) -> anyhow::Result<(Store, Self)> {
        let Some(url) = &config.store.url else {
            return Ok((Store::open(data_dir)?, Self::default()));
        };
        let (spool, register) = (Spool::open(data_dir)?, Register::connect(url)?);
        let shown = hide_password(url.text());
        let epoch = acquire(&register, &shown)?;
        tracing::info!("the store is {shown}, in epoch {epoch}");
        let lease = keep_lease(register, epoch, shown)?;
        let store = Store::connect(url, epoch, data_dir)?;
        Ok((store, Self { courier: None, _lease: Some(lease), spool: Some(spool) }))
    }

    pub fn start_courier(&mut self, plant: Arc<dyn ManagedServer>) -> std::io::Result<()> {
        self.courier = self.spool.clone().map(|spool| Courier::start(spool, plant)).transpose()?;
        Ok(())
    }
}

/// Ends the process, for a server that another has replaced.
pub fn exit_as_replaced(reason: &str) -> ! {
    // Not through the log, whose thread might not get to write it.
    let _ = writeln!(std::io::stderr(), "muster: {reason}, so this one is stopping");
    std::process::exit(1)
}

/// Waits for as long as the lease runs, unless someone renews it.
fn acquire(register: &Register, database: &str) -> anyhow::Result<u32> {
    let (mut expiries, mut failure_count) = (Vec::new(), 0);
    loop {
        let expiry = match register.acquire(Register::LONE_SERVER, LEASE_LIFE) {
            Ok(Some(epoch)) => return Ok(epoch),
            refused => refused.and_then(|_| register.expiry()),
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
    register: Register,
    epoch: u32,
    database: String,
) -> std::io::Result<StoppableThread> {
    StoppableThread::spawn("lease", move |stopped| {
        while stopped.recv_timeout(RENEWAL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            // An error is an outage. Play goes on, since the fence guards every write.
            if let Ok(false) = register.renew(epoch, LEASE_LIFE) {
                exit_as_replaced(&format!("another server has taken over the database {database}"));
            }
        }
        if let Err(error) = register.release(epoch) {
            tracing::warn!("the next start must wait for the lease to end: {error:#}");
        }
    })
}
