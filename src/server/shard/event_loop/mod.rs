//! One shard's state, and the order in which its parts run in each turn.

mod export;
pub mod tasks;

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use rustc_hash::FxHashMap;

use self::tasks::ShardTask;
use super::active_config::{ActiveConfig, NodeConstants};
use super::home::Home;
use super::home_slot::HomeSlot;
use super::proxied::{Arrival, ProxiedArrivals};
use crate::admin::Reading;
use crate::protocols::relay::{Deliveries, Relay};
use crate::protocols::{Context, Front, TrustedProxies};
use crate::server::cluster::home_lanes::{FromHome, HOME_SHARD, HomeLanes, Stamp, ToHome};
use crate::server::cluster::home_link::HomeLink;
use crate::store::recorder::Recorder;
use muster_engine::{Event, Io, Shard, TlsIdentity, earliest};
use muster_matrix::Endpoint;
use muster_model::{Input, NodeId, Pools, Refusal, RoomOrder, player_shards};
use muster_world::{Mirror, World};

#[derive(Clone)]
pub struct OpenListener {
    pub name: &'static str,
    /// The number of the front that serves its connections.
    pub front: u8,
    /// Set if it has TLS from the first byte.
    pub tls: Option<TlsIdentity>,
    pub open_count: usize,
}

pub struct ServerShard {
    pub matrix: Endpoint<Relay>,
    /// Indexed by `ConnectionId::front`.
    pub(super) fronts: Vec<Box<dyn Front>>,
    /// The index of the front that gets the events of rooms.
    room_observer: Option<usize>,
    listeners: Vec<OpenListener>,
    /// The listener of each stream that was admitted, by the stream's index.
    streams: FxHashMap<usize, u8>,
    streams_max: usize,
    proxies: TrustedProxies,
    proxied: ProxiedArrivals,
    /// The pairing pools, with the stamp of the home that opened them.
    pools: (Stamp, Pools),
    /// Empty except on the first shard.
    pub(in crate::server) home_slot: HomeSlot,
    /// Only on the first shard.
    pub(in crate::server) recorder: Option<Recorder>,
    pub(super) lanes: HomeLanes,
    tasks: Receiver<ShardTask>,
    pub(in crate::server) to_home: Vec<Input>,
    home_link: HomeLink,
    /// Only on the first shard, while the node drains.
    stop_at: Option<Instant>,
    is_stopped: bool,
    /// Set during an upgrade, while commands and logins to rooms wait.
    is_held: bool,
    /// When the parts other than Matrix must next run, unless mail or a stream's event comes first.
    others_due_at: Option<Instant>,
    has_stream_events: bool,
    constants: Arc<NodeConstants>,
}

impl ServerShard {
    pub(in crate::server) fn new(
        active: &ActiveConfig,
        matrix: Endpoint<Relay>,
        fronts: Vec<Box<dyn Front>>,
        listeners: Vec<OpenListener>,
        lanes: HomeLanes,
        tasks: Receiver<ShardTask>,
    ) -> Self {
        Self {
            matrix,
            room_observer: fronts.iter().position(|front| front.observes_rooms()),
            fronts,
            listeners,
            streams: FxHashMap::default(),
            streams_max: streams_max(active),
            proxies: active.config.limits.trusted_proxies.clone(),
            proxied: ProxiedArrivals::default(),
            pools: Default::default(),
            home_slot: HomeSlot::default(),
            recorder: None,
            lanes,
            tasks,
            to_home: Vec::new(),
            home_link: HomeLink::new(active.rules.node.id),
            stop_at: None,
            is_stopped: false,
            is_held: false,
            others_due_at: None,
            has_stream_events: true,
            constants: active.constants.clone(),
        }
    }

    /// `None` unless this shard is the home.
    pub fn world(&self) -> Option<&World> {
        self.home_slot.home.as_ref().map(|home| &home.world)
    }

    /// `None` outside a cluster.
    pub fn mirror(&self) -> Option<&Mirror> {
        self.home_link.mirror.as_ref()
    }

    pub(super) fn reconfigure(&mut self, io: &mut Io, active: &ActiveConfig) {
        if self.is_stopped {
            return;
        }
        self.streams_max = streams_max(active);
        self.proxies = active.config.limits.trusted_proxies.clone();
        io.streams.backlog_bytes_max = active.config.limits.tcp_backlog_bytes.get() as usize;
        self.matrix.settings = active.matrix.clone();
        self.matrix.game.rate = active.config.rooms.rate();
        self.fronts.iter_mut().for_each(|front| front.reconfigure(&active.shared));
        self.home_at(io).into_iter().for_each(|home| home.world.set_rules(active.rules.clone()));
    }

