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

use super::assembly::{Assembly, Role, Surroundings, assemble};
use super::certificate;
use super::config::{Config, Exposure, Protocol};
use super::discovery::Discovery;
use super::enrolment::{Attachment, Enrolment};
use super::game_certificate::{GameCertificates, Renewal};
use super::layout::Layout;
use super::listening::Listening;
use super::plant::Plant;
use super::relay_probes::RelayProbes;
use super::resumption::Resumption;
use super::storage::Storage;
use crate::admin::{self, Admin, ManagedServer as _};
use muster_engine::{Cores, Counters, CpuList, IoMode, Options, RingSizes, Running};
use muster_model::Mandate;

/// Each hash in progress holds 19 MiB.
const HASH_THREADS_MAX: usize = 8;
/// What the command line decides.
#[derive(Clone, Debug)]
pub struct Launch {
    /// What a reload reads.
    pub config_file: Option<PathBuf>,
    pub data_dir: PathBuf,
    pub exposure: Exposure,
    pub cores: Option<NonZeroUsize>,
    /// In place of `cores`.
    pub cpus: Option<CpuList>,
    pub busy_poll: Duration,
    pub io: IoMode,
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
    /// A reader sees the whole file or none.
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
    /// Declared first, so that it goes while the database is still locked.
    _admin: Admin,
    attachment: Option<Attachment>,
    plant: Arc<Plant>,
    running: Running,
    _renewal: Option<Renewal>,
    _discovery: Option<Discovery>,
    _relay_probes: RelayProbes,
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
        let enrolment = Enrolment::obtain(config, data_dir, bind, cores.count())?;
        let (role, mut storage) = match &enrolment {
            Some(enrolment) => (Role::Member(enrolment.membership.clone()), Storage::default()),
            None => {
                let (store, storage) = Storage::open(config, data_dir)?;
                (Role::Alone(Box::new(store), Resumption::read(data_dir)), storage)
            }
        };
        if let Err(error) = Layout::of(config).write(data_dir) {
            tracing::warn!("`muster backup` will need --config: {error:#}");
        }
        let tls = match config.needs_certificate() {
            true => certificate::load(config, data_dir)?,
            false => certificate::unused(config)?,
        };
        let is_single = config.rlink.single_certificate;
        let load = || GameCertificates::load(data_dir, is_single, std::time::SystemTime::now());
        let game_certificates = config.is_on(Protocol::Rlink).then(load).transpose()?;
        let renewed = game_certificates.as_ref().filter(|_| !is_single);
        let renewal = renewed.map(|own| own.keep_renewing(data_dir)).transpose()?;
        let seed = muster_engine::random_bytes()?;
        let Listening { sockets, listeners, discovery, console } =
            Listening::open(config, launch, cores.count(), role.server_id(&seed))?;
        let admin_tls = config.admin_has_tls().then(|| tls.clone());
        let surroundings = Surroundings {
            role,
            data_dir: Some(data_dir.clone()),
            tls,
            game_certificates,
            seed,
            matrix_port: listeners.get("matrix").map_or(0, SocketAddr::port),
            hash_threads: std::thread::available_parallelism()?.get().min(HASH_THREADS_MAX),
            injected_grant: None,
            now: Instant::now(),
        };
        let Assembly { shards, control, exchange } =
            assemble(config, cores.wakers(), surroundings)?;
        let options = Options {
            io: launch.io,
            ring_sizes: launch.ring_sizes,
            busy_poll: launch.busy_poll,
            stream_backlog_bytes: config.limits.tcp_backlog_bytes.get() as usize,
        };
        let running = muster_engine::start(&cores, options, sockets.into_iter().zip(shards))?;
        let io = running.io().to_string();
        let plant = Arc::new(Plant {
            control,
            config_file: launch.config_file.clone(),
            exposure: launch.exposure.clone(),
            data_dir: data_dir.clone(),
            keeper: Default::default(),
        });
        storage.start_courier(plant.clone())?;
        let attach = |(enrolment, exchange)| Enrolment::attach(enrolment, exchange, &plant);
        let attachment = enrolment.zip(exchange).map(attach).transpose()?;
        let history = Duration::from_mins(config.admin.history_minutes.into());
        let settings = admin::AdminOptions {
            io: io.clone(),
            data_dir: data_dir.clone(),
            console,
            tls: admin_tls,
            history,
        };
        let admin = Admin::start(plant.clone(), settings)
            .context("cannot open the socket for `muster admin`")?;
        let relay_probes = RelayProbes::start(&plant, bind)?;
        Resumption::discard(data_dir);
        let ready = Ready { pid: std::process::id(), io, cores: cores.count(), listeners };
        Ok(Self {
            ready,
            _admin: admin,
            attachment,
            plant,
            running,
            _renewal: renewal,
            _discovery: discovery,
            _relay_probes: relay_probes,
            _storage: storage,
        })
    }

    pub fn control(&self) -> &super::Control {
        &self.plant.control
    }

    /// No room opens here from now on, and another node becomes the home. Returns how long the
    /// open rooms have.
    pub fn drain(&self) -> Duration {
        let time = self.plant.control.drain();
        self.plant.keeper.get().map(|keeper| keeper.resign(true));
        time
    }

    /// It logs what came of it.
    pub fn reload(&self) {
        let _ = self.plant.reload(Mandate::operator());
    }

    /// Tells every client, leaves what the next start needs, and returns what the shards counted.
    pub fn stop(self) -> Counters {
        let Self { _admin: admin, attachment, plant, mut running, .. } = self;
        if let Err(error) = plant
            .control
            .wind_down()
            .and_then(|resumption| resumption.map_or(Ok(()), |own| own.write(&plant.data_dir)))
        {
            tracing::error!("parties, lobbies and queues will not outlast this stop: {error:#}");
        }
        drop((admin, attachment));
        running.stop()
    }
}
