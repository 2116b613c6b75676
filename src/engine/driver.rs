//! What the io_uring and epoll drivers share: the loop around a shard, and stream set-up.

use std::io;
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use socket2::SockRef;

use super::offload::SendOffload;
use super::shard::{Activity, Event, Io, Shard, earliest};
use super::streams::CloseCause;
use super::waker::Waker;

/// After a failed accept (no descriptors, no memory), connections wait this long in the backlog.
pub const ACCEPT_RETRY: Duration = Duration::from_millis(50);
const STOP_GRACE: Duration = Duration::from_secs(1);

pub trait Driver {
    /// Starts the I/O that the shard has queued. Returns the time at which the driver needs another
    /// turn.
    fn flush(&mut self, io: &mut Io) -> Option<Instant>;

    /// Returns false if there is nothing to deliver, which can happen before the deadline too.
    fn wait(&mut self, deadline: Option<Instant>) -> io::Result<bool>;

    fn deliver(&mut self, io: &mut Io, shard: &mut impl Shard);
}

/// One shard's loop, in two halves, so that the caller decides how to wait between them.
pub struct ShardLoop<S> {
    shard: S,
    pub io: Io,
    pub offload: Option<Box<dyn SendOffload>>,
    waker: Waker,
    stop_requested: Arc<AtomicBool>,
    stop_by: Option<Instant>,
    busy_poll: Duration,
    /// When the last event or mail came. Timers do not count, or an idle shard would never sleep.
    pub active_at: Instant,
}

pub enum Next {
    /// Wait for events until this time, or without limit for `None`.
    Wait(Option<Instant>),
    Exit,
}

impl<S: Shard> ShardLoop<S> {
    pub fn new(
        shard: S,
        io: Io,
        waker: Waker,
        stop_requested: Arc<AtomicBool>,
        busy_poll: Duration,
    ) -> Self {
        Self {
            shard,
            active_at: io.now,
            io,
            offload: None,
            waker,
            stop_requested,
            stop_by: None,
            busy_poll,
        }
    }

    pub fn before_wait(&mut self, driver: &mut impl Driver) -> Next {
        let io = &mut self.io;
        if self.stop_by.is_none() && self.stop_requested.load(Ordering::Acquire) {
            // The connections may be another process's by now, and must hear no goodbye.
            if io.is_halted() {
                return Next::Exit;
            }
            self.stop_by = Some(io.now + STOP_GRACE);
            self.shard.stop(io);
        }
        let turn_at = io.run_turn(&mut self.shard);
        let has_output = !io.outbox.is_empty();
        let offload_at = self.offload.as_mut().and_then(|offload| offload.send(io));

        let deadline = earliest([turn_at, offload_at, driver.flush(io), self.stop_by]);
        if let Some(stop_by) = self.stop_by {
            let is_done = !has_output && offload_at.is_none() && io.streams.is_flushed();
            return if is_done || stop_by <= io.now {
                Next::Exit
            } else {
                Next::Wait(Some(io.now))
            };
        }
        let is_due = deadline.is_some_and(|deadline| deadline <= io.now);
        // No later time comes while the clock stands still.
        let deadline = deadline.filter(|_| io.activity() != Activity::Frozen);
        // A spinning shard is not marked asleep, so waking it costs no system call.
        let is_spinning = io.now < self.active_at + self.busy_poll && !io.is_halted();
        if is_due || is_spinning || io.streams.has_notices() || !self.waker.try_sleep() {
            return Next::Wait(Some(io.now));
        }
        Next::Wait(deadline)
    }

    pub fn after_wait(&mut self, driver: &mut impl Driver, has_events: bool) {
        self.io.was_woken = self.waker.resume();
        self.io.read_clocks();
        let datagrams_before = self.io.traffic.datagrams_in;
        // `Closed` events go first, since a new stream may reuse a closed one's index.
        self.io.deliver_notices(&mut self.shard);
        driver.deliver(&mut self.io, &mut self.shard);
        self.io.deliver_notices(&mut self.shard);
        if has_events || self.io.was_woken || self.io.traffic.datagrams_in > datagrams_before {
            self.active_at = self.io.now;
        }
    }
}

/// Registers an accepted socket, and tells the shard. The driver takes it up in its next flush.
pub fn admit(io: &mut Io, shard: &mut impl Shard, listener: usize, socket: TcpStream) {
    // A peer that has already reset the connection has no address.
    let (Ok(peer), Ok(local)) = (socket.peer_addr(), socket.local_addr()) else { return };
    let stream = io.streams.open(Some(socket));
    shard.handle(io, Event::Accepted { stream, listener, peer, local });
}

/// Shuts down the socket's sending side, if the stream is closing and everything has been sent.
pub fn shut_down_if_due(io: &mut Io, index: usize, socket: &TcpStream) {
    if io.streams.take_shutdown(index) && socket.shutdown(Shutdown::Write).is_err() {
        io.streams.kill(index, CloseCause::Broken);
    }
}

pub fn dispose(io: &mut Io, index: usize, socket: &TcpStream) {
    if io.streams.death(index) == Some(CloseCause::Backlog) {
        io.counters.count("slow_readers_cut_off");
        // A reset frees the kernel's copy of the backlog too. Failing that, a plain close will do.
        let _ = SockRef::from(socket).set_linger(Some(Duration::ZERO));
    }
    io.streams.release(index);
}

pub fn note_accept_failure(io: &mut Io, error: &io::Error) {
    io.counters.count("accept_failed");
    // Logs at ever longer intervals, so that a lasting shortage cannot flood the log.
    if io.counters.get("accept_failed").is_power_of_two() {
        tracing::warn!("cannot accept a connection: {error}; clients wait in the listen backlog");
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::probe::Idle;

    const SPIN: Duration = Duration::from_secs(10);

    impl Driver for Idle {
        fn flush(&mut self, _: &mut Io) -> Option<Instant> {
            None
        }

        fn wait(&mut self, _: Option<Instant>) -> io::Result<bool> {
            Ok(false)
        }

        fn deliver(&mut self, _: &mut Io, _: &mut impl Shard) {}
    }

    /// Whether a shard would go to sleep, that long after a wait ended.
    fn sleeps(busy_poll: Duration, has_events: bool, is_woken: bool, after: Duration) -> bool {
        let io = Io::new(Instant::now(), std::time::SystemTime::now(), 0);
        let mut shard = ShardLoop::new(Idle, io, Waker::new().unwrap(), Arc::default(), busy_poll);
        shard.active_at -= busy_poll;
        if is_woken {
            shard.waker.wake();
        }
        shard.after_wait(&mut Idle, has_events);
        shard.io.now += after;
        matches!(shard.before_wait(&mut Idle), Next::Wait(None))
    }

    #[test]
    fn a_packet_or_mail_starts_a_spin_of_the_set_length() {
        for (has_events, is_woken) in [(true, false), (false, true)] {
            assert!(!sleeps(SPIN, has_events, is_woken, SPIN / 2));
            assert!(sleeps(SPIN, has_events, is_woken, SPIN));
            assert!(sleeps(Duration::ZERO, has_events, is_woken, Duration::ZERO));
        }
    }

    #[test]
    fn a_timer_starts_no_spin() {
        assert!(sleeps(SPIN, false, false, Duration::ZERO));
    }
}
