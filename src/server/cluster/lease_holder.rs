//! A cluster node's thread that takes the lease when it is free, keeps it, and gives it up.

use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded, unbounded};
use parking_lot::Mutex;

use super::control::Control;
use super::plant::Plant;
use super::storage::{LEASE_LIFE, exit_as_replaced};
use crate::cluster::{Bridge, Status};
use crate::store::{Register, Store};
use muster_engine::{Counters, random_bytes, spawn_essential};
use muster_model::{NodeId, Secret};

const PERIOD: Duration = Duration::from_millis(250);
/// The home pauses this much before its lease ends, in case clocks run at different rates.
const MARGIN: Duration = Duration::from_millis(500);
/// After NATS returns, so that the other nodes are in reach when the mirrors are gathered.
const SETTLING_TIME: Duration = Duration::from_secs(1);
/// For how long a home may lack NATS while others have it.
const ISOLATION_MAX: Duration = Duration::from_secs(3);
/// A node that has resigned or is stopping takes the lease only if nobody else has by then.
const COURTESY: Duration = Duration::from_secs(2);
/// For each step of a hand-over.
const STEP_TIME_MAX: Duration = Duration::from_secs(3);

enum Order {
    Resign { is_leaving: bool, done: Sender<bool> },
    Stop,
}

pub struct Ties {
    pub node: NodeId,
    pub incarnation: u32,
    pub url: Secret,
    pub data_dir: PathBuf,
    pub register: Register,
    pub bridge: Bridge,
}

/// Dropping it gives up the lease, and leaves the cluster.
#[derive(Debug)]
pub struct Keeper {
    orders: Sender<Order>,
    thread: Option<JoinHandle<()>>,
}

/// How other threads reach the keeper.
#[derive(Debug)]
pub struct KeeperLine {
    orders: Sender<Order>,
    status: Arc<Mutex<Status>>,
}

#[derive(Clone, Copy)]
struct Term {
    epoch: u32,
    safe_until: Instant,
}

struct Watch<'a> {
    control: &'a Control,
    ties: Ties,
    term: Option<Term>,
    is_leaving: bool,
    is_courteous: bool,
    vacant_since: Option<Instant>,
    isolated_since: Option<Instant>,
}

impl Keeper {
    pub fn start(plant: Arc<Plant>, ties: Ties) -> std::io::Result<Self> {
        let (orders, given) = unbounded();
        let _ = plant
            .keeper
            .set(KeeperLine { orders: orders.clone(), status: ties.bridge.status.clone() });
        let thread = spawn_essential("keeper".to_owned(), move || {
            let control = &plant.control;
            Watch {
                control,
                ties,
                term: None,
                is_leaving: false,
                is_courteous: false,
                vacant_since: None,
                isolated_since: None,
            }
            .run(&given)
        })?;
        Ok(Self { orders, thread: Some(thread) })
    }
}

impl KeeperLine {
    /// Returns whether this node was the home, and there is another to take that over.
    pub fn resign(&self, is_leaving: bool) -> bool {
        let (done, outcome) = bounded(1);
        let _ = self.orders.send(Order::Resign { is_leaving, done });
        outcome.recv().unwrap_or(false)
    }

    pub fn counters(&self) -> Counters {
        self.status.lock().counters.clone()
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        let _ = self.orders.send(Order::Stop);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// For how long it has held without a break.
fn duration_of(since: &mut Option<Instant>, holds: bool) -> Option<Duration> {
    *since = holds.then(|| since.unwrap_or_else(Instant::now));
    since.map(|time| time.elapsed())
}

impl Watch<'_> {
    fn run(mut self, orders: &Receiver<Order>) {
        loop {
            self.review();
            match orders.recv_timeout(PERIOD) {
                Ok(Order::Resign { is_leaving, done }) => {
                    self.is_leaving |= is_leaving;
                    // Without PostgreSQL, nobody could take the lease.
                    let has_heir = self.ties.bridge.status().peer_count > 0 && self.renew();
                    let _ = done.send(has_heir && self.resign());
                }
                Err(RecvTimeoutError::Timeout) => {}
                Ok(Order::Stop) | Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        self.resign();
        self.wait_until(|watch| watch.ties.bridge.status().is_flushed);
    }

    fn review(&mut self) {
        let online_for = self.ties.bridge.status().online_since.map(|time| time.elapsed());
        let has_link = online_for >= Some(SETTLING_TIME);
        self.renew();
        let roll = self.ties.register.check_in(self.ties.node.0, has_link).ok();
        if roll.is_some_and(|roll| roll.incarnation > self.ties.incarnation) {
            exit_as_replaced("another node has started with this one's node-id");
        }
        let vacant_for = duration_of(
            &mut self.vacant_since,
            roll.as_ref().is_some_and(|roll| roll.holder.is_none()),
        );
        let isolated_for = duration_of(
            &mut self.isolated_since,
            online_for.is_none() && roll.is_some_and(|roll| roll.others_have_link),
        );
        if let Some(Term { safe_until, .. }) = self.term {
            let can_go_on =
                self.control.keep_steady(if has_link { safe_until } else { Instant::now() });
            if !can_go_on || isolated_for > Some(ISOLATION_MAX) {
                self.resign();
            }
        } else if has_link
            && vacant_for
                >= Some(if self.is_leaving || self.is_courteous {
                    COURTESY
                } else {
                    Duration::ZERO
                })
        {
            self.campaign().unwrap_or_else(|error| {
                tracing::error!("cannot become the home: {error:#}");
                self.resign();
            });
        } else {
            self.is_courteous &= vacant_for.is_some();
        }
    }

    /// While PostgreSQL is away the term goes on, since no other node can get the lease either.
    /// Returns whether it was renewed.
    fn renew(&mut self) -> bool {
        let (Some(term), asked_at) = (&mut self.term, Instant::now()) else { return false };
        let is_renewed = self.ties.register.renew(term.epoch, LEASE_LIFE).ok();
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
        let Some(epoch) = self.ties.register.acquire(self.ties.node.0, LEASE_LIFE)? else {
            return Ok(());
        };
        self.term = Some(Term { epoch, safe_until });
        let (control, url, data_dir) =
            (self.control, self.ties.url.clone(), self.ties.data_dir.clone());
        // Reading large ladders can take longer than a lease lasts.
        std::thread::scope(|scope| {
            let (done, outcome) = bounded(1);
            scope.spawn(move || {
                let take_over = || {
                    control.become_home(
                        epoch,
                        Store::connect(&url, epoch, &data_dir)?,
                        random_bytes()?,
                        safe_until,
                    )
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

    /// Commands under way are answered first, and later ones wait for the next home.
    fn resign(&mut self) -> bool {
        let Some(Term { epoch, .. }) = self.term else { return false };
        self.control.begin_recess();
        self.wait_until(|watch| watch.control.is_settled());
        self.control.stop_being_home();
        self.wait_until(|watch| watch.ties.bridge.status().is_flushed);
        // Otherwise it runs out.
        let _ = self.ties.register.release(epoch);
        tracing::info!("this node has given up the home");
        (self.term, self.is_courteous) = (None, true);
        true
    }

    /// It waits one period at least, for what is still on its way.
    fn wait_until(&mut self, holds: impl Fn(&Self) -> bool) {
        let deadline = Instant::now() + STEP_TIME_MAX;
        std::thread::sleep(PERIOD);
        while !holds(self) && Instant::now() < deadline {
            self.renew();
            std::thread::sleep(PERIOD);
        }
    }
}
