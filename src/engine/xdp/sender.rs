//! Moves a shard's datagrams from its outbox to its AF_XDP socket, and counts where each went.

use std::time::{Duration, Instant};

use rustix::io::Errno;

use super::fallback::Fallback;
use super::frame::{Headers, Mac};
use super::route_cache::RouteCache;
use super::socket::XdpSocket;
use crate::offload::SendOffload;
use crate::shard::Io;

/// The kernel does not come back by itself for frames that it left in the ring.
const RETRY: Duration = Duration::from_millis(1);
/// A device that takes no frame for this long counts as stalled, and is then tried this often.
const STALL: Duration = Duration::from_millis(100);

pub struct Sender {
    queue: Queue,
    routes: RouteCache,
}

impl Sender {
    pub fn new(socket: XdpSocket, routes: RouteCache) -> Self {
        Self { queue: Queue { socket, backlog: 0, blocked_since: None, dropped: 0 }, routes }
    }
}

impl SendOffload for Sender {
    fn send(&mut self, io: &mut Io) -> Option<Instant> {
        let (Self { queue, routes }, Io { now, outbox, counters, .. }) = (self, io);
        let now = *now;
        if queue.blocked_since.is_some() {
            queue.flush(now);
        }
        if !outbox.is_empty() {
            let total = outbox.len();
            queue.socket.reclaim();
            routes.begin_batch(now);
            outbox.retain(|path, payload| {
                let send =
                    |headers: &Headers, next_hop| queue.push(now, headers, next_hop, payload);
                let outcome = routes.send_with(now, path, payload, send);
                outcome.inspect_err(|reason| counters.count(reason.counter())).is_err()
            });
            routes.end_batch();
            queue.flush(now);
            counters.add("xdp_sent", (total - outbox.len()) as u64);
        }
        if queue.dropped > 0 {
            counters.add("xdp_dropped", std::mem::take(&mut queue.dropped));
        }
        queue.blocked_since.map(|_| now + if queue.is_stalled(now) { STALL } else { RETRY })
    }
}

/// A socket, and whether the kernel keeps up with it.
struct Queue {
    socket: XdpSocket,
    /// The frames that were in the ring at the last look, and those pushed since.
    backlog: u32,
    /// If frames were left in the ring, the time since which the kernel has taken none.
    blocked_since: Option<Instant>,
    dropped: u64,
}

impl Queue {
    fn is_stalled(&self, now: Instant) -> bool {
        self.blocked_since.is_some_and(|time| now - time >= STALL)
    }

    fn push(
        &mut self,
        now: Instant,
        headers: &Headers,
        next_hop: Mac,
        payload: &[u8],
    ) -> Result<(), Fallback> {
        if self.is_stalled(now) {
            return Err(Fallback::Stalled);
        }
        while !self.socket.push(|frame| headers.write(next_hop, payload, frame)) {
            if self.blocked_since.is_some() || self.backlog == 0 {
                return Err(Fallback::RingFull);
            }
            self.flush(now);
            self.socket.reclaim();
        }
        self.backlog += 1;
        Ok(())
    }

    /// Wakes the kernel until the ring is empty, or until the kernel takes no more.
    fn flush(&mut self, now: Instant) {
        while self.backlog > 0 {
            // A zero-copy driver takes frames in its own time, and may have done so already.
            if self.socket.backlog() > 0 {
                // Any other error leaves the frames in the ring, which the backlog shows.
                self.dropped += u64::from(self.socket.wake() == Err(Errno::BUSY));
            }
            let before = std::mem::replace(&mut self.backlog, self.socket.backlog());
            if self.backlog == before {
                self.blocked_since.get_or_insert(now);
                return;
            }
            self.blocked_since = None;
        }
    }
}

/// Stands for the sender of a shard that has no queue.
pub struct NoQueue;

impl SendOffload for NoQueue {
    fn send(&mut self, io: &mut Io) -> Option<Instant> {
        io.counters.add(Fallback::NoQueue.counter(), io.outbox.len() as u64);
        None
    }
}
