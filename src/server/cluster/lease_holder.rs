//! The thread that elects the home: it takes the lease when free, renews it and releases it.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded, select, unbounded};
use parking_lot::Mutex;

use super::enrolment::{Enrolment, Membership};
use super::exchange::Exchange;
use super::nats::{NatsBridge, Status};
use crate::store::{NodeRegistry, Store};
use muster_engine::{Counters, StoppableThread, random_bytes};
use muster_model::Secret;

/// How long a lease lasts, and so how long a start after a crash may have to wait.
pub const LEASE_LIFE: Duration = Duration::from_secs(4);
const PERIOD: Duration = Duration::from_millis(250);
/// The home pauses this much before its lease ends, in case clocks run at different rates.
const MARGIN: Duration = Duration::from_millis(500);
/// How long NATS must be up before a node campaigns, so that the other nodes can send their
/// mirrors.
const RECONNECT_GRACE: Duration = Duration::from_secs(1);
/// A home resigns after lacking NATS for this long while other nodes have it.
const ISOLATION_MAX: Duration = Duration::from_secs(3);
/// A node that has resigned or is stopping takes the lease only once it has been free this long.
const RESIGNED_BACKOFF: Duration = Duration::from_secs(2);
/// The longest wait for each step of a hand-over.
const STEP_TIME_MAX: Duration = Duration::from_secs(3);

/// Starts and stops the home on this node. Each call waits for the first shard.
pub trait HomeControl: Send + Sync {
    /// The node must hold the lease of `epoch`, and `store` must be fenced by it.
    fn become_home(
        &self,
        epoch: u32,
        store: Store,
        seed: [u8; 32],
        lease_valid_until: Instant,
    ) -> anyhow::Result<()>;
    /// The home makes matches only until then. Returns false if it needs a new epoch.
    fn extend_lease(&self, until: Instant) -> bool;
    /// Tells all nodes to keep their commands for the next home.
    fn hold_commands(&self);
    /// Whether the home has answered every command.
    fn is_settled(&self) -> bool;
    fn stop_being_home(&self);
}

enum Order {
    Resign {
        is_leaving: bool,
        done: Sender<bool>,
    },
    /// It is answered with the epoch of the lease, if this node holds it.
    SetSuspended(bool, Sender<Option<u32>>),
}

pub struct ClusterConnections {
    pub enrolment: Enrolment,
    pub url: Secret,
    pub data_dir: PathBuf,
    pub registry: NodeRegistry,
    pub nats: NatsBridge,
}

/// Dropping it gives up the lease, and leaves the cluster.
#[derive(Debug)]
pub struct LeaseHolder {
    pub handle: LeaseHandle,
    _thread: StoppableThread,
}

/// Lets other threads ask the lease holder to resign, and read its counters.
#[derive(Clone, Debug)]
pub struct LeaseHandle {
    orders: Sender<Order>,
    status: Arc<Mutex<Status>>,
    pub exchange: Arc<Mutex<Exchange>>,
}

#[derive(Clone, Copy)]
pub struct Term {
    epoch: u32,
    pub safe_until: Instant,
}

impl Term {
    /// For a lease that the last build has passed on.
    pub fn renew(registry: &NodeRegistry, epoch: u32) -> anyhow::Result<Self> {
        let safe_until = Instant::now() + LEASE_LIFE - MARGIN;
        anyhow::ensure!(registry.renew(epoch, LEASE_LIFE)?, "another node has taken the lease");
        Ok(Self { epoch, safe_until })
    }
}

struct Election<'a> {
    control: &'a dyn HomeControl,
    cluster: ClusterConnections,
    term: Option<Term>,
    /// Set during an upgrade. The lease is renewed, but neither sought nor given up.
    is_suspended: bool,
    is_leaving: bool,
    has_resigned: bool,
    vacant_since: Option<Instant>,
    isolated_since: Option<Instant>,
}

