//! How a TCP front seats its own connections in the relay's rooms.

use std::time::Instant;

use muster_model::{ConnectionId, RoomKey};
use muster_wire::matrix::Channel;

/// The relay of the front's own shard.
pub trait RoomAccess {
    /// The connection's first notice shows whether the key was accepted.
    fn present(&mut self, peer: ConnectionId, key: RoomKey, is_sealed: bool);

    /// Passes a member's message to its room, and charges the member's rate limit.
    fn send(&mut self, peer: ConnectionId, channel: Channel, message: &[u8], now: Instant);

    /// While this is false, the front must take no message from the connection.
    fn accepts(&self, peer: ConnectionId, now: Instant) -> bool;

    /// Must be called once for each call of `present`. `dropped` is false for a deliberate exit.
    fn leave(&mut self, peer: ConnectionId, dropped: bool);

    /// The front must take all the notices in each of its turns.
    fn next_notice(&mut self) -> Option<RoomNotice>;
}

#[derive(Debug)]
pub enum RoomNotice {
    Deliver {
        to: Vec<ConnectionId>,
        channel: Channel,
        message: Vec<u8>,
    },
    /// The connection's key was refused, it has lost its seat, or its room has closed.
    Close(ConnectionId),
}
