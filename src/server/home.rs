//! Runs the world on its shard, and carries out what it asks.

use std::time::{Duration, Instant};

use super::handover::Handover;
use super::lanes::{Delivery, Lanes};
use crate::domain::{HashJob, Hashed, JobId, Output, World};
use crate::engine::{Io, Workers};
use crate::store::StoreWorker;
use crate::store::recorder::Recorder;

/// Some answers, such as a login's, cost a burst each.
const STORE_ANSWERS_PER_TURN: usize = 32;

pub type Hashers = Workers<(JobId, HashJob), (JobId, Hashed)>;

pub struct Home {
    pub world: World,
    pub hashers: Hashers,
    pub store: StoreWorker,
    pub recorder: Option<Recorder>,
    /// Until the world knows the time.
    pub handover: Option<Handover>,
}

impl Home {
    pub fn advance(&mut self, io: &Io) {
        self.world.advance(io.now, Duration::from_micros(io.unix_micros()));
        if let Some(Handover { world, return_by, .. }) = self.handover.take() {
            self.world.resume(world, return_by.since(self.world.clock()));
        }
    }

    pub fn turn(&mut self, io: &Io, lanes: &mut Lanes) -> Option<Instant> {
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
        while let Some(change) = self.recorder.as_ref().and_then(Recorder::next_change) {
            self.world.catalogue(change);
        }
        let mut incoming = lanes.inputs.incoming();
        loop {
            self.carry_out(lanes);
            if lanes.is_home_held_back()
                || !incoming.read_batch(|input, _| self.world.handle(input))
            {
                return (answer_count == STORE_ANSWERS_PER_TURN)
                    .then_some(io.now)
                    .or(self.world.deadline());
            }
        }
    }

    fn carry_out(&mut self, lanes: &mut Lanes) {
        for output in self.world.take_outputs() {
            let deliveries = &mut lanes.deliveries;
            match output {
                Output::Reply { to, result } => {
                    deliveries.send(to.shard.into(), Delivery::Reply { to, result });
                }
                Output::Push { mut to, push } => {
                    to.sort_unstable();
                    for group in to.chunk_by(|a, b| (a.shard, a.front) == (b.shard, b.front)) {
                        let delivery = Delivery::Push { to: group.to_vec(), push: push.clone() };
                        deliveries.send(group[0].shard.into(), delivery);
                    }
                }
                Output::Announce(announcement) => {
                    for shard in 0..deliveries.shard_count() {
                        deliveries.send(shard, Delivery::Announce(announcement.clone()));
                    }
                }
                Output::Room { shard, order } => deliveries.send(shard, Delivery::Room(order)),
                Output::Pool { shard, order } => lanes.pairing.send(shard, order),
                Output::Store { job, request } => self.store.submit(job, request),
                Output::Catalogued(change) => {
                    if let Some(recorder) = &self.recorder {
                        recorder.confirm(change);
                    }
                }
                Output::Hash { job, work } => {
                    self.hashers
                        .submit((job, work))
                        .expect("the world keeps within their capacity");
                }
            }
        }
    }
}
