//! Reads, reloads and winds down a running server. Each call waits for the shards, and so is for
//! another thread.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use parking_lot::Mutex;

use super::config::Config;
use super::errands::Errands;
use super::home::Home;
use super::lanes::HOME_SHARD;
use super::plan::Plan;
use super::resumption::Resumption;
use super::shard::ServerShard;
use crate::admin::{Operator, Reading};
use crate::protocols::liveview::LiveView;
use muster_engine::{Io, Shard, TlsIdentity};
use muster_model::{Mandate, OperatorCommand};

/// A shard that takes longer over an errand is taken to have stalled.
const PATIENCE: Duration = Duration::from_secs(10);
/// For the last recordings. Any that take longer are catalogued at the next start.
const RECORDER_PATIENCE: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

#[derive(Debug)]
pub struct Control {
    pub operator: Operator,
    pub(super) errands: Errands,
    plan: Mutex<Arc<Plan>>,
    /// Held for the whole of a reload.
    reloading: Mutex<()>,
}

impl Control {
    pub(super) fn new(plan: Arc<Plan>, operator: Operator, errands: Errands) -> Self {
        Self { operator, errands, plan: Mutex::new(plan), reloading: Mutex::default() }
    }

    pub(super) fn plan(&self) -> Arc<Plan> {
        self.plan.lock().clone()
    }

    pub fn readings(&self, patience: Duration) -> Vec<Option<Reading>> {
        let asked_at = Instant::now();
        self.errands
            .run_everywhere(patience, move |shard, io| shard.reading(io, asked_at.elapsed()))
    }

    /// Changes nothing if it fails. Returns the keys whose change must wait for a restart.
    pub fn reload(
        &self,
        by: Mandate,
        config: &Config,
        tls: Option<&TlsIdentity>,
    ) -> anyhow::Result<Vec<String>> {
        let (_only, old) = (self.reloading.lock(), self.plan());
        let (config, held) = config.in_place_of(&old.config)?;
        ensure!(self.readings(PATIENCE).iter().all(Option::is_some), "a shard has stalled");
        self.operator.ask(by, OperatorCommand::OpenLadders(config.ladder_rules()))?;

        let plan = Plan::new(config, old.fixtures.clone());
        tls.into_iter().for_each(|tls| plan.fixtures.tls.replace(tls));
        self.apply(plan);
        Ok(held)
    }

    /// Takes the regions of the game relays that do not answer, for new lobbies and matches to avoid.
    pub fn avoid_relays(&self, silent: BTreeSet<Arc<str>>) {
        let (_only, old) = (self.reloading.lock(), self.plan());
        *old.fixtures.silent_relays.lock() = silent;
        self.apply(Plan::new(old.config.clone(), old.fixtures.clone()));
    }

    fn apply(&self, plan: Plan) {
        let plan = Arc::new(plan);
        *self.plan.lock() = plan.clone();
        self.errands.run_everywhere(PATIENCE, move |shard, io| shard.reconfigure(io, &plan));
    }

    /// No room opens here from now on. Returns how long those that are open have.
    pub fn drain(&self) -> Duration {
        let time = Duration::from_secs(self.plan().config.stop.drain_seconds.into());
        self.at_first_shard(move |shard, io| shard.drain(io.now, time));
        time
    }

    pub fn has_rooms(&self) -> bool {
        self.errands
            .run_everywhere(PATIENCE, |shard, _| shard.room_count())
            .into_iter()
            .flatten()
            .any(|count| count > 0)
    }

    /// Closes every connection and recording, and on the home its rooms; the home closes another
    /// node's when the link ends. A server on its own returns what its next run needs to go on.
    pub fn wind_down(&self) -> anyhow::Result<Option<Resumption>> {
        let node = self.plan().rules.node.id;
        self.at_home(move |home| home.world.close_rooms(node));
        let world = node.is_alone().then(|| self.at_home(|home| home.world.hand_on()));
        let sessions = self.errands.run_everywhere(PATIENCE, |shard, io| {
            shard.stop(io);
            shard.fronts.rlink.site.pack_sessions()
        });
        let (deadline, mut idle_count) = (Instant::now() + RECORDER_PATIENCE, 0);
        // Twice running, since a recording that is just being opened shows nowhere.
        while idle_count < 2 && Instant::now() < deadline {
            let is_idle = self
                .at_first_shard(|shard, _| shard.recorder.as_ref().is_none_or(|one| one.is_idle()));
            idle_count = if is_idle == Some(false) { 0 } else { idle_count + 1 };
            std::thread::sleep(POLL_INTERVAL);
        }
        let Some(world) = world else { return Ok(None) };
        let (world, stopped_at) = world
            .zip(self.at_home(|home| home.world.clock()))
            .context("the home shard has stalled")?;
        let return_by =
            stopped_at + Duration::from_secs(self.plan().config.stop.resume_seconds.into());
        Ok(Some(Resumption::new(
            return_by,
            world,
            sessions.into_iter().flatten().flatten().collect(),
        )))
    }

    pub fn at_live_view<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut LiveView) -> T + Send + 'static,
    ) -> Option<T> {
        self.at_first_shard(|shard, _| work(&mut shard.fronts.liveview.site))
    }

    /// `None` if this node is not the home, or its first shard has stalled.
    pub(super) fn at_home<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Home) -> T + Send + 'static,
    ) -> Option<T> {
        self.at_first_shard(|shard, io| shard.home_at(io).map(work)).flatten()
    }

    /// `None` if that has stalled.
    pub(super) fn at_first_shard<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut ServerShard, &mut Io) -> T + Send + 'static,
    ) -> Option<T> {
        self.errands.send(HOME_SHARD, work).recv_timeout(PATIENCE).ok()
    }
}
