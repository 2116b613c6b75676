//! Runs the world on its shard, and carries out what it asks.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::held::{Held, asker};
use super::lanes::{Delivery, Lanes, Stamp, Upward};
use super::members::Members;
use super::plan::Plan;
use super::resumption::Resumption;
use crate::store::{Store, StoreWorker};
use muster_engine::{Io, Waker, Workers, earliest};
use muster_model::{HashJob, Hashed, Input, JobId, NodeId, Output, Refusal};
use muster_world::{Past, World};

/// Some answers, such as a login's, cost a burst each.
const STORE_ANSWERS_PER_TURN: usize = 32;

type Hashers = Workers<(JobId, HashJob), (JobId, Hashed)>;

/// All that a home needs, made off its shard.
pub struct Household {
    seed: [u8; 32],
    past: Past,
    hashers: Hashers,
    store: StoreWorker,
}

pub struct Home {
    pub world: World,
    pub members: Members,
    node: NodeId,
    hashers: Hashers,
    store: StoreWorker,
    /// Until the world knows the time.
    pub resumption: Option<Resumption>,
    /// In a cluster, until when no other node can be home and this one is in touch with them.
    pub steady_until: Option<Instant>,
    held: Held,
}

impl Household {
    /// `waker` is that of the home's shard.
    pub fn new(
        plan: &Plan,
        mut store: Store,
        seed: [u8; 32],
        waker: &Waker,
    ) -> anyhow::Result<Self> {
        let (threads, past) =
            (plan.fixtures.hash_threads, store.recall(&plan.config.ladder_rules())?);
        let hashers =
            Hashers::start("hasher", threads, plan.rules.hashes_at_once, waker, |(job, work)| {
                (job, work.run())
            })?;
        let store = match threads {
            0 => StoreWorker::inline(store, waker.clone()),
            _ => StoreWorker::start(store, waker.clone())?,
        };
        Ok(Self { seed, past, hashers, store })
    }
}

impl Home {
    pub fn new(
        plan: &Plan,
        Household { seed, past, hashers, store }: Household,
        members: Members,
        now: Instant,
    ) -> Self {
        let (world, node) = (World::new(plan.rules.clone(), seed, past, now), plan.rules.node.id);
        Self {
            world,
            members,
            node,
            hashers,
            store,
            resumption: None,
            steady_until: None,
            held: Held::default(),
        }
    }

    /// Dropping the store waits for it, which a shard must not.
    pub fn into_store(self) -> StoreWorker {
        self.store
    }

    pub fn advance(&mut self, io: &Io) {
        self.world.set_paused(!self.is_steady(io.now));
        self.world.advance(io.now, Duration::from_micros(io.unix_micros()));
        if let Some(Resumption { world, return_by, .. }) = self.resumption.take() {
            self.world.resume(world, return_by.since(self.world.clock()));
        }
    }

    /// `observe` sees all that is read from the lane of inputs.
    pub fn turn(
        &mut self,
        io: &Io,
        lanes: &mut Lanes,
        mut observe: impl FnMut(&Upward),
    ) -> Option<Instant> {
        self.advance(io);
        while let Some((job, hashed)) = self.hashers.next_outcome() {
            self.world.hashed(job, hashed);
        }
        let mut answer_count = 0;
        for (job, answer) in
            std::iter::from_fn(|| self.store.next_answer()).take(STORE_ANSWERS_PER_TURN)
        {
            self.world.stored(job, answer);
            answer_count += 1;
        }
        self.review_held(io.now, lanes);
        let mut incoming = lanes.inputs.incoming();
        loop {
            self.admit_nodes(io.now, lanes);
            self.carry_out(lanes);
            let is_held_back = lanes.is_home_held_back();
            let receive = |(stamp, mail), _: &[u8]| {
                observe(&mail);
                self.receive(io.now, stamp, mail, lanes);
            };
            if is_held_back || !incoming.read_batch(receive) {
                break;
            }
        }
        self.world.reflect();
        self.carry_out(lanes);
        let (answers_at, lapse_at) = (
            (answer_count == STORE_ANSWERS_PER_TURN).then_some(io.now),
            self.steady_until.filter(|&time| time > io.now),
        );
        earliest([
            answers_at,
            self.world.deadline(),
            self.members.deadline(io.now),
            self.held.deadline(),
            lapse_at,
        ])
    }

    pub fn begin_recess(&self, lanes: &mut Lanes) {
        self.members.stamps().for_each(|stamp| lanes.deliver_to_node(stamp, || Delivery::Recess));
    }

