//! The home: runs the world on the first shard, and carries out the world's outputs.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::active_config::{ActiveConfig, NodeConstants};
use super::resume::ResumeState;
use crate::server::cluster::home_lanes::{FromHome, HomeLanes, Stamp, ToHome};
use crate::server::cluster::node_table::NodeTable;
use crate::server::cluster::pending_commands::{PendingCommands, requester};
use crate::server::mailer::Mailer;
use crate::store::{Store, StoreWorker};
use muster_engine::{Io, Waker, Workers, earliest};
use muster_model::{
    Announcement, Export, ExportReader, ExportWriter, HashJob, HashResult, ImportError, Input,
    JobId, NodeId, Output, Refusal, StoredState,
};
use muster_world::World;

/// Bounded, since one answer, such as a login's, can cause a burst of output.
const STORE_ANSWERS_PER_TURN: usize = 32;

type Hashers = Workers<(JobId, HashJob), (JobId, HashResult)>;

/// The parts of a home that block while they are made, and so are made on another thread.
pub struct HomeResources {
    seed: [u8; 32],
    stored: StoredState,
    hashers: Hashers,
    store: StoreWorker,
    mailer: Option<Mailer>,
}

pub struct Home {
    pub world: World,
    pub nodes: NodeTable,
    node: NodeId,
    hashers: Hashers,
    store: StoreWorker,
    pub mailer: Option<Mailer>,
    /// The saved state. It is applied on the first turn, once the world knows the time.
    pub resumption: Option<ResumeState>,
    /// Only in a cluster: until when this node is sure to hold the lease and to reach the others.
    pub lease_valid_until: Option<Instant>,
    pending: PendingCommands,
    /// The stalled shards whose players have been logged out.
    overrun: BTreeSet<usize>,
    constants: Arc<NodeConstants>,
}

impl HomeResources {
    /// `waker` must wake the home's shard.
    pub fn new(
        active: &ActiveConfig,
        mut store: Store,
        seed: [u8; 32],
        waker: &Waker,
    ) -> anyhow::Result<Self> {
        let (threads, stored) =
            (active.constants.hash_threads, store.load_state(&active.config.ladder_rules())?);
        let capacity = active.rules.hash_concurrency;
        let hashers =
            Hashers::start("hasher", threads, capacity, waker, |(job, work)| (job, work.run()))?;
        let store = match threads {
            0 => StoreWorker::inline(store, waker.clone()),
            _ => StoreWorker::start(store, waker.clone())?,
        };
        Ok(Self { seed, stored, hashers, store, mailer: Mailer::start(&active.config.smtp)? })
    }
}

fn read_export(from: ExportReader) -> Result<(Export, NodeTable, PendingCommands), ImportError> {
    Ok((from.get("world")?, from.get("nodes")?, from.get("pending")?))
}

impl Home {
    pub fn new(
        active: &ActiveConfig,
        HomeResources { seed, stored, hashers, store, mailer }: HomeResources,
        nodes: NodeTable,
        now: Instant,
    ) -> Self {
        let (world, node) =
            (World::new(active.rules.clone(), seed, stored, now), active.rules.node.id);
        let pending = PendingCommands::default();
        Self {
            world,
            nodes,
            node,
            hashers,
            store,
            mailer,
            resumption: None,
            lease_valid_until: None,
            pending,
            overrun: BTreeSet::new(),
            constants: active.constants.clone(),
        }
    }

    pub fn import(
        active: &ActiveConfig,
        resources: HomeResources,
        from: ExportReader,
    ) -> Result<Self, ImportError> {
        let (world, nodes, pending) = read_export(from)?;
        let mut home = Self { pending, ..Self::new(active, resources, nodes, from.now) };
        home.world.import(&world, from.now)?;
        Ok(home)
    }

    /// Shows whether `import` would work, without a store.
    pub fn check(
        active: &ActiveConfig,
        stored: StoredState,
        from: ExportReader,
    ) -> Result<(), ImportError> {
        World::new(active.rules.clone(), [0; 32], stored, from.now)
            .import(&read_export(from)?.0, from.now)
    }

    /// The home must be held.
    pub fn export_if_settled(&self) -> Option<Export> {
        let write = |out: &mut ExportWriter| {
            out.put("world", &self.world.export());
            out.put("nodes", &self.nodes);
            out.put("pending", &self.pending);
        };
        self.world.is_settled().then(|| Export::write(self.world.time(), write))
    }

    /// Dropping the store blocks, so the caller must do that on another thread.
    pub fn into_store(self) -> StoreWorker {
        self.store
    }

