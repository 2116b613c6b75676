//! Runs the world on its shard, and carries out what it asks.

use std::time::Instant;

use super::lanes::{Delivery, Lanes};
use crate::domain::{HashJob, Hashed, JobId, Output, Timestamp, World};
use crate::engine::{Io, Workers};
use crate::store::Store;

pub type Hashers = Workers<(JobId, HashJob), (JobId, Hashed)>;

pub struct Home {
    pub world: World,
    pub hashers: Hashers,
    pub store: Store,
}

impl Home {
    pub fn turn(&mut self, io: &Io, lanes: &mut Lanes) -> Option<Instant> {
        self.world.advance(io.now, Timestamp((io.unix_micros() / 1_000_000) as i64));
        while let Some((job, hashed)) = self.hashers.next_outcome() {
            self.world.hashed(job, hashed);
        }
        let mut incoming = lanes.inputs.incoming();
        loop {
            self.carry_out(lanes);
            if lanes.is_home_held_back()
                || !incoming.read_batch(|input, _| self.world.handle(input))
            {
                return self.world.deadline();
            }
        }
    }

    fn carry_out(&mut self, lanes: &mut Lanes) {
        let mut answers = Vec::new();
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
                Output::Store { job, request } => answers.push((job, self.store.answer(request))),
                Output::Hash { job, work } => {
                    self.hashers
                        .submit((job, work))
                        .expect("the world keeps within their capacity");
                }
            }
        }
        if !answers.is_empty() {
            answers.into_iter().for_each(|(job, answer)| self.world.stored(job, answer));
            self.carry_out(lanes);
        }
    }
}
