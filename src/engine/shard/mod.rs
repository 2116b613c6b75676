//! The contract between a shard and its driver.

#[cfg(feature = "tls")]
mod decryption;

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::{Duration, Instant, SystemTime};

use super::counters::{Counters, Traffic};
use super::datagram::{Outbox, Path};
use super::streams::{CloseCause, StreamId, Streams};

/// Limits the `Finished` events in one turn. Closing a socket takes tens of microseconds, and
/// thousands of clients can leave at once.
const FINISHES_PER_TURN: usize = 16;

/// Everything that runs on one core. It never blocks and makes no system call of its own.
pub trait Shard {
    fn handle(&mut self, io: &mut Io, event: Event);

    /// Runs after each batch of events, to read mail, fire timers and write output. Returns the
    /// time at which it must run again, if no event or mail comes first.
    fn turn(&mut self, io: &mut Io) -> Option<Instant>;

    /// The server is stopping. Turns continue briefly, so that the last messages can be sent.
    fn stop(&mut self, _io: &mut Io) {}
}

/// What a driver tells its shard. Borrowed bytes are in a receive buffer that is reused after the
/// call.
#[derive(Debug)]
pub enum Event<'a> {
    /// A datagram from the shard's UDP socket.
    Datagram { path: Path, bytes: &'a [u8] },
    /// `listener` indexes the shard's listeners.
    Accepted { stream: StreamId, listener: usize, peer: SocketAddr, local: SocketAddr },
    /// The shard may change the bytes, to decode them in place.
    Received { stream: StreamId, bytes: &'a mut [u8] },
    /// After `watch_drain`, the kernel has taken all of the stream's output.
    Drained { stream: StreamId },
    /// The peer has sent its last byte. The stream can still be written. With TLS it may come twice.
    Finished { stream: StreamId },
    /// The stream is gone. This comes exactly once for each `Accepted`, whoever closed it.
    Closed { stream: StreamId, cause: CloseCause },
}

impl Event<'_> {
    /// `None` for a datagram.
    pub fn stream(&self) -> Option<StreamId> {
        match *self {
            Self::Datagram { .. } => None,
            Self::Accepted { stream, .. }
            | Self::Received { stream, .. }
            | Self::Drained { stream }
            | Self::Finished { stream }
            | Self::Closed { stream, .. } => Some(stream),
        }
    }
}

/// How much I/O the driver does. The later kinds let another process take the sockets over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    #[default]
    Full,
    /// New connections wait in the kernel.
    NotAccepting,
    /// No socket is read, and no stream is written.
    Standby,
    /// The same, and the clock stands still, so that no timer makes new work.
    Frozen,
}

/// The time, and a shard's queues of output.
#[derive(Debug)]
pub struct Io {
    pub now: Instant,
    pub wall_clock: SystemTime,
    /// Whether another thread has woken the shard for this turn, as it does when it sends mail.
    pub was_woken: bool,
    pub outbox: Outbox,
    /// While this is set, datagrams wait in the kernel until that time and do not wake the shard.
    /// The shard must ask for a turn then.
    pub datagrams_due_at: Option<Instant>,
    pub streams: Streams,
    pub counters: Counters,
    pub traffic: Traffic,
    #[cfg(feature = "tls")]
    decryption: decryption::Decryption,
    /// Streams whose `Finished` has yet to be delivered.
    finished: VecDeque<StreamId>,
    activity: Activity,
    /// Whether the kernel is still using a socket for the driver, as of its last flush.
    pub(super) is_driver_busy: bool,
}

impl Io {
    pub fn new(now: Instant, wall_clock: SystemTime, stream_backlog_bytes: usize) -> Self {
        Self {
            now,
            wall_clock,
            was_woken: false,
            outbox: Outbox::default(),
            datagrams_due_at: None,
            streams: Streams::new(stream_backlog_bytes, now),
            counters: Counters::default(),
            traffic: Traffic::default(),
            #[cfg(feature = "tls")]
            decryption: Default::default(),
            finished: VecDeque::new(),
            activity: Activity::Full,
            is_driver_busy: false,
        }
    }

    pub fn activity(&self) -> Activity {
        self.activity
    }

    pub fn set_activity(&mut self, activity: Activity) {
        let was_halted = self.is_halted();
        self.activity = activity;
        if was_halted != self.is_halted() {
            self.streams.revisit_all();
            self.is_driver_busy = true;
        }
    }

    pub fn is_halted(&self) -> bool {
        self.activity >= Activity::Standby
    }

    /// Whether the driver has let go of the sockets, and the shard has had every event.
    pub fn is_at_rest(&self) -> bool {
        #[cfg(feature = "tls")]
        if !self.decryption.handshakes.is_empty() {
            return false;
        }
        let has_events = self.streams.has_notices() || !self.finished.is_empty();
        self.is_halted() && !self.is_driver_busy && !self.streams.has_changes() && !has_events
    }