    pub fn advance(&mut self, io: &Io) {
        self.world.set_paused(!self.has_lease(io.now));
        self.world.advance(io.now, Duration::from_micros(io.unix_micros()));
        if let Some(ResumeState { world, return_by, .. }) = self.resumption.take() {
            self.world.resume(world, return_by.since(self.world.clock()));
        }
    }

    /// Goes on with the work that has begun, and begins none. Returns when it must run again.
    pub fn finish_work(&mut self, now: Instant, lanes: &mut HomeLanes) -> Option<Instant> {
        let answers_at = self.take_answers(now);
        self.send_outputs(now, lanes);
        answers_at
    }

    /// `backlog` is read before the inputs lane. `observe` is called with every message of both.
    pub fn turn(
        &mut self,
        io: &Io,
        lanes: &mut HomeLanes,
        backlog: &mut Vec<(Stamp, ToHome)>,
        mut observe: impl FnMut(&ToHome),
    ) -> Option<Instant> {
        self.advance(io);
        let answers_at = self.take_answers(io.now);
        self.review_pending(io.now, lanes);
        self.review_stalls(lanes);
        for (stamp, mail) in std::mem::take(backlog) {
            observe(&mail);
            self.receive(io.now, stamp, mail, lanes);
        }
        let mut incoming = lanes.inputs.incoming();
        loop {
            self.admit_nodes(io.now, lanes);
            self.dispatch_outputs(io.now, lanes);
            let is_held_back = lanes.is_home_held_back();
            let receive = |(stamp, mail), _: &[u8]| {
                observe(&mail);
                self.receive(io.now, stamp, mail, lanes);
            };
            if is_held_back || !incoming.read_batch(receive) {
                break;
            }
        }
        self.send_outputs(io.now, lanes);
        let lapse_at = self.lease_valid_until.filter(|&time| time > io.now);
        let nodes_at = self.nodes.deadline(io.now);
        earliest([answers_at, self.world.deadline(), nodes_at, self.pending.deadline(), lapse_at])
    }

    pub fn hold_commands(&self, lanes: &mut HomeLanes) {
        self.nodes
            .stamps()
            .for_each(|stamp| lanes.deliver_to_node(stamp, || FromHome::HoldCommands));
    }

    /// Returns `now` if more may wait.
    fn take_answers(&mut self, now: Instant) -> Option<Instant> {
        while let Some((job, hashed)) = self.hashers.next_outcome() {
            self.world.hashed(job, hashed);
        }
        for _ in 0..STORE_ANSWERS_PER_TURN {
            let (job, answer) = self.store.next_answer()?;
            self.world.stored(job, answer);
        }
        Some(now)
    }

    fn send_outputs(&mut self, now: Instant, lanes: &mut HomeLanes) {
        self.dispatch_outputs(now, lanes);
        for (shard, update) in self.world.take_mirror_updates() {
            deliver(&self.nodes, lanes, shard, FromHome::Mirror(Box::new(update)));
        }
    }

    fn has_lease(&self, now: Instant) -> bool {
        self.lease_valid_until.is_none_or(|time| now < time)
    }

    fn receive(&mut self, now: Instant, stamp: Stamp, mail: ToHome, lanes: &mut HomeLanes) {
        match mail {
            ToHome::Input(input) => self
                .nodes
                .take_input(stamp, input)
                .into_iter()
                .for_each(|input| self.handle(now, input)),
            ToHome::Report(mirror) => self.nodes.take_report(stamp, *mirror),
            ToHome::Link(_, Some(node)) => self.nodes.invite(node, lanes),
            ToHome::Link(id, None) => {
                if self.nodes.remove(id) {
                    self.pending.forget_node(id);
                    self.world.drop_node(id);
                }
            }
        }
    }

    fn handle(&mut self, now: Instant, input: Input) {
        if let Input::Disconnected { from, .. } = &input {
            self.pending.forget(from.connection);
        }
        match requester(&input) {
            Some(requester) if !self.has_lease(now) && input.needs_lease() => {
                self.pending.add(now, requester, input)
            }
            _ => self.world.handle(input),
        }
    }

    fn review_pending(&mut self, now: Instant, lanes: &mut HomeLanes) {
        while self.has_lease(now)
            && let Some(command) = self.pending.next()
        {
            self.world.handle(command);
        }
        while let Some(to) = self.pending.next_expired(now) {
            let refusal = FromHome::Reply { to, result: Err(Refusal::Busy) };
            deliver(&self.nodes, lanes, to.shard.into(), refusal);
        }
    }

