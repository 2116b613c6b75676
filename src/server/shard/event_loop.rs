//! Everything that runs on one core, and the order in which it runs.

use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use rustc_hash::FxHashMap;

use super::errands::Errand;
use super::fronts::{self, Fronts};
use super::home::Home;
use super::home_slot::HomeSlot;
use super::lanes::{Delivery, HOME_SHARD, Lanes, Stamp, Upward};
use super::plan::Plan;
use super::uplink::Uplink;
use crate::admin::Reading;
use crate::protocols::relay::Relay;
use crate::protocols::{Context, Front};
use crate::store::recorder::Recorder;
use muster_engine::{Event, Io, Shard, TlsIdentity, earliest};
use muster_matrix::Endpoint;
use muster_model::{Input, NodeId, Pools, Refusal, RoomOrder};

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
    /// With the stamp of the home that opened them.
    pools: (Stamp, Pools),
    /// This and the next are used on the first shard only.
    pub(super) home_slot: HomeSlot,
    pub(super) recorder: Option<Recorder>,
    pub(super) lanes: Lanes,
    errands: Receiver<Errand>,
    pub(super) to_home: Vec<Input>,
    uplink: Uplink,
    /// Set on the first shard once the node drains.
    stop_at: Option<Instant>,
    is_stopped: bool,
}

impl ServerShard {
    pub(super) fn new(
        plan: &Plan,
        matrix: Endpoint<Relay>,
        fronts: Fronts,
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
            pools: Default::default(),
            home_slot: HomeSlot::default(),
            recorder: None,
            lanes,
            errands,
            to_home: Vec::new(),
            uplink: Uplink::new(plan.rules.node.id),
            stop_at: None,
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
        let home = self.home_slot.home.as_mut()?;
        home.advance(io);
        Some(home)
    }

    pub(super) fn reading(&self, io: &Io, lag: Duration) -> Reading {
        let (mut counters, lanes) = (io.counters.clone(), &self.lanes);
        let full_counts = [
            lanes.inputs.full_count(),
            lanes.deliveries.full_count(),
            lanes.pairing.full_count(),
            self.matrix.game.full_count(),
        ];
        counters.add("mailbox_full", full_counts.iter().sum());
        let streams = self.doors.iter().map(|door| (door.name, door.open_count));
        Reading {
            lag,
            cpu: io.cpu_time(),
            traffic: io.total_traffic(),
            connections: streams.chain([("matrix", self.matrix.connection_count())]).collect(),
            latency: self.uplink.latency,
            counters,
        }
    }

    pub(super) fn room_count(&self) -> usize {
        self.matrix.game.room_count()
    }

    pub(super) fn drain(&mut self, now: Instant, time: Duration) {
        self.stop_at = Some(now + time);
        self.to_home.push(Input::Draining(self.node(), time));
    }

    fn node(&self) -> NodeId {
        NodeId::of_shard(self.lanes.inputs.shard())
    }

    fn send_home(&mut self, now: Instant) -> Option<Instant> {
        let shard = self.lanes.inputs.shard();
        let changes = std::iter::from_fn(|| self.recorder.as_ref()?.next_change())
            .map(|change| Input::Catalogue { shard, change });
        for input in self.to_home.drain(..).chain(self.matrix.game.to_home.drain(..)).chain(changes)
        {
            self.uplink.send(now, input, &mut self.lanes.inputs);
        }
        let retry_at = self.lanes.inputs.flush(now);
        self.matrix.game.home_is_congested = self.lanes.inputs.is_congested();
        earliest([retry_at, self.uplink.deadline()])
    }

    /// Orders that the pools cannot keep up with stay in the mailbox, and so hold the home back.
    fn pair(&mut self, now: Instant) -> Option<Instant> {
        let (mut incoming, home) =
            (self.lanes.pairing.incoming(), self.node().first_shard() + HOME_SHARD);
        let renew = |pools: &mut (Stamp, Pools), stamp| {
            if stamp > pools.0 {
                *pools = (stamp, Pools::default());
            }
            stamp == pools.0
        };
        renew(&mut self.pools, self.uplink.stamp());
        while self.pools.1.wants_orders()
            && incoming.read_batch(|(stamp, order), _| {
                if renew(&mut self.pools, stamp) {
                    self.pools.1.receive(order);
                }
            })
        {}
        let mut answers = Vec::new();
        let deadline = self.pools.1.turn(now, &mut answers);
        answers
            .into_iter()
            .for_each(|answer| self.lanes.inputs.send(home, (self.pools.0, Upward::Input(answer))));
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
        self.lanes
            .deliveries
            .incoming()
            .read_all(|(stamp, delivery), _| self.receive(io, stamp, delivery));
        self.refuse_orphans(io);
        let context = &mut Context { io, to_home: &mut self.to_home };
        self.fronts.all().into_iter().filter_map(|front| front.turn(context)).min()
    }

    fn receive(&mut self, io: &mut Io, stamp: Stamp, delivery: Delivery) {
        let (now, node) = (io.now, self.node());
        let context = &mut Context { io, to_home: &mut self.to_home };
        match delivery {
            Delivery::Lost(node) => self.uplink.lose(node),
            Delivery::Hail(home) => {
                if self.uplink.hear_hail(now, stamp, home, &mut self.lanes.inputs) {
                    self.matrix.game.repeat_news();
                    context
                        .to_home
                        .extend(self.stop_at.map(|time| Input::Draining(node, time - now)));
                }
            }
            _ if !self.uplink.is_current(stamp) => {
                context.io.counters.count("cluster_stale_dropped")
            }
            Delivery::Recess => self.uplink.begin_recess(),
            Delivery::Mirror(reflection) => {
                self.uplink.mirror.get_or_insert_default().apply(*reflection)
            }
            Delivery::Reply { to, result } => {
                if self.uplink.note_reply(now, to) {
                    self.uplink
                        .mirror
                        .iter_mut()
                        .zip(&result)
                        .for_each(|(mirror, reply)| mirror.hear_reply(reply));
                    self.fronts.all()[usize::from(to.front)].reply(context, to, result);
                }
            }
            Delivery::Push { to, push } => {
                self.uplink.mirror.iter_mut().for_each(|mirror| mirror.hear_push(&push));
                self.fronts.all()[usize::from(to[0].front)].push(context, &to, &push)
            }
            Delivery::Announce(announcement) => self
                .fronts
                .all()
                .into_iter()
                .for_each(|front| front.announce(context, &announcement)),
            Delivery::Room(order) => {
                if let (RoomOrder::Close { match_id }, Some(mirror)) =
                    (&order, &mut self.uplink.mirror)
                {
                    mirror.forget_room(*match_id);
                }
                self.matrix.game.obey(order);
            }
            Delivery::Catalogued(change) => {
                self.recorder.iter().for_each(|recorder| recorder.confirm(change.clone()))
            }
        }
    }

    /// Answers the commands that no home will.
    fn refuse_orphans(&mut self, io: &mut Io) {
        while let Some(to) = self.uplink.next_refused(io.now) {
            let context = &mut Context { io, to_home: &mut self.to_home };
            self.fronts.all()[usize::from(to.front)].reply(context, to, Err(Refusal::Busy));
        }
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
        // The streams have a budget of the same size.
        io.streams.budget.bytes_max = self.matrix.settings.buffer_bytes_max;
        // Counted first, so that what one errand causes has left before the next one's sender goes on.
        for _ in 0..self.errands.len() {
            self.errands.try_recv().into_iter().for_each(|errand| errand(self, io));
        }
        self.send_home(io.now);
        let home_at = self.home_slot.turn(io, &mut self.lanes);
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