    /// Returns the home, if it is here, with its clock brought up to date.
    pub(super) fn home_at(&mut self, io: &Io) -> Option<&mut Home> {
        self.home_slot.at(io)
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
        let Deliveries { local, crossed } = self.matrix.game.deliveries();
        let streams = self.listeners.iter().map(|listener| (listener.name, listener.open_count));
        Reading {
            lag,
            cpu: io.cpu_time(),
            traffic: io.total_traffic(),
            connections: streams.chain([("matrix", self.matrix.connection_count())]).collect(),
            latency: self.home_link.latency,
            local_deliveries: local,
            crossed_deliveries: crossed,
            counters,
        }
    }

    pub(super) fn stop_operator_front(&mut self, io: &mut Io) {
        let context = &mut Context { io, to_home: &mut self.to_home, rooms: &mut self.matrix.game };
        self.fronts[0].stop(context);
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
            self.home_link.send(now, input, &mut self.lanes.inputs);
        }
        let retry_at = self.lanes.inputs.flush(now);
        self.matrix.game.home_is_congested = self.is_held || self.lanes.is_home_congested();
        earliest([retry_at, self.home_link.deadline()])
    }

    /// Runs the pools. Orders that they cannot take yet stay in the mailbox, which slows the home.
    fn pair(&mut self, now: Instant) -> Option<Instant> {
        let (mut incoming, home) =
            (self.lanes.pairing.incoming(), self.node().first_shard() + HOME_SHARD);
        let renew = |pools: &mut (Stamp, Pools), stamp| {
            if stamp > pools.0 {
                *pools = (stamp, Pools::default());
            }
            stamp == pools.0
        };
        renew(&mut self.pools, self.home_link.stamp());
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
            .for_each(|answer| self.lanes.inputs.send(home, (self.pools.0, ToHome::Input(answer))));
        self.lanes.pairing.has_mail().then_some(now).or(deadline)
    }

    /// Returns the present time if the fronts have work from the relay.
    fn forward_room_events(&mut self, io: &mut Io) -> Option<Instant> {
        let events = Vec::from_iter(self.matrix.game.take_room_events());
        let mut turn_at = self.matrix.game.has_notices().then_some(io.now);
        let context = &mut Context { io, to_home: &mut self.to_home, rooms: &mut self.matrix.game };
        for (room, event) in events {
            let Some(index) = self.room_observer else { break };
            self.fronts[index].room_event(context, room, event);
            turn_at = Some(context.io.now);
        }
        turn_at
    }

    /// Returns when a front must run again.
    fn run_fronts(&mut self, io: &mut Io) -> Option<Instant> {
        let incoming = self.lanes.deliveries.incoming();
        incoming.read_all(|(stamp, delivery), _| self.receive(io, stamp, delivery));
        self.refuse_unanswered(io);
        let context = &mut Context { io, to_home: &mut self.to_home, rooms: &mut self.matrix.game };
        self.fronts.iter_mut().filter_map(|front| front.turn(context)).min()
    }

    fn receive(&mut self, io: &mut Io, stamp: Stamp, delivery: FromHome) {
        let (now, node) = (io.now, self.node());
        let context = &mut Context { io, to_home: &mut self.to_home, rooms: &mut self.matrix.game };
        match delivery {
            FromHome::Lost(node) => self.home_link.lose(node),
            FromHome::Invite(home) => {
                if self.home_link.accept_invite(now, stamp, home, &mut self.lanes.inputs) {
                    self.matrix.game.resend_unconfirmed();
                    let draining = self.stop_at.map(|time| Input::Draining(node, time - now));
                    self.to_home.extend(draining);
                }
            }
            _ if !self.home_link.is_current(stamp) => {
                context.io.counters.count("cluster_stale_dropped")
            }
            FromHome::HoldCommands => self.home_link.hold_commands(),
            FromHome::Mirror(update) => {
                self.home_link.mirror.get_or_insert_default().apply(*update)
            }
            FromHome::Reply { to, result } => {
                if self.home_link.note_reply(now, to) {
                    if let (Some(mirror), Ok(reply)) = (&mut self.home_link.mirror, &result) {
                        mirror.hear_reply(reply);
                    }
                    self.fronts[usize::from(to.front)].reply(context, to, result);
                }
            }
            FromHome::Push { to, push } => {
                self.home_link.mirror.iter_mut().for_each(|mirror| mirror.hear_push(&push));
                self.fronts[usize::from(to[0].front)].push(context, &to, &push)
            }
            FromHome::Announce(announcement) => {
                self.fronts.iter_mut().for_each(|front| front.announce(context, &announcement))
            }
            FromHome::Room(order) => {
                if let (RoomOrder::Close { match_id }, Some(mirror)) =
                    (&order, &mut self.home_link.mirror)
                {
                    mirror.forget_room(*match_id);
                }
                self.matrix.game.apply(order);
            }
            FromHome::ExpectPlayer { shard, address, life } => {
                self.constants.expect_player(shard, address, now, life)
            }
            FromHome::Catalogued(change) => {
                self.recorder.iter().for_each(|recorder| recorder.confirm(change.clone()))
            }
        }
    }

    /// Returns when they must run again.
    fn run_parts(&mut self, io: &mut Io) -> Option<Instant> {
        // TCP streams get a memory budget of the same size as Matrix's.
        io.streams.budget.bytes_max = self.matrix.settings.buffer_bytes_max;
        while let Some(arrival) = self.proxied.next_silent(io) {
            self.admit(io, arrival);
        }
        self.send_home(io.now);
        let home_at = self.home_slot.turn(io, &mut self.lanes);
        let pools_at = self.pair(io.now);
        let fronts_at = self.run_fronts(io);
        let matrix_at = self.matrix.turn(io);
        let events_at = self.forward_room_events(io);
        self.others_due_at = earliest([
            home_at,
            pools_at,
            fronts_at,
            events_at,
            self.proxied.deadline(),
            self.send_home(io.now),
        ]);
        earliest([matrix_at, self.others_due_at])
    }

    fn has_room(&self) -> bool {
        !self.is_stopped
            && self.streams.len() + self.proxied.count() < self.streams_max
            && !self.lanes.is_home_congested()
    }

    fn admit(&mut self, io: &mut Io, arrival: Arrival) {
        let Arrival { stream, listener, peer, local, mut unread } = arrival;
        if !self.has_room() {
            io.counters.count("connections_refused");
            return io.streams.close(stream, io.now);
        }
        let open = &mut self.listeners[listener];
        open.tls.iter().for_each(|identity| io.streams.start_tls(stream, identity));
        open.open_count += 1;
        self.streams.insert(stream.index(), listener as u8);
        self.pass_to_front(io, listener, Event::Accepted { stream, listener, peer, local });
        io.redeliver(self, stream, &mut unread);
    }

    fn pass_to_front(&mut self, io: &mut Io, listener: usize, event: Event) {
        let context = &mut Context { io, to_home: &mut self.to_home, rooms: &mut self.matrix.game };
        self.fronts[usize::from(self.listeners[listener].front)].handle(context, event);
    }

    /// Refuses the commands whose home was lost, or that waited too long for one.
    fn refuse_unanswered(&mut self, io: &mut Io) {
        while let Some(to) = self.home_link.next_refused(io.now) {
            let context =
                &mut Context { io, to_home: &mut self.to_home, rooms: &mut self.matrix.game };
            self.fronts[usize::from(to.front)].reply(context, to, Err(Refusal::Busy));
        }
    }
}

