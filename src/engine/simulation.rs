//! The driver for tests: several shards on one thread, with virtual time and no sockets.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::{Duration, Instant, SystemTime};

use rustc_hash::FxHashMap;

use super::counters::Counters;
use super::datagram::Path;
use super::shard::{Activity, Event, Io, Shard, earliest};
use super::streams::{CloseCause, Output, StreamId};
use super::waker::Waker;

struct Core<S> {
    shard: S,
    io: Io,
    waker: Waker,
    deadline: Option<Instant>,
    is_stalled: bool,
}

#[derive(Default)]
struct Remote {
    received: Vec<u8>,
    /// What the client has written while the shard was not reading.
    unread: VecDeque<Vec<u8>>,
    is_closed: bool,
}

/// Carries messages between the shards of several nodes. It takes the time, and returns the time of
/// its next run, which is the same time if it did any work.
pub type Backplane = Box<dyn FnMut(Instant) -> Instant>;

/// Runs shards in virtual time. Each call runs them until they have nothing left to do at that time.
pub struct Simulation<S> {
    cores: Vec<Core<S>>,
    now: Instant,
    datagrams: Vec<(Path, Vec<u8>)>,
    remotes: FxHashMap<(usize, StreamId), Remote>,
    backplane: Option<(Backplane, Instant)>,
}

impl<S: Shard> Simulation<S> {
    pub fn new(now: Instant, shards: impl IntoIterator<Item = (S, Waker)>) -> Self {
        let backlog_bytes = super::Options::default().stream_backlog_bytes;
        let core = |(shard, waker)| Core {
            shard,
            io: Io::new(now, SystemTime::UNIX_EPOCH, backlog_bytes),
            waker,
            deadline: Some(now),
            is_stalled: false,
        };
        let cores = shards.into_iter().map(core).collect();
        Self { cores, now, datagrams: Vec::new(), remotes: FxHashMap::default(), backplane: None }
    }

    /// Starts shards on standby beside the present ones, as an upgrade does. They get no traffic.
    pub fn successor(&self, shards: impl IntoIterator<Item = (S, Waker)>) -> Self {
        let mut successor = Self::new(self.now, shards);
        successor.set_wall_clock(self.wall_clock());
        successor.cores.iter_mut().for_each(|core| core.io.set_activity(Activity::Standby));
        successor
    }

    /// Moves the clients' connections, and the counters, to a successor, whose shards must then import their streams.
    pub fn pass_clients_to(&mut self, successor: &mut Self) {
        successor.remotes = std::mem::take(&mut self.remotes);
        successor.datagrams = std::mem::take(&mut self.datagrams);
        for (own, next) in self.cores.iter_mut().zip(&mut successor.cores) {
            next.io.counters = std::mem::take(&mut own.io.counters);
        }
    }

    pub fn set_backplane(&mut self, backplane: Backplane) {
        self.backplane = Some((backplane, self.now));
    }

    pub fn now(&self) -> Instant {
        self.now
    }

    pub fn shard_count(&self) -> usize {
        self.cores.len()
    }

    /// The shards, unless one is stalled and so may be behind the others.
    pub fn settled_shards(&self) -> Option<Vec<&S>> {
        self.cores.iter().map(|core| (!core.is_stalled).then_some(&core.shard)).collect()
    }

    pub fn wall_clock(&self) -> SystemTime {
        self.cores[0].io.wall_clock
    }

    pub fn set_wall_clock(&mut self, time: SystemTime) {
        self.cores.iter_mut().for_each(|core| core.io.wall_clock = time);
    }

    /// A stalled shard takes no turns, so its mail piles up.
    pub fn set_stalled(&mut self, shard: usize, is_stalled: bool) {
        self.cores[shard].is_stalled = is_stalled;
        self.settle();
    }

    pub fn counters(&self) -> Counters {
        let mut total = Counters::default();
        self.cores.iter().for_each(|core| total.merge(&core.io.counters));
        total
    }

    pub fn send_datagram(&mut self, shard: usize, path: Path, bytes: &[u8]) {
        self.inject(shard, |io, shard| io.deliver_datagram(shard, path, bytes));
    }

    /// The datagrams that the shards have sent since the last call.
    pub fn take_datagrams(&mut self) -> Vec<(Path, Vec<u8>)> {
        std::mem::take(&mut self.datagrams)
    }

    pub fn connect(
        &mut self,
        shard: usize,
        listener: usize,
        peer: SocketAddr,
        local: SocketAddr,
    ) -> (usize, StreamId) {
        let core = &mut self.cores[shard];
        let stream = core.io.streams.open(None);
        self.remotes.insert((shard, stream), Remote::default());
        let accepted = Event::Accepted { stream, listener, peer, local };
        self.inject(shard, |io, shard| shard.handle(io, accepted));
        (shard, stream)
    }

