//! Sends and receives on a shard's UDP socket with `sendmmsg` and `recvmmsg`, for both drivers.

use std::net::UdpSocket;

use super::mmsg::{ReceiveBatch, SendBatch};
use super::shard::{Io, Shard};

/// Limits the reading in one turn, so that datagrams do not starve the TCP streams.
const BATCHES_PER_TURN: usize = 8;
/// The higher limit for datagrams that have waited for `datagrams_due_at`, so that they share one
/// flush.
const BATCHES_WHEN_DUE: usize = 256;
/// Reading pauses at this many queued datagrams, so a flood of handshakes leaves room in the outbox
/// for players.
const ANSWERS_PER_TURN: usize = 512;

#[derive(Default)]
pub struct BatchedUdp {
    /// Stays true until a read finds the socket empty.
    pub is_readable: bool,
    received: ReceiveBatch,
    to_send: SendBatch,
}

impl BatchedUdp {
    pub fn send(&mut self, socket: &UdpSocket, io: &mut Io) {
        if !io.outbox.is_empty() {
            io.counters.add("udp_send_failed", self.to_send.send(socket, &mut io.outbox));
        }
    }

    /// Reads if the socket is readable, or its datagrams are due.
    pub fn receive(&mut self, socket: &UdpSocket, io: &mut Io, shard: &mut impl Shard) {
        let is_due = io.datagrams_due_at.is_some_and(|time| time <= io.now);
        self.is_readable |= is_due;
        for _ in 0..if is_due { BATCHES_WHEN_DUE } else { BATCHES_PER_TURN } {
            if !self.is_readable || io.outbox.len() >= ANSWERS_PER_TURN {
                break;
            }
            self.is_readable = self.received.receive(socket).unwrap_or_else(|_| {
                io.counters.count("udp_receive_failed");
                true
            });
            for datagram in self.received.datagrams() {
                match datagram {
                    Some((path, bytes)) => io.deliver_datagram(shard, path, bytes),
                    None => io.counters.count("udp_oversized"),
                }
            }
        }
    }
}
