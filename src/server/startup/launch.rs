//! Starts and stops a server on a real driver.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use serde::{Deserialize, Serialize};

use super::admin_backend::AdminBackend;
use super::assembly::{Assembly, NodeParameters, Role, assemble};
use super::layout::Layout;
use super::sockets::Sockets;
use super::storage::Storage;
use super::{certificate, spool_replay, xdp};
use crate::admin::{self, Admin, ManagedServer as _, statistics};
use crate::protocols::registration::Task;
use crate::server::cluster::Exchange;
use crate::server::cluster::lease_holder::LeaseHolder;
use crate::server::cluster::registration::NodeRegistration;
use crate::server::config::{Config, Exposure};
use crate::server::shard::{Control, ResumeState};
use muster_engine::{
    Cores, Counters, CpuList, IoMode, Options, RingSizes, Running, StoppableThread,
};
use muster_model::{Principal, player_shards};

/// The memory of one password hash in progress.
const HASH_MEGABYTES: u32 = 19;
/// Long enough for a dead home's lease to end. After it, the node starts without a home.
const HOME_TIMEOUT: Duration = Duration::from_secs(15);

/// The options of `muster serve`.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The file that a reload reads.
    pub config_file: Option<PathBuf>,
    pub data_dir: PathBuf,
    pub exposure: Exposure,
    pub cores: Option<NonZeroUsize>,
    /// Overrides `cores`.
    pub cpus: Option<CpuList>,
    pub busy_poll: Duration,
    pub io: IoMode,
    /// The interface on which Matrix datagrams are sent through AF_XDP.
    pub xdp: Option<String>,
    pub ephemeral_ports: bool,
    pub ring_sizes: RingSizes,
}

/// The contents of the ready file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ready {
    pub pid: u32,
    pub io: String,
    pub cores: usize,
    pub listeners: BTreeMap<String, SocketAddr>,
}

impl Ready {
    /// Writes atomically, so that a reader never sees part of the file.
    pub fn write(&self, path: &Path) -> std::io::Result<()> {
        let mut draft = path.as_os_str().to_owned();
        draft.push(format!(".{}.tmp", self.pid));
        std::fs::write(&draft, serde_json::to_string(self)? + "\n")?;
        std::fs::rename(&draft, path).inspect_err(|_| _ = std::fs::remove_file(&draft))
    }
}

#[derive(Debug)]
pub struct Server {
    pub ready: Ready,
    /// Declared first, so that it is dropped while the database is still locked.
    _admin: Admin,
    /// Dropping it leaves the cluster. The shards must still be running then.
    cluster: Option<(StoppableThread, LeaseHolder)>,
    backend: Arc<AdminBackend>,
    running: Running,
    _protocol_tasks: Vec<Task>,
    /// Declared last, so that the lease is held until the last commit.
    _storage: Storage,
}

impl Server {
    pub fn start(config: &Config, launch: &Launch) -> anyhow::Result<Self> {
        muster_engine::raise_descriptor_limit();
        config.log_omissions(&launch.exposure);
        let (config, bind) = (&config.exposed(&launch.exposure), launch.exposure.bind);
        let data_dir = &launch.data_dir;
        (std::fs::DirBuilder::new().recursive(true).mode(0o700).create(data_dir))
            .with_context(|| format!("cannot create the data directory {}", data_dir.display()))?;
        let cores = match &launch.cpus {
            Some(cpus) => Cores::reserve(cpus).context("cannot use --cpus")?,
            None => Cores::claim(launch.cores).context("cannot read this process's CPU set")?,
        };
        let registration = NodeRegistration::obtain(config, data_dir, bind, cores.count())?;
        let (role, mut storage) = match &registration {
            Some(registration) => {
                (Role::Member(registration.membership.clone()), Storage::default())
            }
            None => {
                let (store, storage) = Storage::open(config, data_dir)?;
                (Role::Alone(Box::new(store), ResumeState::read(data_dir)), storage)
            }
        };
        if let Err(error) = Layout::of(config).write(data_dir) {
            tracing::warn!("`muster backup` will need --config: {error:#}");
        }
        let tls = match config.needs_certificate() {
            true => certificate::load(config, data_dir)?,
            false => certificate::unused(config)?,
        };
        let seed = muster_engine::random_bytes()?;
        let Sockets { sockets, listeners, certificates, mut tasks, console } =
            Sockets::open(config, launch, cores.count(), role.server_id(&seed))?;
        let offloads = match &launch.xdp {
            Some(interface) => {
                let shard_count = player_shards(cores.count()).len();
                xdp::open(interface, listeners.get("matrix").copied(), shard_count)?
            }
            None => Vec::new(),
        };
        let admin_tls = config.admin_has_tls().then(|| tls.clone());
        let parameters = NodeParameters {
            role,
            data_dir: Some(data_dir.clone()),
            tls,
            certificates: certificates.clone(),
            seed,
            ports: listeners.iter().map(|(name, address)| (name.clone(), address.port())).collect(),
            // After `Cores::reserve`, this counts only the CPUs that no shard has.
            hash_threads: hash_threads(std::thread::available_parallelism()?, config),
            now: Instant::now(),
        };
        let Assembly { shards, control, exchange, recordings } =
            assemble(config, cores.wakers(), parameters)?;
        let options = Options {
            io: launch.io,
            ring_sizes: launch.ring_sizes,
            busy_poll: launch.busy_poll,
            stream_backlog_bytes: config.limits.tcp_backlog_bytes.get() as usize,
        };
        let shards = sockets.into_iter().zip(shards);
        let running = muster_engine::start_with_offloads(&cores, options, shards, offloads)?;
        let io = running.io().to_string();
        let backend = Arc::new(AdminBackend {
            control: Arc::new(control),
            recordings,
            config_file: launch.config_file.clone(),
            exposure: launch.exposure.clone(),
            data_dir: data_dir.clone(),
            spool: registration.as_ref().map(|own| own.spool.clone()).or(storage.spool.clone()),
            certificates,
            lease_holder: Default::default(),
        });
        storage.start_spool_replay(backend.clone())?;
        let join = |(registration, exchange)| join_cluster(registration, exchange, &backend);
        let cluster = registration.zip(exchange).map(join).transpose()?;
        let history = Duration::from_mins(config.admin.history_minutes.into());
        let settings = admin::AdminOptions {
            io: io.clone(),
            data_dir: data_dir.clone(),
            console,
            tls: admin_tls,
            history,
        };
        let admin = Admin::start(backend.clone(), settings)
            .context("cannot open the socket for `muster admin`")?;
        for section in config.sections_on() {
            let server = Arc::downgrade(&backend.control);
            tasks.extend(section.monitor(server, bind)?);
        }
        ResumeState::discard(data_dir);
        let ready = Ready { pid: std::process::id(), io, cores: cores.count(), listeners };
        Ok(Self {
            ready,
            _admin: admin,
            cluster,
            backend,
            running,
            _protocol_tasks: tasks,
            _storage: storage,
        })
    }

