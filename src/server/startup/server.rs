//! Starts and stops a server.

use std::fs::File;
use std::os::unix::fs::DirBuilderExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use crossbeam_channel::{Receiver, bounded};

use super::admin_backend::{AdminBackend, UpgradeRequest};
use super::assembly::Role;
use super::launch::{Launch, Ready};
use super::layout::Layout;
use super::shards::Shards;
use super::storage::Storage;
use crate::admin::{Admin, AdminOptions, ManagedServer as _, statistics};
use crate::protocols::Descriptors;
use crate::protocols::registration::Task;
use crate::server::cluster::enrolment::Enrolment;
use crate::server::cluster::lease_holder::{ClusterConnections, LeaseHolder, Term};
use crate::server::cluster::registration::NodeRegistration;
use crate::server::config::Config;
use crate::server::shard::{Control, ResumeState};
use crate::store::Spool;
use muster_engine::{Counters, Running};
use muster_model::Principal;

/// The name of the data directory's lock among the descriptors.
pub(super) const LOCK: &str = "muster.lock";
/// Long enough for a dead home's lease to end. After it, the node starts without a home.
const HOME_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Debug)]
pub struct Server {
    pub ready: Ready,
    pub upgrade_requests: Receiver<UpgradeRequest>,
    /// Declared first, so that it is dropped while the database is still locked.
    pub(super) admin: Admin,
    /// Dropping it leaves the cluster. The shards must still be running then.
    pub(super) cluster: Option<LeaseHolder>,
    pub(super) enrolment: Option<Enrolment>,
    pub(super) backend: Arc<AdminBackend>,
    pub(super) running: Running,
    _protocol_tasks: Vec<Task>,
    pub(super) descriptors: Descriptors,
    /// Declared last, so that the lease is held until the last commit.
    pub(super) storage: Storage,
}

impl Server {
    pub fn start(config: &Config, launch: &Launch) -> anyhow::Result<Self> {
        muster_engine::raise_descriptor_limit();
        config.log_omissions(&launch.exposure);
        let (config, data_dir) = (&config.exposed(&launch.exposure), &launch.data_dir);
        (std::fs::DirBuilder::new().recursive(true).mode(0o700).create(data_dir))
            .with_context(|| format!("cannot create the data directory {}", data_dir.display()))?;
        let (cores, mut descriptors) = (launch.claim_cores()?, Descriptors::default());
        let mut keep_lock = |lock: &File| descriptors.single(LOCK, || lock.try_clone());
        let (role, storage, registration) = if config.cluster.nats_url.is_some() {
            let (spool, bind) = (Spool::open(data_dir)?, launch.exposure.bind);
            let own = NodeRegistration::obtain(config, data_dir, bind, cores.count())?;
            keep_lock(spool.lock())?;
            let role = Role::Member(own.enrolment.membership.clone());
            (role, Storage::with_spool(Some(spool), None), Some(own))
        } else {
            let (store, storage) = Storage::open(config, data_dir)?;
            store.lock().map(keep_lock).transpose()?;
            (Role::Alone(Box::new(store), ResumeState::read(data_dir)), storage, None)
        };
        if let Err(error) = Layout::of(config).write(data_dir) {
            tracing::warn!("`muster backup` will need --config: {error:#}");
        }
        let mut shards = Shards::start(config, launch, cores, role, descriptors)?;
        let cluster = registration.map(|own| shards.connect(own)).transpose()?;
        let server = Self::open(shards, storage, cluster.zip(Some(None)), launch)?;
        ResumeState::discard(data_dir);
        Ok(server)
    }

    /// Starts all that runs beside the shards. A node may have a lease already.
    pub(super) fn open(
        shards: Shards,
        mut storage: Storage,
        cluster: Option<(ClusterConnections, Option<Term>)>,
        launch: &Launch,
    ) -> anyhow::Result<Self> {
        let Shards { control, running, listeners, mut descriptors, mut tasks, .. } = shards;
        let (active, data_dir) = (control.active(), launch.data_dir.clone());
        let enrolment = cluster.as_ref().map(|(connections, _)| connections.enrolment.clone());
        let elect = |(connections, term)| LeaseHolder::start(control.clone(), connections, term);
        let (cluster, (upgrades, upgrade_requests)) = (cluster.map(elect).transpose()?, bounded(0));
        let backend = Arc::new(AdminBackend {
            control,
            recordings: shards.recordings,
            config_file: launch.config_file.clone(),
            exposure: launch.exposure.clone(),
            data_dir: data_dir.clone(),
            spool: storage.spool.clone(),
            certificates: shards.certificates,
            lease_holder: cluster.as_ref().map(|own| own.handle.clone()),
            upgrades,
        });
        if cluster.is_some() {
            wait_for_home(&backend);
        }
        storage.start_spool_replay(backend.clone())?;
        let (config, io) = (&active.config, running.io().to_string());
        let open_admin = |socket| {
            let history = Duration::from_mins(config.admin.history_minutes.into());
            let tls = config.admin_has_tls().then(|| active.constants.tls.clone());
            let (io, console) = (io.clone(), shards.console);
            let options = AdminOptions { io, data_dir, socket, console, tls, history };
            Admin::start(backend.clone(), options)
        };
        let socket = descriptors.single("admin.sock", || Admin::bind_socket(&launch.data_dir));
        let admin =
            socket.and_then(open_admin).context("cannot open the socket for `muster admin`")?;
        for section in config.sections_on() {
            let server = Arc::downgrade(&backend.control);
            tasks.extend(section.monitor(server, launch.exposure.bind)?);
        }
        let cores = active.constants.shard_count;
        Ok(Self {
            ready: Ready { pid: std::process::id(), io, cores, listeners },
            upgrade_requests,
            admin,
            cluster,
            enrolment,
            backend,
            running,
            _protocol_tasks: tasks,
            descriptors,
            storage,
        })
    }

    pub fn admin_has_tls(&self) -> bool {
        self.control().active().config.admin_has_tls()
    }

    pub fn control(&self) -> &Control {
        &self.backend.control
    }

    /// Stops new rooms and hands the home to another node. Returns how long open rooms may go on.
    pub fn drain(&self) -> Duration {
        let time = self.backend.control.drain();
        self.backend.lease_holder.as_ref().map(|lease_holder| lease_holder.resign(true));
        time
    }

    /// Reloads the configuration, and logs the outcome.
    pub fn reload(&self) {
        let _ = self.backend.reload(Principal::operator());
    }

    /// Tells every client, saves the state for the next start, and returns the shards' counters.
    pub fn stop(self) -> Counters {
        let Self { admin, cluster, backend, mut running, .. } = self;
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

/// Returns once a home answers, or after `HOME_TIMEOUT`.
fn wait_for_home(backend: &AdminBackend) {
    let began = Instant::now();
    while statistics(backend).is_none() {
        if began.elapsed() > HOME_TIMEOUT {
            return tracing::warn!("no home answers yet, so players must wait");
        }
    }
}
