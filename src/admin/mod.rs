//! The console, its API, metrics and health. `docs/admin.md` describes the API.
//!
//! The listeners and the sampler have their own threads, so they can report a shard that has
//! stalled. Only `OperatorFront` and the taking of a `Reading` run on shards.

mod api;
mod client;
mod console;
mod health;
mod history;
mod http;
pub mod import_tables;
mod listener;
mod metrics;
mod operator;
mod readings;
mod routes;
pub mod scene;
mod socket_file;

use std::io;
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use self::api::{Call, TableUpload, Tokens, openapi, read_call};
pub use self::client::{Response, Upload, send};
use self::health::HealthCheck;
pub use self::health::statistics;
use self::history::{History, start_sampler};
use self::listener::Listeners;
pub use self::operator::{Operator, OperatorFront};
pub use self::readings::{Histogram, Reading};
use self::socket_file::SocketFile;
use crate::protocols::TrustedProxies;
use crate::protocols::liveview::{Listings, RecordingStore, Tap, TapRefusal};
use crate::store::Spool;
use crate::store::recorder::Importer;
use muster_engine::TlsIdentity;
use muster_model::Principal;

/// What the admin listener needs from the running server.
pub trait ManagedServer: Send + Sync {
    fn operator(&self) -> &Operator;
    fn tokens(&self) -> Tokens;
    fn trusted_proxies(&self) -> TrustedProxies;
    /// The name of each certificate in use, and when it expires, in Unix seconds.
    fn certificate_expiries(&self) -> Vec<(String, i64)>;
    /// `None` with SQLite, which needs no spool.
    fn spool(&self) -> Option<&Spool>;
    /// A reading from each shard, or `None` for a shard that takes longer than `timeout`.
    fn readings(&self, timeout: Duration) -> Vec<Option<Reading>>;
    /// The recordings' files.
    fn library(&self) -> Option<Arc<dyn RecordingStore>>;
    fn importer(&self) -> Option<Importer>;
    /// The lobbies that can be watched, or `None` if the shard that knows them has stalled.
    fn streams(&self) -> Option<Listings>;
    /// Subscribes to a lobby's live stream. With `joins`, producers are asked to enter the lobby.
    fn tap(&self, lobby: &str, joins: bool) -> Result<Tap, TapRefusal>;
    /// Lets another node become the home. Returns false if this node is not the home, or none can.
    fn hand_over(&self, by: Principal) -> bool;
    fn has_config_file(&self) -> bool;
    /// Reloads the configuration, and returns the changed keys that need a restart.
    fn reload(&self, by: Principal) -> anyhow::Result<Vec<String>>;
    /// Returns once the next build serves. The error says whether this one serves on.
    fn upgrade(&self, by: Principal) -> anyhow::Result<Upgraded>;
}

/// The outcome of an upgrade.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Upgraded {
    pub version: String,
    pub pid: u32,
    /// For how long no traffic was relayed.
    pub pause_ms: u64,
    /// The changed keys of the configuration that have not been applied.
    pub needs_restart: Vec<String>,
}

pub struct AdminOptions {
    /// The name of the I/O driver.
    pub io: String,
    pub data_dir: PathBuf,
    /// From `Admin::bind_socket`.
    pub socket: UnixListener,
    pub console: Option<TcpListener>,
    pub tls: Option<TlsIdentity>,
    /// How far back the charts go.
    pub history: Duration,
}

/// What the request handlers and the sampler share.
struct AdminState {
    server: Arc<dyn ManagedServer>,
    io: String,
    started_at: Instant,
    health: HealthCheck,
    history: History,
    long_polls: api::LongPolls,
}

/// Dropping it closes the listeners.
#[derive(Debug)]
pub struct Admin {
    _socket_file: SocketFile,
    listeners: Listeners,
    _sampler: Option<crossbeam_channel::Sender<()>>,
}

impl Admin {
    /// Binds the socket for `muster admin`. The caller must hold the data directory's lock, since
    /// this replaces any socket that is there.
    pub fn bind_socket(data_dir: &Path) -> io::Result<UnixListener> {
        socket_file::bind(data_dir)
    }

    /// The socket stays, for the next build.
    pub fn stop_accepting(&self) {
        self.listeners.stop_accepting();
    }

    /// Gives the requests under way a moment to finish.
    pub fn finish_requests(&self) {
        self.listeners.finish_requests();
    }

    pub fn start(server: Arc<dyn ManagedServer>, options: AdminOptions) -> io::Result<Self> {
        let AdminOptions { io, data_dir, socket, console, tls, history } = options;
        let (started_at, health) = (Instant::now(), HealthCheck::default());
        let admin = Arc::new(AdminState {
            server,
            io,
            started_at,
            health,
            history: History::new(history),
            long_polls: Default::default(),
        });
        let file = SocketFile::in_directory(&data_dir);
        let listeners = listener::start(socket, console, tls, admin.clone())?;
        let sampler = (!history.is_zero()).then(|| start_sampler(admin)).transpose()?;
        Ok(Self { _socket_file: file, listeners, _sampler: sampler })
    }
}
