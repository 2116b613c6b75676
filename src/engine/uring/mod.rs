//! The io_uring driver. Each shard has its own ring for socket data, and runs in a glommio executor.

mod buffers;
mod executor;
mod ring;
mod tcp;
mod udp;

use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use io_uring::opcode;
use io_uring::types::Fd;

pub(super) use self::executor::UringExecutor;
use self::ring::{Completion, Operation, Ring};
use self::tcp::Tcp;
use self::udp::Udp;
use super::alarm::Alarm;
use super::driver::Driver;
use super::shard::{Io, Shard, earliest};
use super::sockets::ShardSockets;
use super::waker::Waker;

/// The locked memory that one shard's rings need at the default sizes.
pub const LOCKED_KIB_PER_SHARD: u64 = 512;

/// Queue and pool sizes, each a power of two. Running out of any costs time but loses nothing.
#[derive(Clone, Copy, Debug)]
pub struct RingSizes {
    pub submissions: u32,
    pub completions: u32,
    pub udp_buffers: u16,
    pub tcp_buffers: u16,
}

impl Default for RingSizes {
    /// The queues count as locked memory, of which an ordinary user has 8 MiB for all shards.
    fn default() -> Self {
        Self { submissions: 512, completions: 4096, udp_buffers: 512, tcp_buffers: 256 }
    }
}

/// Everything that operations in flight may point into.
struct Sources {
    udp: Option<Udp>,
    tcp: Tcp,
    waker: Waker,
    alarm: Alarm,
    sockets: Arc<ShardSockets>,
}

struct Uring {
    ring: Ring,
    sources: ManuallyDrop<Sources>,
    /// The polls of the waker and the alarm that are not on the ring.
    unwatched: Vec<Operation>,
    completions: Vec<Completion>,
}

impl Uring {
    fn new(sockets: Arc<ShardSockets>, waker: &Waker, sizes: RingSizes) -> io::Result<Self> {
        let ring = Ring::new(sizes)?;
        let udp = sockets.udp.as_ref().map(|_| Udp::new(&ring, sizes.udp_buffers));
        let sources = Sources {
            udp: udp.transpose()?,
            tcp: Tcp::new(&ring, &sockets.listeners, sizes.tcp_buffers)?,
            waker: waker.clone(),
            alarm: Alarm::new()?,
            sockets,
        };
        let sources = ManuallyDrop::new(sources);
        let unwatched = vec![Operation::Wake, Operation::Alarm];
        Ok(Self { ring, sources, unwatched, completions: Vec::new() })
    }
}

impl Driver for Uring {
    fn flush(&mut self, io: &mut Io) -> Option<Instant> {
        let Sources { udp, tcp, waker, alarm, sockets } = &mut *self.sources;
        while let Some(operation) = self.unwatched.pop() {
            let source = if operation == Operation::Wake { waker.as_fd() } else { alarm.as_fd() };
            let watch = opcode::PollAdd::new(Fd(source.as_raw_fd()), libc::POLLIN as u32);
            // SAFETY: it names no memory, and `sources` keeps the descriptor open.
            unsafe { self.ring.push(watch.multi(true).build(), operation, 0) };
        }
        let has_more = udp
            .as_mut()
            .zip(sockets.udp.as_ref())
            .is_some_and(|(udp, socket)| udp.flush(socket, &mut self.ring, io));
        let accept_at = tcp.flush(&mut self.ring, io);
        io.is_driver_busy = !(io.is_halted() && tcp.is_quiet() && udp.iter().all(Udp::is_quiet));
        earliest([accept_at, has_more.then_some(io.now)])
    }

    fn wait(&mut self, deadline: Option<Instant>) -> io::Result<bool> {
        let timeout = (!self.sources.alarm.ring_by(deadline)?).then_some(Duration::ZERO);
        self.ring.submit_and_wait(timeout)?;
        self.ring.reap(&mut self.completions);
        Ok(self.completions.iter().any(|completion| completion.operation != Operation::Alarm))
    }

    fn deliver(&mut self, io: &mut Io, shard: &mut impl Shard) {
        let Sources { udp, tcp, sockets, .. } = &mut *self.sources;
        for completion in self.completions.drain(..) {
            match (completion.operation, udp.as_mut()) {
                (operation @ (Operation::Wake | Operation::Alarm), _) => {
                    self.unwatched.extend(completion.is_last.then_some(operation))
                }
                (Operation::UdpReceive, Some(udp)) => udp.complete_receive(io, shard, completion),
                (Operation::Cancel, _) => {}
                // SAFETY: it has just been reaped, and goes nowhere else.
                (Operation::Accept, _) => unsafe { tcp.complete_accept(io, shard, completion) },
                (Operation::StreamReceive | Operation::StreamSend | Operation::StreamCancel, _) => {
                    tcp.complete_stream(io, shard, completion);
                }
                (operation, _) => unreachable!("{operation:?} was never submitted"),
            }
        }
        if let Some((udp, socket)) = udp.as_mut().zip(sockets.udp.as_ref()) {
            udp.receive_due(socket, io, shard);
        }
    }
}

impl Drop for Uring {
    fn drop(&mut self) {
        let is_quiet = self.ring.quiesce(|completion| {
            if completion.operation == Operation::Accept {
                // SAFETY: `quiesce` passes each completion that it reaps once.
                drop(unsafe { tcp::accepted_socket(completion) });
            }
        });
        // If it is not quiet, the kernel may still write to the buffers, so they are leaked.
        if is_quiet {
            // SAFETY: this is the only drop, and nothing is in flight.
            unsafe { ManuallyDrop::drop(&mut self.sources) };
        }
    }
}
