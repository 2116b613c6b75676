//! The console, its API, metrics and health. `docs/admin.md` describes the API.
//!
//! The listeners and the sampler have threads of their own, so that they can tell of a shard that has
//! stalled. Only the desk and the readings run on shards.

mod api;
mod client;
mod console;
mod desk;
mod exchange;
mod health;
mod history;
mod listener;
mod metrics;
mod readings;
pub mod scene;
mod site;
pub mod transfer;

use std::io;
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use self::api::{Call, read_call};
pub use self::client::{Response, send};
pub use self::desk::{Desk, Operator};
use self::health::HealthCheck;
pub use self::health::census;
use self::history::{History, Sampler};
use self::listener::Listener;
pub use self::readings::{Histogram, Reading};
use crate::protocols::liveview::{Listings, RecordingStore, Tap, TapRefusal};
use crate::store::recorder::Importer;
use muster_engine::TlsIdentity;
use muster_model::{Mandate, Secret};

/// The running server.
pub trait Plant: Send + Sync {
    fn operator(&self) -> &Operator;
    /// Whoever shows it is the operator.
    fn token(&self) -> Option<Secret>;
    /// One for each shard, or `None` where it takes longer than `patience`.
    fn readings(&self, patience: Duration) -> Vec<Option<Reading>>;
    /// The recordings' files.
    fn library(&self) -> Option<Arc<dyn RecordingStore>>;
    fn importer(&self) -> Option<Importer>;
    /// The lobbies that can be watched, or `None` if the shard that knows them has stalled.
    fn streams(&self) -> Option<Listings>;
    /// With `joins`, producers are asked to enter the lobby.
    fn tap(&self, lobby: &str, joins: bool) -> Result<Tap, TapRefusal>;
    /// Returns whether this node was the home, and has let another take over.
    fn hand_over(&self, by: Mandate) -> bool;
    /// Returns the keys whose change must wait for a restart.
    fn reload(&self, by: Mandate) -> anyhow::Result<Vec<String>>;
}

pub struct Settings {
    /// The driver's name.
    pub io: String,
    pub data_dir: PathBuf,
    pub console: Option<TcpListener>,
    pub tls: Option<TlsIdentity>,
    /// How far back the charts go.
    pub history: Duration,
}

/// What the threads share.
struct Office {
    plant: Arc<dyn Plant>,
    io: String,
    started_at: Instant,
    health: HealthCheck,
    history: History,
}

/// Dropping it closes the listeners.
#[derive(Debug)]
pub struct Admin {
    _listeners: Vec<Listener>,
    _sampler: Option<Sampler>,
}

impl Admin {
    /// Call it with the data directory's lock held, so that a socket found there is a dead server's.
    pub fn start(plant: Arc<dyn Plant>, settings: Settings) -> io::Result<Self> {
        let Settings { io, data_dir, console, tls, history } = settings;
        let (started_at, health) = (Instant::now(), HealthCheck::default());
        let office =
            Arc::new(Office { plant, io, started_at, health, history: History::new(history) });
        let mut listeners = vec![Listener::in_directory(&data_dir, office.clone())?];
        listeners.extend(
            console.map(|socket| Listener::on_port(socket, tls, office.clone())).transpose()?,
        );
        let sampler = (!history.is_zero()).then(|| Sampler::start(office)).transpose()?;
        Ok(Self { _listeners: listeners, _sampler: sampler })
    }
}