    pub fn unix_micros(&self) -> u64 {
        self.wall_clock
            .duration_since(SystemTime::UNIX_EPOCH)
            .map_or(0, |age| age.as_micros() as u64)
    }

    /// Lets `write` append a datagram in place, unless the outbox is full. Returns whether one was
    /// added.
    pub fn send_datagram(&mut self, path: Path, write: impl FnOnce(&mut Vec<u8>)) -> bool {
        let before = self.outbox.bytes().len();
        let is_sent = self.outbox.push_with(path, write);
        self.traffic.datagrams_out += u64::from(is_sent);
        self.traffic.bytes_out += (self.outbox.bytes().len() - before) as u64;
        is_sent
    }

    /// The traffic since the start, including that of streams.
    pub fn total_traffic(&self) -> Traffic {
        Traffic { bytes_out: self.traffic.bytes_out + self.streams.sent_bytes, ..self.traffic }
    }

    /// The CPU time that the calling thread has used. This makes a system call.
    pub fn cpu_time(&self) -> Duration {
        rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime)
            .try_into()
            .unwrap_or_default()
    }

    pub(super) fn read_clocks(&mut self) {
        if self.activity != Activity::Frozen {
            (self.now, self.wall_clock) = (Instant::now(), SystemTime::now());
        }
    }

    pub(super) fn deliver_datagram(&mut self, shard: &mut impl Shard, path: Path, bytes: &[u8]) {
        self.traffic.datagrams_in += 1;
        self.traffic.bytes_in += bytes.len() as u64;
        shard.handle(self, Event::Datagram { path, bytes });
    }

    /// Gives the shard the result of a read. Empty `bytes` mean the end of the peer's data.
    pub(super) fn deliver_read(&mut self, shard: &mut impl Shard, index: usize, bytes: &mut [u8]) {
        self.traffic.bytes_in += bytes.len() as u64;
        self.deliver_input(shard, index, bytes);
    }

    /// Delivers bytes that the shard has held back, and decrypts them if it has started TLS since.
    pub fn redeliver(&mut self, shard: &mut impl Shard, stream: StreamId, bytes: &mut [u8]) {
        if !bytes.is_empty() && self.streams.is_open(stream) {
            self.deliver_input(shard, stream.index(), bytes);
        }
    }

    fn deliver_input(&mut self, shard: &mut impl Shard, index: usize, bytes: &mut [u8]) {
        #[cfg(feature = "tls")]
        if let Some(stream) =
            self.streams.open_id(index).filter(|&id| self.streams.is_encrypted(id))
        {
            return self.deliver_encrypted(shard, stream, bytes);
        }
        self.deliver_plain(shard, index, bytes);
    }

    pub(super) fn deliver_plain(&mut self, shard: &mut impl Shard, index: usize, bytes: &mut [u8]) {
        if bytes.is_empty() {
            self.streams.note_peer_finished(index);
        }
        match self.streams.open_id(index) {
            Some(stream) if bytes.is_empty() => self.finished.push_back(stream),
            Some(stream) => shard.handle(self, Event::Received { stream, bytes }),
            None => {}
        }
    }

    /// Runs one turn, and returns the time at which the next is due.
    pub(super) fn run_turn(&mut self, shard: &mut impl Shard) -> Option<Instant> {
        if self.is_halted() {
            let (paced_at, turn_at) = (self.deliver_paced(shard), shard.turn(self));
            return earliest([paced_at, turn_at, (!self.is_halted()).then_some(self.now)]);
        }
        earliest([
            self.deliver_paced(shard),
            shard.turn(self),
            self.streams.release_batch(self.now),
            self.streams.expire(self.now),
        ])
    }

    /// Does one turn's share of the TLS handshakes and `Finished` events. Returns the current time
    /// if more are left.
    fn deliver_paced(&mut self, shard: &mut impl Shard) -> Option<Instant> {
        let handshakes_at = cfg_select! {
            feature = "tls" => self.advance_handshakes(shard),
            _ => None,
        };
        for _ in 0..FINISHES_PER_TURN {
            let Some(stream) = self.finished.pop_front() else { return handshakes_at };
            if self.streams.is_open(stream) {
                shard.handle(self, Event::Finished { stream });
            }
        }
        Some(self.now)
    }

    /// Gives the shard its `Drained` and `Closed` events.
    pub(super) fn deliver_notices(&mut self, shard: &mut impl Shard) {
        while let Some(stream) = self.streams.next_drained() {
            shard.handle(self, Event::Drained { stream });
        }
        while let Some((stream, cause)) = self.streams.next_closed() {
            shard.handle(self, Event::Closed { stream, cause });
        }
    }
}

/// The first of several optional deadlines.
pub fn earliest<const N: usize>(deadlines: [Option<Instant>; N]) -> Option<Instant> {
    deadlines.into_iter().flatten().min()
}
