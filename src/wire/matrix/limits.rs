//! The limits on a connection's memory.

/// What one connection may hold.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The largest message from the peer. A larger one closes the connection.
    pub message_bytes: usize,
    /// The limit on out-of-order packets, for each channel. Further ones are left unacked.
    pub held_bytes: usize,
    /// The limit on reliable messages that the peer has not acked. Passing it closes the connection.
    pub backlog_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { message_bytes: 64 * 1024, held_bytes: 128 * 1024, backlog_bytes: 1024 * 1024 }
    }
}
