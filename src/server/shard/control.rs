//! Lets other threads read, reload and stop the shards. Each call blocks until they answer.

use std::any::Any;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use parking_lot::{Mutex, MutexGuard};

use super::active_config::ActiveConfig;
use super::event_loop::ServerShard;
use super::event_loop::tasks::TaskQueues;
use super::home::Home;
use super::resume::ResumeState;
use crate::admin::{Operator, Reading};
use crate::protocols::registration::RunningServer;
use crate::protocols::web::{WebFront, WebHandler};
use crate::protocols::{SavedState, SharedSettings};
use crate::server::cluster::home_lanes::HOME_SHARD;
use crate::server::config::Config;
use muster_engine::{Io, Shard, TlsIdentity};
use muster_model::{OperatorCommand, Principal};

/// A shard that takes longer over a task counts as stalled.
pub(super) const TIMEOUT: Duration = Duration::from_secs(10);
/// How long a stop waits for recordings. The next start catalogues any that take longer.
const RECORDER_TIMEOUT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

#[derive(Debug)]
pub struct Control {
    pub operator: Operator,
    pub(super) tasks: TaskQueues,
    active: Mutex<Arc<ActiveConfig>>,
    /// Locked for the whole of a reload or an upgrade.
    reloading: Mutex<()>,
}

impl Control {
    pub(in crate::server) fn new(
        active: Arc<ActiveConfig>,
        operator: Operator,
        tasks: TaskQueues,
    ) -> Self {
        Self { operator, tasks, active: Mutex::new(active), reloading: Mutex::default() }
    }

    pub(in crate::server) fn active(&self) -> Arc<ActiveConfig> {
        self.active.lock().clone()
    }

    /// Nothing is reloaded until the guard is dropped.
    pub(in crate::server) fn lock_configuration(&self) -> MutexGuard<'_, ()> {
        self.reloading.lock()
    }

    /// The server's id and its signing key, which a successor must have too.
    pub fn identity(&self) -> (uuid::Uuid, [u8; 16]) {
        let constants = &self.active().constants;
        (constants.server_id, constants.signing_key)
    }

    pub fn readings(&self, timeout: Duration) -> Vec<Option<Reading>> {
        let asked_at = Instant::now();
        self.tasks.run_everywhere(timeout, move |shard, io| shard.reading(io, asked_at.elapsed()))
    }

    /// Changes nothing if it fails. Returns the keys whose change must wait for a restart.
    pub fn reload(
        &self,
        by: Principal,
        config: &Config,
        tls: Option<&TlsIdentity>,
    ) -> anyhow::Result<Vec<String>> {
        let (_only, old) = (self.reloading.lock(), self.active());
        let (config, deferred) = config.merge_for_reload(&old.config)?;
        ensure!(self.readings(TIMEOUT).iter().all(Option::is_some), "a shard has stalled");
        self.operator.ask(by, OperatorCommand::OpenLadders(config.ladder_rules()))?;

        let active =
            ActiveConfig::new(config, old.constants.clone(), old.shared.silent_relays.clone());
        tls.into_iter().for_each(|tls| active.constants.tls.replace(tls));
        self.apply(active);
        Ok(deferred)
    }

    fn apply(&self, active: ActiveConfig) {
        let active = Arc::new(active);
        *self.active.lock() = active.clone();
        self.tasks.run_everywhere(TIMEOUT, move |shard, io| shard.reconfigure(io, &active));
    }

    /// Stops new rooms from opening on this node. Returns how long open rooms may go on.
    pub fn drain(&self) -> Duration {
        let time = Duration::from_secs(self.active().config.stop.drain_seconds.into());
        self.at_first_shard(move |shard, io| shard.drain(io.now, time));
        time
    }

    pub fn has_rooms(&self) -> bool {
        let counts = self.tasks.run_everywhere(TIMEOUT, |shard, _| shard.room_count());
        counts.into_iter().flatten().any(|count| count > 0)
    }

    /// Closes every connection and recording, and the rooms if this node is the home. Outside a
    /// cluster, returns the state that the next start resumes from.
    pub fn wind_down(&self) -> anyhow::Result<Option<ResumeState>> {
        let node = self.active().rules.node.id;
        self.at_home(move |home| home.world.close_rooms(node));
        let world = node.is_alone().then(|| self.at_home(|home| home.world.stop()));
        let mut fronts = SavedState::new();
        let stop = |shard: &mut ServerShard, io: &mut Io| {
            let mut saved = SavedState::new();
            shard.stop(io);
            shard.fronts.iter().for_each(|front| front.save(&mut saved));
            saved
        };
        let saved = self.tasks.run_everywhere(TIMEOUT, stop);
        for (key, records) in saved.into_iter().flatten().flatten() {
            fronts.entry(key).or_default().extend(records);
        }
        let (deadline, mut idle_count) = (Instant::now() + RECORDER_TIMEOUT, 0);
        // The recorder must be idle twice in a row, since it seems idle while it opens a file.
        while idle_count < 2 && Instant::now() < deadline {
            let is_idle = self
                .at_first_shard(|shard, _| shard.recorder.as_ref().is_none_or(|one| one.is_idle()));
            idle_count = if is_idle == Some(false) { 0 } else { idle_count + 1 };
            std::thread::sleep(POLL_INTERVAL);
        }
        let Some(world) = world else { return Ok(None) };
        let stopped_at = self.at_home(|home| home.world.clock());
        let (world, stopped_at) = world.zip(stopped_at).context("the home shard has stalled")?;
        let return_by =
            stopped_at + Duration::from_secs(self.active().config.stop.resume_seconds.into());
        Ok(Some(ResumeState::new(return_by, world, fronts)))
    }

    /// Runs `work` on the first shard's handler of this type. `None` if that shard has stalled.
    pub fn at_handler<H: WebHandler, T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut H) -> T + Send + 'static,
    ) -> Option<T> {
        self.at_first_shard(|shard, _| {
            let mut fronts = shard.fronts.iter_mut().map(|front| &mut **front as &mut dyn Any);
            let front = fronts.find_map(|front| front.downcast_mut::<WebFront<H>>())?;
            Some(work(&mut front.handler))
        })?
    }

    /// `None` if this node is not the home, or its first shard has stalled.
    pub(super) fn at_home<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Home) -> T + Send + 'static,
    ) -> Option<T> {
        self.at_first_shard(|shard, io| shard.home_at(io).map(work)).flatten()
    }

    /// `None` if the first shard has stalled.
    pub(super) fn at_first_shard<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut ServerShard, &mut Io) -> T + Send + 'static,
    ) -> Option<T> {
        self.tasks.send(HOME_SHARD, work).recv_timeout(TIMEOUT).ok()
    }
}

impl RunningServer for Control {
    fn settings(&self) -> Arc<SharedSettings> {
        self.active().shared.clone()
    }

    fn avoid_relays(&self, silent: BTreeSet<Arc<str>>) {
        let (_only, old) = (self.reloading.lock(), self.active());
        self.apply(ActiveConfig::new(old.config.clone(), old.constants.clone(), silent));
    }
}
