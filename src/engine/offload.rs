//! A way to send datagrams other than the driver's UDP socket.

use std::time::Instant;

use super::shard::Io;

/// Sees a shard's outbox after each turn, before the driver does.
pub trait SendOffload: Send {
    /// Sends what it can without blocking, and leaves the rest in the outbox, in order. If it has
    /// datagrams still to send, it returns the time at which it must be called again.
    fn send(&mut self, io: &mut Io) -> Option<Instant>;
}