    pub fn control(&self) -> &Control {
        &self.backend.control
    }

    /// Stops new rooms and hands the home to another node. Returns how long open rooms may go on.
    pub fn drain(&self) -> Duration {
        let time = self.backend.control.drain();
        self.backend.lease_holder.get().map(|lease_holder| lease_holder.resign(true));
        time
    }

    /// Reloads the configuration, and logs the outcome.
    pub fn reload(&self) {
        let _ = self.backend.reload(Principal::operator());
    }

    /// Tells every client, saves the state for the next start, and returns the shards' counters.
    pub fn stop(self) -> Counters {
        let Self { _admin: admin, cluster, backend, mut running, .. } = self;
        if let Err(error) = backend.control.wind_down().and_then(|resumption| {
            resumption.map_or(Ok(()), |state| state.write(&backend.data_dir))
        }) {
            tracing::error!("parties, lobbies and queues will not outlast this stop: {error:#}");
        }
        drop((admin, cluster));
        let counters = running.stop();
        if backend.spool.as_ref().is_some_and(|spool| !spool.is_empty()) {
            tracing::warn!(
                "results in {} are not in the database yet; keep that directory, and start this server again to store them",
                backend.data_dir.join("spool").display()
            );
        }
        counters
    }
}

/// One for each CPU, as far as their memory fits in one shard's budget for buffers.
fn hash_threads(cpus: NonZeroUsize, config: &Config) -> usize {
    let affordable = config.limits.buffer_megabytes.get() / HASH_MEGABYTES;
    (affordable as usize).clamp(1, cpus.get())
}

/// Returns once a home answers, or after `HOME_TIMEOUT`.
fn join_cluster(
    registration: NodeRegistration,
    exchange: Exchange,
    backend: &Arc<AdminBackend>,
) -> anyhow::Result<(StoppableThread, LeaseHolder)> {
    let (spool, local) = (registration.spool.clone(), backend.recordings.clone());
    let read = Arc::new(move |id, offset, count| local.as_ref()?.read_local(id, offset, count));
    let cluster = registration.connect(exchange, read)?;
    backend.recordings.iter().for_each(|disk| _ = disk.remote.set(cluster.nats.files.clone()));
    let lease_holder = LeaseHolder::start(backend.control.clone(), cluster)?;
    let _ = backend.lease_holder.set(lease_holder.handle.clone());
    let began = Instant::now();
    while statistics(&**backend).is_none() {
        if began.elapsed() > HOME_TIMEOUT {
            tracing::warn!("no home answers yet, so players must wait");
            break;
        }
    }
    Ok((spool_replay::start(spool, backend.clone())?, lease_holder))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashing_threads_grow_with_the_cpus_within_the_memory_budget() {
        for (cpus, megabytes, threads) in [(2, 512, 2), (24, 512, 24), (64, 512, 26), (64, 8, 1)] {
            let config = Config::parse(&format!("limits.buffer_megabytes = {megabytes}")).unwrap();
            assert_eq!(hash_threads(NonZeroUsize::new(cpus).unwrap(), &config), threads);
        }
    }
}
