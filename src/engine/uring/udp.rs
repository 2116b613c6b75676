use std::io;
use std::net::UdpSocket;
use std::os::fd::AsRawFd;

use io_uring::opcode;
use io_uring::types::{Fd, RecvMsgOut};

use super::buffers::BufferRing;
use super::ring::{Completion, Operation, Ring};
use crate::engine::envelope::{self, CONTROL_BYTES, NAME_BYTES};
use crate::engine::mmsg::{DATAGRAM_BYTES_MAX, SendBatch};
use crate::engine::shard::{Event, Io, Shard};

/// UDP has its own buffers, so that no TCP peer can take them all.
const GROUP: u16 = 0;
/// The kernel's `io_uring_recvmsg_out`, which leads each buffer.
const PREFIX_BYTES: usize = 16;
const BUFFER_BYTES: usize = PREFIX_BYTES + NAME_BYTES + CONTROL_BYTES + DATAGRAM_BYTES_MAX;

/// A shard's UDP socket on the ring: one multishot receive, and one batch of sends at a time.
pub struct Udp {
    socket: Fd,
    buffers: BufferRing,
    /// Tells the kernel how much of each buffer the address and the control message take.
    layout: Box<libc::msghdr>,
    is_receiving: bool,
    batch: SendBatch,
    sends_in_flight: usize,
}

impl Udp {
    /// The driver keeps `socket` open, and this alive, until the ring is quiet.
    pub fn new(ring: &Ring, socket: &UdpSocket, buffer_count: u16) -> io::Result<Self> {
        let mut layout = Box::new(envelope::empty_header());
        layout.msg_namelen = NAME_BYTES as _;
        layout.msg_controllen = CONTROL_BYTES as _;
        Ok(Self {
            socket: Fd(socket.as_raw_fd()),
            buffers: BufferRing::register(&ring.uring, GROUP, buffer_count, BUFFER_BYTES)?,
            layout,
            is_receiving: false,
            batch: SendBatch::default(),
            sends_in_flight: 0,
        })
    }

    pub fn flush(&mut self, ring: &mut Ring, io: &mut Io) {
        self.buffers.publish();
        if self.sends_in_flight == 0 && !io.outbox.is_empty() {
            for header in self.batch.load(&mut io.outbox) {
                // A full socket buffer drops the datagram, as a full link would.
                let send = opcode::SendMsg::new(self.socket, &header.msg_hdr)
                    .flags(libc::MSG_DONTWAIT as u32)
                    .build();
                // SAFETY: the batch is not loaded again until all its sends have completed.
                unsafe { ring.push(send, Operation::UdpSend, 0) };
                ring.expect_immediate_completion();
                self.sends_in_flight += 1;
            }
        }
        if !std::mem::replace(&mut self.is_receiving, true) {
            let receive = opcode::RecvMsgMulti::new(self.socket, &*self.layout, GROUP).build();
            // SAFETY: the layout is boxed, and it and the buffers live as long as `self`.
            unsafe { ring.push(receive, Operation::UdpReceive, 0) };
        }
    }

    pub fn complete_send(&mut self, io: &mut Io, completion: Completion) {
        self.sends_in_flight -= 1;
        if completion.result.is_err() {
            io.counters.count("udp_send_failed");
        }
    }

    pub fn complete_receive(
        &mut self,
        io: &mut Io,
        shard: &mut impl Shard,
        completion: Completion,
    ) {
        // Whatever ended it, `flush` starts it again. Datagrams wait in the socket meanwhile.
        self.is_receiving = !completion.is_last;
        match completion.result {
            Ok(_) => {}
            Err(libc::ENOBUFS) => io.counters.count("receive_buffers_exhausted"),
            Err(_) => io.counters.count("udp_receive_failed"),
        }
        let Some(id) = completion.buffer else { return };
        let deliver = |buffer: &mut [u8]| {
            let message = RecvMsgOut::parse(buffer, &self.layout).ok();
            if let Some(message) = message.filter(|message| !message.is_payload_truncated())
                && let Some(path) =
                    envelope::parse_path(message.name_data(), message.control_data())
            {
                shard.handle(io, Event::Datagram { path, bytes: message.payload_data() });
            } else {
                io.counters.count("udp_oversized");
            }
        };
        // SAFETY: both come from this completion.
        unsafe { self.buffers.consume(id, completion.result.unwrap_or(0), deliver) };
    }
}