    /// Sends bytes to the server. Empty `bytes` mean the end of the client's data.
    pub fn write(&mut self, (shard, stream): (usize, StreamId), bytes: &[u8]) {
        let remote = self.remotes.get_mut(&(shard, stream)).expect("it has connected");
        if remote.is_closed {
            return;
        } else if remote.unread.is_empty()
            && !self.cores[shard].io.streams.is_paused(stream.index())
        {
            return self.inject(shard, |io, shard| {
                io.deliver_read(shard, stream.index(), &mut bytes.to_vec())
            });
        }
        remote.unread.push_back(bytes.to_vec());
    }

    pub fn reset(&mut self, (shard, stream): (usize, StreamId)) {
        if !self.is_closed((shard, stream)) {
            self.inject(shard, |io, _| io.streams.kill(stream.index(), CloseCause::Broken));
        }
    }

    /// What the server has written since the last call.
    pub fn read(&mut self, connection: (usize, StreamId)) -> Vec<u8> {
        let remote = self.remotes.get_mut(&connection);
        remote.map(|remote| std::mem::take(&mut remote.received)).unwrap_or_default()
    }

    /// How many of the client's writes are waiting because the shard is not reading.
    pub fn unread_count(&self, connection: (usize, StreamId)) -> usize {
        self.remotes[&connection].unread.len()
    }

    pub fn is_closed(&self, connection: (usize, StreamId)) -> bool {
        self.remotes[&connection].is_closed
    }

    pub fn deadline(&self) -> Option<Instant> {
        let cores =
            self.cores.iter().filter(|core| !core.is_stalled).filter_map(|core| core.deadline);
        cores.chain(self.backplane.as_ref().map(|backplane| backplane.1)).min()
    }

    /// Jumps from deadline to deadline until `duration` has passed.
    pub fn advance(&mut self, duration: Duration) {
        let end = self.now + duration;
        while self.now < end {
            self.settle();
            let next = self.deadline().map_or(end, |deadline| deadline.min(end));
            for core in &mut self.cores {
                core.io.wall_clock += next - self.now;
                core.io.now = next;
            }
            self.now = next;
        }
        self.settle();
    }

    fn inject(&mut self, shard: usize, deliver: impl FnOnce(&mut Io, &mut S)) {
        let core = &mut self.cores[shard];
        deliver(&mut core.io, &mut core.shard);
        core.deadline = Some(self.now);
        self.settle();
    }

    fn settle(&mut self) {
        while self.run_backplane()
            | ((0..self.cores.len()).filter(|&shard| self.turn_if_due(shard)).count() > 0)
        {}
    }

    fn run_backplane(&mut self) -> bool {
        let Some((backplane, deadline)) = &mut self.backplane else { return false };
        *deadline = backplane(self.now);
        *deadline <= self.now
    }

    fn turn_if_due(&mut self, shard: usize) -> bool {
        let core = &mut self.cores[shard];
        let is_due = core.deadline.is_some_and(|deadline| deadline <= self.now);
        let io = &mut core.io;
        io.was_woken = !core.is_stalled && core.waker.resume();
        if core.is_stalled || !(io.was_woken || is_due) {
            return false;
        }
        io.deliver_notices(&mut core.shard);
        let turn_at = io.run_turn(&mut core.shard);
        self.datagrams.extend(io.outbox.iter().map(|(path, bytes)| (path, bytes.to_vec())));
        io.outbox.clear();

        let mut reads = Vec::new();
        while let Some(index) = io.streams.next_changed() {
            let remote = self.remotes.entry((shard, io.streams.id(index))).or_default();
            if io.streams.death(index).is_some() {
                remote.is_closed = true;
                io.streams.release(index);
                continue;
            }
            if io.is_halted() {
                continue;
            } else if !io.streams.is_paused(index) {
                reads.extend(remote.unread.drain(..).map(|bytes| (io.streams.id(index), bytes)));
            }
            let mut output = Output::default();
            io.streams.refill(index, &mut output);
            let count = output.unsent().len();
            remote.received.extend_from_slice(output.unsent());
            io.streams.note_sent(index, &mut output, count);
            if io.streams.take_shutdown(index) {
                io.streams.note_peer_finished(index);
            }
        }
        io.is_driver_busy = false;
        let has_news = io.streams.has_notices() || !reads.is_empty();
        for (stream, mut bytes) in reads {
            if io.streams.is_open(stream) {
                io.deliver_read(&mut core.shard, stream.index(), &mut bytes);
            }
        }
        core.deadline = earliest([turn_at, has_news.then_some(self.now)]);
        true
    }
}
