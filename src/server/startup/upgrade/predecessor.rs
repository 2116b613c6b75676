//! The running build's side of an upgrade.

use std::net::Ipv4Addr;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, ensure};

use super::channel::{Channel, ChannelError};
use super::messages::{Accepted, Committed, HomeState, Offer, Order, Serving, ShardStates};
use crate::admin::{ManagedServer, Upgraded};
use crate::server::cluster::EXCHANGE_VERSION;
use crate::server::startup::server::Server;
use muster_engine::IoMode;
use muster_model::{Export, OperatorCommand, Principal};

/// Set in the environment of a successor, whose standard input is the channel.
pub(super) const SUCCESSOR_VARIABLE: &str = "MUSTER_UPGRADING";

const AUDIT_TIME: Duration = Duration::from_secs(2);
/// The successor checks the whole database meanwhile, and nobody waits for it.
const PREPARING_TIME: Duration = Duration::from_mins(5);
/// Commands wait meanwhile. Spring's clients give up after a minute of silence.
const LOADING_TIME: Duration = Duration::from_secs(30);
/// For a node that is not the home. It has nothing to load, and its players' deadlines run on.
const LOADING_TIME_WITHOUT_HOME: Duration = Duration::from_secs(5);
/// Nothing is relayed meanwhile.
const IMPORTING_TIME: Duration = Duration::from_secs(10);
/// The other nodes give up one that is silent for 3 s.
const IMPORTING_TIME_IN_CLUSTER: Duration = Duration::from_secs(2);
/// How long a successor that has closed the channel may take to exit, so that its status is known.
const EXIT_TIME: Duration = Duration::from_secs(1);
const JOURNAL_TIME: Duration = Duration::from_secs(10);

/// A build that has taken the clients over. The process that started it must serve nobody any more.
pub struct Successor {
    pub pid: u32,
    channel: Channel,
    paused_for: Duration,
}

impl Server {
    /// Starts `program`, and passes everything to it. After an error this server serves on.
    /// `is_called_off` is heeded until clients are held.
    pub fn hand_over_to(
        &self,
        mut program: Command,
        by: Principal,
        supervisor: &UnixStream,
        is_called_off: impl Fn() -> bool + Sync,
    ) -> anyhow::Result<Successor> {
        let operator = self.backend.operator();
        let logged = operator.submit(Ipv4Addr::LOCALHOST.into(), by, OperatorCommand::NoteUpgrade);
        // A failure to log it must not prevent the upgrade, which may be the remedy.
        let _ = logged.recv_timeout(AUDIT_TIME);

        let (own_end, other_end) = UnixStream::pair()?;
        let child = program.env(SUCCESSOR_VARIABLE, "1").stdin(OwnedFd::from(other_end)).spawn();
        let mut child =
            child.with_context(|| format!("cannot run {}", program.get_program().display()))?;
        // It holds the other end open.
        drop(program);

        let (channel, configuration) = (Channel(own_end), self.control().lock_configuration());
        let is_late = after(Instant::now(), PREPARING_TIME);
        let offer = || {
            let outcome = self.offer(&channel, supervisor, || is_late() || is_called_off());
            ensure!(!is_called_off(), "the server is stopping");
            outcome
        };
        let outcome = offer().and_then(|()| self.transfer(&channel));
        match outcome {
            Ok(paused_for) => {
                std::mem::forget(configuration);
                Ok(Successor { pid: child.id(), channel, paused_for })
            }
            Err(error) => {
                // It goes first, since it has copies of the sockets.
                let error = end_child(&mut child, &channel, error);
                self.control().resume_rooms();
                self.control().release_clients();
                self.cluster.iter().for_each(|cluster| cluster.handle.resume());
                Err(error)
            }
        }
    }

    /// Finishes what a server that has been replaced still owes. It is not dropped, since that
    /// would say goodbye to clients and to the cluster, and give up the database.
    pub fn retire(self) {
        self.admin.stop_accepting();
        self.control().retire();
        self.admin.finish_requests();
        if self.backend.recordings.as_ref().is_some_and(|own| !own.feed.flush(JOURNAL_TIME)) {
            tracing::warn!("the disk is behind, so the recordings in progress may have a gap");
        }
        std::mem::forget(self);
    }