impl LeaseHolder {
    pub fn start(
        control: Arc<dyn HomeControl>,
        cluster: ClusterConnections,
        term: Option<Term>,
    ) -> std::io::Result<Self> {
        if term.is_some() {
            // The links are the last build's, so the other nodes need no time to send their mirrors.
            cluster
                .nats
                .status
                .lock()
                .online_since
                .iter_mut()
                .for_each(|at| *at -= RECONNECT_GRACE);
        }
        let (orders, given) = unbounded();
        let handle = LeaseHandle {
            orders,
            status: cluster.nats.status.clone(),
            exchange: cluster.nats.exchange.clone(),
        };
        let thread = StoppableThread::spawn("lease-holder", move |stopped| {
            Election {
                control: &*control,
                cluster,
                term,
                is_suspended: false,
                is_leaving: false,
                has_resigned: false,
                vacant_since: None,
                isolated_since: None,
            }
            .run(&given, &stopped)
        })?;
        Ok(Self { handle, _thread: thread })
    }
}

impl LeaseHandle {
    /// Returns true if this node was the home and another node can take over.
    pub fn resign(&self, is_leaving: bool) -> bool {
        let (done, outcome) = bounded(1);
        let _ = self.orders.send(Order::Resign { is_leaving, done });
        outcome.recv().unwrap_or(false)
    }

    /// Keeps the home where it is, for an upgrade. Returns the lease's epoch if this node holds it.
    pub fn suspend_elections(&self) -> Option<u32> {
        self.set_suspended(true).recv().ok()?
    }

    /// For an upgrade that has failed.
    pub fn resume(&self) {
        self.exchange.lock().resume();
        self.set_suspended(false);
    }

    fn set_suspended(&self, is_suspended: bool) -> Receiver<Option<u32>> {
        let (done, epoch) = bounded(1);
        let _ = self.orders.send(Order::SetSuspended(is_suspended, done));
        epoch
    }

    pub fn counters(&self) -> Counters {
        self.status.lock().counters.clone()
    }
}

/// Returns for how long the condition `holds` has been true without a break.
fn duration_of(since: &mut Option<Instant>, holds: bool) -> Option<Duration> {
    *since = holds.then(|| since.unwrap_or_else(Instant::now));
    since.map(|time| time.elapsed())
}