    fn is_steady(&self, now: Instant) -> bool {
        self.steady_until.is_none_or(|time| now < time)
    }

    fn receive(&mut self, now: Instant, stamp: Stamp, mail: Upward, lanes: &mut Lanes) {
        match mail {
            Upward::Input(input) => self
                .members
                .take_input(stamp, input)
                .into_iter()
                .for_each(|input| self.handle(now, input)),
            Upward::Report(mirror) => self.members.take_report(stamp, *mirror),
            Upward::Link(_, Some(node)) => self.members.hail(node, lanes),
            Upward::Link(id, None) => {
                if self.members.remove(id) {
                    self.held.forget_node(id);
                    self.world.drop_node(id);
                }
            }
        }
    }

    fn handle(&mut self, now: Instant, input: Input) {
        if let Input::Disconnected { from, .. } = &input {
            self.held.forget(from.connection);
        }
        match asker(&input) {
            Some(asker) if !self.is_steady(now) && input.needs_lease() => {
                self.held.add(now, asker, input)
            }
            _ => self.world.handle(input),
        }
    }

    fn review_held(&mut self, now: Instant, lanes: &mut Lanes) {
        while self.is_steady(now)
            && let Some(command) = self.held.next()
        {
            self.world.handle(command);
        }
        while let Some(to) = self.held.next_expired(now) {
            deliver(
                &self.members,
                lanes,
                to.shard.into(),
                Delivery::Reply { to, result: Err(Refusal::Busy) },
            );
        }
    }

    fn admit_nodes(&mut self, now: Instant, lanes: &mut Lanes) {
        if let Some(arrivals) = self.members.finish_gathering(now) {
            let (nodes, inputs): (_, Vec<_>) = arrivals
                .into_iter()
                .map(|(node, mirrors, inputs)| ((node, mirrors), inputs))
                .unzip();
            self.world.rebuild(self.members.epoch(), nodes);
            inputs.into_iter().flatten().for_each(|input| self.handle(now, input));
        }
        // The newcomer must hear nothing from before the state that it is given.
        while self.members.has_arrival() {
            self.carry_out(lanes);
            let Some((node, mirrors, inputs)) = self.members.next_arrival() else { return };
            self.world.turn_away(&mirrors);
            self.carry_out(lanes);
            let state = Arc::new(self.world.public_state());
            self.members.stamp_of(node.id).into_iter().for_each(|stamp| {
                lanes.deliver_to_node(stamp, || Delivery::Announce(state.clone()))
            });
            self.world.admit_node(node, mirrors);
            inputs.into_iter().for_each(|input| self.handle(now, input));
        }
    }

    fn carry_out(&mut self, lanes: &mut Lanes) {
        // Until then its own node has no stamp for the pools.
        let Some(own_stamp) = self.members.stamp_of(self.node) else { return };
        let members = &self.members;
        for output in self.world.take_outputs() {
            match output {
                Output::Reply { to, result } => {
                    deliver(members, lanes, to.shard.into(), Delivery::Reply { to, result })
                }
                Output::Push { mut to, push } => {
                    to.sort_unstable();
                    for group in to.chunk_by(|a, b| (a.shard, a.front) == (b.shard, b.front)) {
                        deliver(
                            members,
                            lanes,
                            group[0].shard.into(),
                            Delivery::Push { to: group.to_vec(), push: push.clone() },
                        );
                    }
                }
                Output::Announce(announcement) => {
                    members.stamps().for_each(|stamp| {
                        lanes.deliver_to_node(stamp, || Delivery::Announce(announcement.clone()))
                    });
                }
                Output::Room { shard, order } => {
                    deliver(members, lanes, shard, Delivery::Room(order))
                }
                Output::Mirror { shard, reflection } => {
                    deliver(members, lanes, shard, Delivery::Mirror(reflection))
                }
                Output::Catalogued { shard, change } => {
                    deliver(members, lanes, shard, Delivery::Catalogued(change))
                }
                Output::Pool { shard, order } => lanes.pairing.send(shard, (own_stamp, order)),
                Output::Store { job, request } => self.store.submit(job, request),
                Output::Hash { job, work } => {
                    self.hashers.submit((job, work)).expect("the world keeps within their capacity")
                }
            }
        }
    }
}

/// What is for a node that has gone is dropped.
fn deliver(members: &Members, lanes: &mut Lanes, shard: usize, delivery: Delivery) {
    if let Some(stamp) = members.stamp_of(NodeId::of_shard(shard)) {
        lanes.deliveries.send(shard, (stamp, delivery));
    }
}