    fn offer(
        &self,
        channel: &Channel,
        supervisor: &UnixStream,
        must_end: impl Fn() -> bool + Send,
    ) -> anyhow::Result<()> {
        let (active, groups) = (self.control().active(), &self.descriptors.0);
        let readings = self.control().readings(AUDIT_TIME).into_iter().flatten();
        let connections = readings.flat_map(|reading| reading.connections);
        let (server_id, signing_key) = self.control().identity();
        let offer = Offer {
            config: toml::to_string(&active.config)?,
            shard_count: active.constants.shard_count,
            uses_uring: self.running.io() == IoMode::Uring,
            server_id,
            signing_key,
            cluster: self.enrolment.clone().zip(Some(EXCHANGE_VERSION)),
            descriptors: groups.iter().map(|(name, group)| (name.clone(), group.len())).collect(),
            stream_count: connections.filter(|own| own.0 != "matrix").map(|own| own.1).sum(),
        };
        let mut attached = vec![supervisor.as_fd()];
        attached.extend(groups.values().flatten().map(AsFd::as_fd));
        let Accepted {} = channel.ask(&offer, &attached, must_end)?;
        Ok(())
    }

    /// Returns for how long nothing was relayed.
    fn transfer(&self, channel: &Channel) -> anyhow::Result<Duration> {
        let (control, cluster) = (self.control(), self.cluster.as_ref().map(|own| &own.handle));
        let epoch = cluster.map_or(self.storage.epoch, |cluster| cluster.suspend_elections());
        control.hold_clients()?;
        let home = control.export_home()?;
        ensure!(
            self.storage.spool.as_ref().is_none_or(|spool| spool.is_empty()),
            "results are waiting in the spool; try again once the database has them"
        );
        let time = if home.is_some() { LOADING_TIME } else { LOADING_TIME_WITHOUT_HOME };
        let Accepted {} =
            channel.ask(&HomeState { home, epoch }, &[], after(Instant::now(), time))?;

        let frozen_at = Instant::now();
        let is_late =
            after(frozen_at, cluster.map_or(IMPORTING_TIME, |_| IMPORTING_TIME_IN_CLUSTER));
        let exchange = cluster.map(|cluster| &cluster.exchange);
        let pass_mail = || exchange.is_none_or(|own| own.lock().suspend_and_pass_mail(frozen_at));
        let (mut shards, mut sockets) = (Vec::new(), Vec::new());
        for (export, own_sockets) in control.export_shards(pass_mail)? {
            shards.push((export, own_sockets.len()));
            sockets.extend(own_sockets);
        }
        let exchange = exchange.map(|own| Export::write(frozen_at, |out| own.lock().export(out)));
        let descriptors = Vec::from_iter(sockets.iter().map(AsFd::as_fd));
        let Committed {} = channel.ask(&ShardStates { shards, exchange }, &descriptors, is_late)?;
        Ok(frozen_at.elapsed())
    }
}

impl Successor {
    /// There is no time limit, since it may have a migration to run, and there is no way back.
    pub fn wait_until_serving(&self) -> anyhow::Result<Upgraded> {
        let Serving { outcome } = self.channel.receive()?.0;
        Ok(Upgraded { pause_ms: self.paused_for.as_millis() as u64, ..outcome })
    }

    pub fn pass_on(&self, orders: &[Order]) {
        // If it has ended, there is nothing to reload or to stop.
        let _ = self.channel.send(&orders, &[]);
    }
}

fn after(start: Instant, time: Duration) -> impl Fn() -> bool + Send + Sync {
    move || start.elapsed() > time
}

/// Kills a successor that has not committed, and returns the best reason for the failure.
fn end_child(child: &mut Child, channel: &Channel, error: anyhow::Error) -> anyhow::Error {
    let mut reason = None;
    if let Some(ChannelError::Ended) = error.downcast_ref() {
        // A write fails if it has refused meanwhile, and its reason then waits in the channel.
        if let Err(refusal @ ChannelError::Refused(_)) = channel.receive::<()>() {
            reason = Some(refusal.into());
        }
        let deadline = Instant::now() + EXIT_TIME;
        while reason.is_none() && Instant::now() < deadline {
            let status = child.try_wait().ok().flatten();
            reason = status.map(|status| anyhow!("the new build ended at its start ({status})"));
            std::thread::sleep(Duration::from_millis(1));
        }
    }
    let _ = child.kill();
    let _ = child.wait();
    reason.unwrap_or(error)
}