fn streams_max(active: &ActiveConfig) -> usize {
    let shards = player_shards(active.constants.shard_count);
    (active.config.limits.tcp_connections.get() as usize).div_ceil(shards.len())
}

impl Shard for ServerShard {
    fn handle(&mut self, io: &mut Io, event: Event) {
        self.has_stream_events |= !matches!(event, Event::Datagram { .. });
        let listener = match event {
            Event::Datagram { .. } => return self.matrix.handle(io, event),
            Event::Accepted { stream, listener, peer, local } => {
                let arrival = Arrival { stream, listener, peer, local, unread: Vec::new() };
                return match self.proxies.contains(peer.ip()) && self.has_room() {
                    true => self.proxied.add(io.now, arrival),
                    false => self.admit(io, arrival),
                };
            }
            _ if self.proxied.refuse_late_header(io, &event) => return,
            Event::Received { stream, .. }
            | Event::Finished { stream }
            | Event::Drained { stream } => self.streams.get(&stream.index()).copied(),
            Event::Closed { stream, .. } => self
                .streams
                .remove(&stream.index())
                .inspect(|&listener| self.listeners[usize::from(listener)].open_count -= 1),
        };
        if let Some(listener) = listener {
            self.pass_to_front(io, listener.into(), event);
        } else if let Some(arrival) = self.proxied.handle(io, event) {
            self.admit(io, arrival);
        }
    }

    fn turn(&mut self, io: &mut Io) -> Option<Instant> {
        // Most turns bring only datagrams, whose answers should not wait for idle parts.
        if !io.is_halted()
            && !std::mem::take(&mut self.has_stream_events)
            && !io.was_woken
            && self.others_due_at.is_none_or(|time| time > io.now)
        {
            let matrix_at = self.matrix.turn(io);
            if self.matrix.game.has_news() {
                self.others_due_at = Some(io.now);
            }
            return earliest([matrix_at, self.others_due_at]);
        }
        // Run only the tasks queued so far, so that a task's output leaves before its sender's next
        // task.
        for _ in 0..self.tasks.len() {
            self.tasks.try_recv().into_iter().for_each(|task| task(self, io));
        }
        // A halted shard runs only when it is told to step.
        if io.is_halted() { None } else { self.run_parts(io) }
    }

    fn stop(&mut self, io: &mut Io) {
        if std::mem::replace(&mut self.is_stopped, true) {
            return;
        }
        self.others_due_at = Some(io.now);
        self.run_fronts(io);
        self.forward_room_events(io);
        self.matrix.stop(io);
        let context = &mut Context { io, to_home: &mut self.to_home, rooms: &mut self.matrix.game };
        self.fronts.iter_mut().for_each(|front| front.stop(context));
    }
}
