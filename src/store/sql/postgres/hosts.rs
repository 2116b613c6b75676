//! Connects to the first host of a URL that answers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::store::sql::{Error, Result};

/// The share of a host's time in which one of its addresses must accept the TCP connection. A name
/// may have several, and a silent one must leave time for the next.
const ADDRESS_SHARE: f64 = 0.6;

/// Which host to try first, for each list of hosts. What one connection learns serves all.
static FAVOURITES: Mutex<BTreeMap<Vec<String>, Arc<AtomicUsize>>> = Mutex::new(BTreeMap::new());

pub struct Host {
    pub name: String,
    pub config: Config,
    /// The next is tried if `pg_hba.conf` refuses one.
    pub ssl_modes: &'static [SslMode],
}

pub struct Hosts {
    all: Vec<Host>,
    tls: MakeRustlsConnect,
    favourite: Arc<AtomicUsize>,
}

/// The host that a connection has reached.
pub struct ChosenHost {
    index: usize,
    favourite: Arc<AtomicUsize>,
}

impl ChosenHost {
    /// Lets the next connection try every other host before this one.
    pub fn demote(&self) {
        let _ = self.favourite.compare_exchange(self.index, self.index + 1, Relaxed, Relaxed);
    }
}

impl Hosts {
    pub fn new(all: Vec<Host>, tls: MakeRustlsConnect) -> Self {
        let names = all.iter().map(|host| host.name.clone()).collect();
        Self { favourite: FAVOURITES.lock().entry(names).or_default().clone(), all, tls }
    }

    /// Connects, and runs `script`. Each host gets `timeout`, unless the URL has a `connect_timeout`.
    pub async fn connect(&self, timeout: Duration, script: &str) -> Result<(Client, ChosenHost)> {
        let (first, count, mut failures) = (self.favourite.load(Relaxed), self.all.len(), vec![]);
        for index in (first..first + count).map(|index| index % count) {
            let host = &self.all[index];
            let timeout = host.config.get_connect_timeout().copied().unwrap_or(timeout);
            let attempt = async {
                let client = self.log_in(host, timeout).await?;
                client.batch_execute(script).await?;
                Ok(client)
            };
            match tokio::time::timeout(timeout, attempt).await.unwrap_or(Err(Error::TimedOut)) {
                Ok(client) => {
                    self.favourite.store(index, Relaxed);
                    return Ok((client, ChosenHost { index, favourite: self.favourite.clone() }));
                }
                Err(error) if count == 1 => return Err(error),
                Err(error) => failures.push(format!("{}: {error}", host.name)),
            }
        }
        Err(Error::Disconnected(failures.join("; ")))
    }

    async fn log_in(&self, host: &Host, timeout: Duration) -> Result<Client> {
        let (mut config, mut refusals) = (host.config.clone(), Vec::new());
        config.connect_timeout(timeout.mul_f64(ADDRESS_SHARE));
        for &mode in host.ssl_modes {
            let error = match config.ssl_mode(mode).connect(self.tls.clone()).await {
                Ok((client, connection)) => {
                    tokio::spawn(connection);
                    return Ok(client);
                }
                Err(error) => error,
            };
            let is_final = error.code() != Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION);
            refusals.push(Error::from(error).to_string());
            if is_final {
                break;
            }
        }
        refusals.dedup();
        Err(Error::Disconnected(refusals.join("; ")))
    }
}