impl Election<'_> {
    fn run(mut self, orders: &Receiver<Order>, stopped: &Receiver<()>) {
        loop {
            self.review();
            let order = select! {
                recv(orders) -> order => order,
                recv(stopped) -> _ => break,
                default(PERIOD) => continue,
            };
            match order {
                Ok(Order::Resign { is_leaving, done }) => {
                    self.is_leaving |= is_leaving;
                    // Without PostgreSQL, nobody could take the lease.
                    let has_successor = self.cluster.nats.status().peer_count > 0 && self.renew();
                    let _ = done.send(has_successor && !self.is_suspended && self.resign());
                }
                Ok(Order::SetSuspended(is_suspended, done)) => {
                    self.is_suspended = is_suspended;
                    let _ = done.send(self.term.map(|term| term.epoch));
                }
                Err(_) => break,
            }
        }
        self.resign();
        self.wait_until(|election| election.cluster.nats.status().is_flushed);
    }

    fn review(&mut self) {
        let online_for = self.cluster.nats.status().online_since.map(|time| time.elapsed());
        let has_link = online_for >= Some(RECONNECT_GRACE);
        self.renew();
        let Membership { id, incarnation, .. } = self.cluster.enrolment.membership;
        let roll = self.cluster.registry.check_in(id.0, has_link).ok();
        if roll.is_some_and(|roll| roll.incarnation > incarnation) {
            exit_as_replaced("another node has started with this one's node-id");
        }
        let is_vacant = roll.is_some_and(|roll| roll.holder.is_none());
        let vacant_for = duration_of(&mut self.vacant_since, is_vacant);
        let is_isolated = online_for.is_none() && roll.is_some_and(|roll| roll.others_have_link);
        let isolated_for = duration_of(&mut self.isolated_since, is_isolated);
        let backoff = RESIGNED_BACKOFF * u32::from(self.is_leaving || self.has_resigned);
        if let Some(Term { safe_until, .. }) = self.term {
            let can_go_on =
                self.control.extend_lease(if has_link { safe_until } else { Instant::now() });
            if !self.is_suspended && (!can_go_on || isolated_for > Some(ISOLATION_MAX)) {
                self.resign();
            }
        } else if !self.is_suspended && has_link && vacant_for >= Some(backoff) {
            self.campaign().unwrap_or_else(|error| {
                tracing::error!("cannot become the home: {error:#}");
                self.resign();
            });
        } else {
            self.has_resigned &= vacant_for.is_some();
        }
    }

    /// Returns whether the lease was renewed. While PostgreSQL is away the term goes on, since no
    /// other node can get the lease either.
    fn renew(&mut self) -> bool {
        let (Some(term), asked_at) = (&mut self.term, Instant::now()) else { return false };
        let is_renewed = self.cluster.registry.renew(term.epoch, LEASE_LIFE).ok();
        match is_renewed {
            Some(true) => term.safe_until = asked_at + LEASE_LIFE - MARGIN,
            Some(false) => {
                tracing::warn!("no longer the home: another node has taken the lease");
                self.term = None;
                self.control.stop_being_home();
            }
            None => {}
        }
        is_renewed == Some(true)
    }

    fn campaign(&mut self) -> anyhow::Result<()> {
        let safe_until = Instant::now() + LEASE_LIFE - MARGIN;
        let node = self.cluster.enrolment.membership.id;
        let Some(epoch) = self.cluster.registry.acquire(node.0, LEASE_LIFE)? else {
            return Ok(());
        };
        self.term = Some(Term { epoch, safe_until });
        let (control, url, data_dir) =
            (self.control, self.cluster.url.clone(), self.cluster.data_dir.clone());
        // Reading large ladders can take longer than a lease lasts.
        std::thread::scope(|scope| {
            let (done, outcome) = bounded(1);
            scope.spawn(move || {
                let take_over = || {
                    let store = Store::connect(&url, epoch, &data_dir)?;
                    control.become_home(epoch, store, random_bytes()?, safe_until)
                };
                done.send(take_over())
            });
            loop {
                match outcome.recv_timeout(PERIOD) {
                    Err(RecvTimeoutError::Timeout) => _ = self.renew(),
                    outcome => break outcome?,
                }
            }
        })?;
        if self.term.is_some() {
            tracing::info!("this node is the home, in epoch {epoch}");
        } else {
            self.control.stop_being_home();
        }
        Ok(())
    }

    /// Gives up the home. Commands under way are answered first, and later ones wait for the next
    /// home.
    fn resign(&mut self) -> bool {
        let Some(Term { epoch, .. }) = self.term else { return false };
        self.control.hold_commands();
        self.wait_until(|election| election.control.is_settled());
        self.control.stop_being_home();
        self.wait_until(|election| election.cluster.nats.status().is_flushed);
        // If this fails, the lease expires by itself.
        let _ = self.cluster.registry.release(epoch);
        tracing::info!("this node has given up the home");
        (self.term, self.has_resigned) = (None, true);
        true
    }

    /// Waits at least one period, for mail that is still on its way.
    fn wait_until(&mut self, holds: impl Fn(&Self) -> bool) {
        let deadline = Instant::now() + STEP_TIME_MAX;
        std::thread::sleep(PERIOD);
        while !holds(self) && Instant::now() < deadline {
            self.renew();
            std::thread::sleep(PERIOD);
        }
    }
}

/// Ends the process, for a server that another has replaced.
pub fn exit_as_replaced(reason: &str) -> ! {
    // Written directly, since the logging thread might not run before the exit.
    let _ = writeln!(std::io::stderr(), "muster: {reason}, so this one is stopping");
    std::process::exit(1)
}
