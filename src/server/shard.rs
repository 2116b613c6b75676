//! Everything that runs on one core, and the order in which it runs.

use std::time::Instant;

use rustc_hash::FxHashMap;

use super::fronts::LIVE_VIEW;
use super::home::Home;
use super::lanes::{Delivery, HOME_SHARD, Lanes};
use crate::domain::{Input, Pools};
use crate::engine::{Event, Io, Shard, TlsIdentity, earliest};
use crate::protocols::matrix::Endpoint;
use crate::protocols::relay::Relay;
use crate::protocols::{Context, Front};

pub struct ServerShard {
    pub(super) matrix: Endpoint<Relay>,
    pub(super) fronts: Vec<Box<dyn Front>>,
    /// The front of each, and its certificate if it has TLS from the first byte.
    pub(super) listeners: Vec<(u8, Option<TlsIdentity>)>,
    /// The front of each stream that was admitted, by the stream's index.
    pub(super) streams: FxHashMap<usize, u8>,
    pub(super) streams_max: usize,
    pub(super) pools: Pools,
    pub(super) home: Option<Home>,
    pub(super) lanes: Lanes,
    pub(super) to_home: Vec<Input>,
}

impl ServerShard {
    fn send_home(&mut self, now: Instant) -> Option<Instant> {
        for input in self.to_home.drain(..).chain(self.matrix.game.to_home.drain(..)) {
            self.lanes.inputs.send(HOME_SHARD, input);
        }
        let retry_at = self.lanes.inputs.flush(now);
        self.matrix.game.home_is_congested = self.lanes.inputs.is_congested();
        retry_at
    }

    fn run_home(&mut self, io: &mut Io) -> Option<Instant> {
        let deadline = self.home.as_mut()?.turn(io, &mut self.lanes);
        let retries = [self.lanes.deliveries.flush(io.now), self.lanes.pairing.flush(io.now)];
        let has_inputs = self.lanes.inputs.has_mail() && !self.lanes.is_home_held_back();
        earliest([deadline, retries[0], retries[1], has_inputs.then_some(io.now)])
    }

    /// Orders that the pools cannot keep up with stay in the mailbox, and so hold the home back.
    fn pair(&mut self, now: Instant) -> Option<Instant> {
        let mut incoming = self.lanes.pairing.incoming();
        while self.pools.wants_orders() && incoming.read_batch(|order, _| self.pools.receive(order))
        {
        }
        let deadline = self.pools.turn(now, &mut self.to_home);
        self.lanes.pairing.has_mail().then_some(now).or(deadline)
    }

    fn show_footage(&mut self, io: &mut Io) -> Option<Instant> {
        let context = &mut Context { io, to_home: &mut self.to_home };
        let (front, mut turn_at) = (&mut self.fronts[usize::from(LIVE_VIEW)], None);
        for (room, event) in self.matrix.game.take_footage() {
            front.witness(context, room, event);
            turn_at = Some(context.io.now);
        }
        turn_at
    }

    /// Returns when a front must run again.
    fn run_fronts(&mut self, io: &mut Io) -> Option<Instant> {
        let context = &mut Context { io, to_home: &mut self.to_home };
        let fronts = &mut self.fronts;
        self.lanes.deliveries.incoming().read_all(|delivery, _| match delivery {
            Delivery::Reply { to, result } => {
                fronts[usize::from(to.front)].reply(context, to, result)
            }
            Delivery::Push { to, push } => {
                fronts[usize::from(to[0].front)].push(context, &to, &push)
            }
            Delivery::Announce(announcement) => {
                fronts.iter_mut().for_each(|front| front.announce(context, &announcement));
            }
            Delivery::Room(order) => self.matrix.game.obey(order),
        });
        fronts.iter_mut().filter_map(|front| front.turn(context)).min()
    }
}

impl Shard for ServerShard {
    fn handle(&mut self, io: &mut Io, event: Event) {
        let front = match event {
            Event::Datagram { .. } => return self.matrix.handle(io, event),
            Event::Accepted { stream, listener, .. } => {
                if self.streams.len() >= self.streams_max || self.lanes.inputs.is_congested() {
                    io.counters.count("connections_refused");
                    return io.streams.close(stream, io.now);
                }
                let &(front, ref tls) = &self.listeners[listener];
                tls.iter().for_each(|identity| io.streams.start_tls(stream, identity));
                self.streams.insert(stream.index(), front);
                Some(front)
            }
            Event::Received { stream, .. }
            | Event::Finished { stream }
            | Event::Drained { stream } => self.streams.get(&stream.index()).copied(),
            Event::Closed { stream, .. } => self.streams.remove(&stream.index()),
        };
        if let Some(front) = front {
            let context = &mut Context { io, to_home: &mut self.to_home };
            self.fronts[usize::from(front)].handle(context, event);
        }
    }

    fn turn(&mut self, io: &mut Io) -> Option<Instant> {
        self.send_home(io.now);
        let home_at = self.run_home(io);
        let pools_at = self.pair(io.now);
        let fronts_at = self.run_fronts(io);
        let matrix_at = self.matrix.turn(io);
        let footage_at = self.show_footage(io);
        earliest([home_at, pools_at, fronts_at, matrix_at, footage_at, self.send_home(io.now)])
    }

    fn stop(&mut self, io: &mut Io) {
        self.streams_max = 0;
        self.matrix.stop(io);
        let context = &mut Context { io, to_home: &mut self.to_home };
        self.fronts.iter_mut().for_each(|front| front.stop(context));
    }
}
