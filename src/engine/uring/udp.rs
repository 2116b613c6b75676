//! Receives UDP datagrams through io_uring.

use std::io;
use std::net::UdpSocket;
use std::os::fd::AsRawFd;

use io_uring::opcode;
use io_uring::types::{Fd, RecvMsgOut};

use super::buffers::BufferRing;
use super::ring::{Completion, Operation, OperationState, Ring};
use crate::batched_udp::BatchedUdp;
use crate::mmsg::RECEIVED_BYTES_MAX;
use crate::msghdr::{self, CONTROL_BYTES, NAME_BYTES};
use crate::shard::{Io, Shard};

/// UDP has its own buffers, so that no TCP peer can take them all.
const GROUP: u16 = 0;
/// The kernel's `io_uring_recvmsg_out`, which leads each buffer.
const PREFIX_BYTES: usize = 16;
const BUFFER_BYTES: usize = PREFIX_BYTES + NAME_BYTES + CONTROL_BYTES + RECEIVED_BYTES_MAX;

/// A shard's UDP socket. It has one multishot receive on the ring, except while `datagrams_due_at`
/// is set. It sends with `sendmmsg`, since the ring is no faster at that.
pub struct Udp {
    buffers: BufferRing,
    /// Tells the kernel how much of each buffer the address and the control message take.
    layout: Box<libc::msghdr>,
    receive: OperationState,
    batched: BatchedUdp,
}

impl Udp {
    /// The driver must keep the socket open, and this value alive, until no operation is in flight.
    pub fn new(ring: &Ring, buffer_count: u16) -> io::Result<Self> {
        let mut layout = Box::new(msghdr::empty_header());
        layout.msg_namelen = NAME_BYTES as _;
        layout.msg_controllen = CONTROL_BYTES as _;
        Ok(Self {
            buffers: BufferRing::register(&ring.uring, GROUP, buffer_count, BUFFER_BYTES)?,
            layout,
            receive: OperationState::Idle,
            batched: BatchedUdp::default(),
        })
    }

    /// Returns whether more waits to be read.
    pub fn flush(&mut self, socket: &UdpSocket, ring: &mut Ring, io: &mut Io) -> bool {
        self.buffers.publish();
        self.batched.send(socket, io);
        let is_wanted = io.datagrams_due_at.is_none() && !io.is_halted();
        match (self.receive, is_wanted) {
            (OperationState::Idle, true) => {
                (self.receive, self.batched.is_readable) = (OperationState::Active, false);
                let receive =
                    opcode::RecvMsgMulti::new(Fd(socket.as_raw_fd()), &*self.layout, GROUP).build();
                // SAFETY: the layout is boxed, and it and the buffers live as long as `self`.
                unsafe { ring.push(receive, Operation::UdpReceive, 0) };
            }
            (OperationState::Active, false) => {
                self.receive = OperationState::Cancelling;
                ring.cancel(Operation::UdpReceive, 0, Operation::Cancel);
            }
            _ => {}
        }
        self.batched.is_readable && !io.is_halted()
    }

    pub fn is_quiet(&self) -> bool {
        self.receive == OperationState::Idle
    }

    /// Reads with `recvmmsg`, but only once the ring's receive has ended, so that datagrams keep
    /// their order.
    pub fn receive_due(&mut self, socket: &UdpSocket, io: &mut Io, shard: &mut impl Shard) {
        if self.is_quiet() && !io.is_halted() {
            self.batched.receive(socket, io, shard);
        }
    }

    pub fn complete_receive(
        &mut self,
        io: &mut Io,
        shard: &mut impl Shard,
        completion: Completion,
    ) {
        // `flush` restarts the receive, whatever ended it. Datagrams wait in the socket meanwhile.
        if completion.is_last {
            self.receive = OperationState::Idle;
            // An empty datagram also ends the receive. `recvmmsg` reads on, so that a flood of them
            // does not take a turn each.
            self.batched.is_readable |= completion.result.is_ok();
        }
        match completion.result {
            Ok(_) | Err(libc::ECANCELED) => {}
            Err(libc::ENOBUFS) => io.counters.count("receive_buffers_exhausted"),
            Err(_) => io.counters.count("udp_receive_failed"),
        }
        let Some(id) = completion.buffer else { return };
        let deliver = |buffer: &mut [u8]| {
            let message = RecvMsgOut::parse(buffer, &self.layout).ok();
            if let Some(message) = message.filter(|message| !message.is_payload_truncated())
                && let Some(path) = msghdr::parse_path(message.name_data(), message.control_data())
            {
                io.deliver_datagram(shard, path, message.payload_data());
            } else {
                io.counters.count("udp_oversized");
            }
        };
        // SAFETY: both come from this completion.
        unsafe { self.buffers.consume(id, completion.result.unwrap_or(0), deliver) };
    }
}