    /// Keeps what waits for a stalled shard within bounds, by giving the world no cause to add to it.
    fn review_stalls(&mut self, lanes: &HomeLanes) {
        let stalled = lanes.stalled_shards();
        self.overrun.retain(|shard| stalled.contains(shard));
        for &shard in &stalled {
            if lanes.deliveries.is_overrun(shard) && self.overrun.insert(shard) {
                tracing::warn!(
                    "shard {shard} has stalled for so long that its players are logged out"
                );
                self.world.cut_off_shard(shard);
            }
        }
        self.world.set_stalled(stalled);
    }

    fn admit_nodes(&mut self, now: Instant, lanes: &mut HomeLanes) {
        if let Some(arrivals) = self.nodes.finish_gathering(now) {
            let (nodes, inputs): (_, Vec<_>) = arrivals
                .into_iter()
                .map(|(node, mirrors, inputs)| ((node, mirrors), inputs))
                .unzip();
            self.world.rebuild(self.nodes.epoch(), nodes);
            inputs.into_iter().flatten().for_each(|input| self.handle(now, input));
        }
        // Flush first: a joining node must get no output from before its arrival.
        while self.nodes.has_arrival() {
            self.dispatch_outputs(now, lanes);
            let Some((node, mirrors, inputs)) = self.nodes.next_arrival() else { return };
            self.world.admit_node(node, mirrors);
            inputs.into_iter().for_each(|input| self.handle(now, input));
        }
    }

    fn dispatch_outputs(&mut self, now: Instant, lanes: &mut HomeLanes) {
        // Outputs wait until this node has joined, since orders to pools need its stamp.
        let Some(home_stamp) = self.nodes.stamp_of(self.node) else { return };
        let (nodes, life) = (&self.nodes, self.world.rules().room_ticket_life);
        for output in self.world.take_outputs() {
            match output {
                Output::Reply { to, result } => {
                    deliver(nodes, lanes, to.shard.into(), FromHome::Reply { to, result })
                }
                Output::Push { mut to, push } => {
                    to.sort_unstable();
                    for group in to.chunk_by(|a, b| (a.shard, a.front) == (b.shard, b.front)) {
                        let mail = FromHome::Push { to: group.to_vec(), push: push.clone() };
                        deliver(nodes, lanes, group[0].shard.into(), mail);
                    }
                }
                Output::Announce { shards, announcement } => {
                    announce(nodes, lanes, shards.as_deref(), &announcement)
                }
                Output::Room { shard, order } => {
                    deliver(nodes, lanes, shard, FromHome::Room(order))
                }
                // Noted at once where that is possible, so that the player's POKE cannot come first.
                Output::ExpectPlayer { shard, address } if NodeId::of_shard(shard) == self.node => {
                    self.constants.expect_player(shard, address, now, life)
                }
                Output::ExpectPlayer { shard, address } => {
                    deliver(nodes, lanes, shard, FromHome::ExpectPlayer { shard, address, life })
                }
                Output::Catalogued { shard, change } => {
                    deliver(nodes, lanes, shard, FromHome::Catalogued(change))
                }
                Output::Pool { shard, order } => lanes.pairing.send(shard, (home_stamp, order)),
                Output::Store { job, request } => self.store.submit(job, request),
                Output::Email(email) => {
                    if let Some(mailer) = &self.mailer {
                        mailer.send(email);
                    }
                }
                Output::Hash { job, work } => {
                    self.hashers.submit((job, work)).expect("the world keeps within their capacity")
                }
            }
        }
    }
}

/// With no `shards`, every shard is told.
fn announce(
    nodes: &NodeTable,
    lanes: &mut HomeLanes,
    shards: Option<&[usize]>,
    announcement: &Arc<Announcement>,
) {
    let (mail, local) = (|| FromHome::Announce(announcement.clone()), lanes.deliveries.shards());
    for stamp in nodes.stamps() {
        let is_on_node = |shard: &&usize| NodeId::of_shard(**shard) == stamp.node;
        let chosen = shards.into_iter().flatten().filter(is_on_node);
        // One copy for all of another node's shards costs less than several over the network.
        let remote_count = chosen.clone().filter(|shard| !local.contains(shard)).count();
        if shards.is_none() || remote_count > 1 {
            lanes.deliver_to_node(stamp, mail);
        } else {
            chosen.for_each(|&shard| lanes.deliveries.send(shard, (stamp, mail())));
        }
    }
}

/// Mail for a node that has left is dropped.
fn deliver(nodes: &NodeTable, lanes: &mut HomeLanes, shard: usize, delivery: FromHome) {
    if let Some(stamp) = nodes.stamp_of(NodeId::of_shard(shard)) {
        lanes.deliveries.send(shard, (stamp, delivery));
    }
}
