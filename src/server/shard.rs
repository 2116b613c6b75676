//! Everything that runs on one core, and the order in which it runs.

use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use rustc_hash::FxHashMap;

use super::errands::Errand;
use super::fronts::{self, Fronts};
use super::home::Home;
use super::lanes::{Delivery, HOME_SHARD, Lanes};
use super::plan::Plan;
use crate::admin::{Histogram, Reading};
use crate::domain::{ConnectionId, Input, Pools};
use crate::engine::{Event, Io, Shard, TlsIdentity, earliest};
use crate::protocols::matrix::Endpoint;
use crate::protocols::relay::Relay;
use crate::protocols::{Context, Front};

struct Door {
    name: &'static str,
    front: u8,
    /// Set if it has TLS from the first byte.
    tls: Option<TlsIdentity>,
    open_count: usize,
}

pub struct ServerShard {
    matrix: Endpoint<Relay>,
    pub(super) fronts: Fronts,
    /// One for each listener.
    doors: Vec<Door>,
    /// The listener of each stream that was admitted, by the stream's index.
    streams: FxHashMap<usize, u8>,
    streams_max: usize,
    pools: Pools,
    home: Option<Home>,
    lanes: Lanes,
    errands: Receiver<Errand>,
    pub(super) to_home: Vec<Input>,
    /// When each command that has no reply yet was sent.
    unanswered: FxHashMap<ConnectionId, Instant>,
    latency: Histogram,
    is_stopped: bool,
}

impl ServerShard {
    pub(super) fn new(
        plan: &Plan,
        matrix: Endpoint<Relay>,
        fronts: Fronts,
        home: Option<Home>,
        lanes: Lanes,
        errands: Receiver<Errand>,
    ) -> Self {
        let door = |listener: fronts::Listener| Door {
            name: listener.name,
            front: listener.front,
            tls: listener.identity(plan),
            open_count: 0,
        };
        Self {
            matrix,
            fronts,
            doors: fronts::listeners(&plan.config).into_iter().map(door).collect(),
            streams: FxHashMap::default(),
            streams_max: streams_max(plan),
            pools: Pools::default(),
            home,
            lanes,
            errands,
            to_home: Vec::new(),
            unanswered: FxHashMap::default(),
            latency: Histogram::default(),
            is_stopped: false,
        }
    }

    pub(super) fn reconfigure(&mut self, io: &mut Io, plan: &Plan) {
        if self.is_stopped {
            return;
        }
        self.streams_max = streams_max(plan);
        io.streams.backlog_bytes_max = plan.config.limits.tcp_backlog_bytes.get() as usize;
        self.matrix.settings = plan.matrix.clone();
        self.matrix.game.bytes_per_second = plan.config.rooms.bytes_per_second.get().into();
        self.fronts.reconfigure(plan);
        self.home_at(io).into_iter().for_each(|home| home.world.set_rules(plan.rules.clone()));
    }

    /// With its time brought up to date.
    pub(super) fn home_at(&mut self, io: &Io) -> Option<&mut Home> {
        let home = self.home.as_mut()?;
        home.advance(io);
        Some(home)
    }

    pub(super) fn reading(&self, io: &Io, lag: Duration) -> Reading {
        let streams = self.doors.iter().map(|door| (door.name, door.open_count));
        Reading {
            lag,
            cpu: io.cpu_time(),
            traffic: io.total_traffic(),
            connections: streams.chain([("matrix", self.matrix.connection_count())]).collect(),
            latency: self.latency,
            counters: io.counters.clone(),
        }
    }

    fn send_home(&mut self, now: Instant) -> Option<Instant> {
        for input in self.to_home.drain(..).chain(self.matrix.game.to_home.drain(..)) {
            match &input {
                Input::Command { from, .. } => _ = self.unanswered.insert(from.connection, now),
                Input::Disconnected { from, .. } => _ = self.unanswered.remove(&from.connection),
                _ => {}
            }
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
        let (context, mut turn_at) = (&mut Context { io, to_home: &mut self.to_home }, None);
        for (room, event) in self.matrix.game.take_footage() {
            self.fronts.liveview.witness(context, room, event);
            turn_at = Some(context.io.now);
        }
        turn_at
    }

    /// Returns when a front must run again.
    fn run_fronts(&mut self, io: &mut Io) -> Option<Instant> {
        let context = &mut Context { io, to_home: &mut self.to_home };
        let mut fronts = self.fronts.all();
        self.lanes.deliveries.incoming().read_all(|delivery, _| match delivery {
            Delivery::Reply { to, result } => {
                if let Some(sent_at) = self.unanswered.remove(&to) {
                    self.latency.record(context.io.now - sent_at);
                }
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

fn streams_max(plan: &Plan) -> usize {
    (plan.config.limits.tcp_connections.get() as usize).div_ceil(plan.fixtures.shard_count)
}

impl Shard for ServerShard {
    fn handle(&mut self, io: &mut Io, event: Event) {
        let listener = match event {
            Event::Datagram { .. } => return self.matrix.handle(io, event),
            Event::Accepted { stream, listener, .. } => {
                if self.is_stopped
                    || self.streams.len() >= self.streams_max
                    || self.lanes.inputs.is_congested()
                {
                    io.counters.count("connections_refused");
                    return io.streams.close(stream, io.now);
                }
                let door = &mut self.doors[listener];
                door.tls.iter().for_each(|identity| io.streams.start_tls(stream, identity));
                door.open_count += 1;
                self.streams.insert(stream.index(), listener as u8);
                Some(listener as u8)
            }
            Event::Received { stream, .. }
            | Event::Finished { stream }
            | Event::Drained { stream } => self.streams.get(&stream.index()).copied(),
            Event::Closed { stream, .. } => self
                .streams
                .remove(&stream.index())
                .inspect(|&listener| self.doors[usize::from(listener)].open_count -= 1),
        };
        if let Some(listener) = listener {
            let context = &mut Context { io, to_home: &mut self.to_home };
            self.fronts.all()[usize::from(self.doors[usize::from(listener)].front)]
                .handle(context, event);
        }
    }

    fn turn(&mut self, io: &mut Io) -> Option<Instant> {
        // Counted first, so that what one errand causes has left before the next one's sender goes on.
        for _ in 0..self.errands.len() {
            self.errands.try_recv().into_iter().for_each(|errand| errand(self, io));
        }
        self.send_home(io.now);
        let home_at = self.run_home(io);
        let pools_at = self.pair(io.now);
        let fronts_at = self.run_fronts(io);
        let matrix_at = self.matrix.turn(io);
        let footage_at = self.show_footage(io);
        earliest([home_at, pools_at, fronts_at, matrix_at, footage_at, self.send_home(io.now)])
    }

    fn stop(&mut self, io: &mut Io) {
        if std::mem::replace(&mut self.is_stopped, true) {
            return;
        }
        self.run_fronts(io);
        self.show_footage(io);
        self.matrix.stop(io);
        let context = &mut Context { io, to_home: &mut self.to_home };
        self.fronts.all().into_iter().for_each(|front| front.stop(context));
    }
}
