//! Runs the world on its shard, and carries out what it asks.

use std::net::{IpAddr, Ipv4Addr};
use std::time::{Duration, Instant};

use super::lanes::{Delivery, Lanes};
use super::operator::Desk;
use crate::domain::{Caller, ConnectionId, HashJob, Hashed, Input, JobId, Output, World};
use crate::engine::{Io, Workers};
use crate::store::StoreWorker;
use crate::store::recorder::Recorder;

/// Stands for `muster admin`. No front has its number.
const OPERATOR: Caller = Caller {
    connection: ConnectionId { shard: 0, front: u8::MAX, index: 0, serial: 0 },
    address: IpAddr::V4(Ipv4Addr::LOCALHOST),
};
/// Some answers, such as a login's, cost a burst each.
const STORE_ANSWERS_PER_TURN: usize = 32;

pub type Hashers = Workers<(JobId, HashJob), (JobId, Hashed)>;

pub struct Home {
    pub world: World,
    pub hashers: Hashers,
    pub store: StoreWorker,
    pub recorder: Option<Recorder>,
    pub desk: Desk,
}

impl Home {
    pub fn turn(&mut self, io: &Io, lanes: &mut Lanes) -> Option<Instant> {
        self.world.advance(io.now, Duration::from_micros(io.unix_micros()));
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
        if let Ok(command) = self.desk.orders.try_recv() {
            self.world.handle(Input::Operator { from: OPERATOR, command });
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
                Output::Reply { to, result } if to == OPERATOR.connection => {
                    // The operator waits for each verdict, so there is room for it.
                    let _ = self.desk.verdicts.try_send(result);
                }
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
