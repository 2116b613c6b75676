//! The messages between a member's shard and its room's shard.

use serde::{Deserialize, Serialize};

use muster_matrix::PeerId;
use muster_model::{ConnectionId, MatchId, UserId};
use muster_wire::matrix::{Channel, SocketId};

const PEER_BYTES: usize = 8;
/// What a `ConnectionId` of a Matrix connection has for its front.
pub const MATRIX_FRONT: u8 = u8::MAX;

/// A seat and the connection that claims it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Claim {
    pub match_id: MatchId,
    pub seat: u8,
    pub peer: ConnectionId,
}

/// Mail to a room's shard.
#[derive(Clone, Copy, Debug)]
pub enum Up {
    /// The message is attached.
    Message { from: Claim, channel: Channel },
    /// The connection has ended. `dropped` is false if the peer closed it.
    Left { from: Claim, dropped: bool },
}

/// Mail to a shard that holds members' connections.
#[derive(Clone, Copy, Debug)]
pub enum Down {
    /// The claim has been granted, so the connection's login succeeds.
    Welcome { claim: Claim, player: UserId, room_shard: usize, seat_count: usize, is_return: bool },
    /// The connection's key was refused, or it has lost its seat.
    Close { peer: ConnectionId },
    /// While `is_held`, the member's messages are left unacked, since its room cannot pass them on.
    Hold { peer: ConnectionId, is_held: bool },
    /// The attachment holds this many receivers, all of one front, and then the message.
    Deliver { front: u8, receivers: usize, channel: Channel },
}

pub fn connection_id(shard: usize, peer: PeerId) -> ConnectionId {
    ConnectionId {
        shard: shard as u16,
        front: MATRIX_FRONT,
        index: peer.index,
        serial: peer.socket.0,
    }
}

pub fn peer_id(connection: ConnectionId) -> PeerId {
    PeerId { index: connection.index, socket: SocketId(connection.serial) }
}

pub fn write_receiver(peer: ConnectionId, out: &mut Vec<u8>) {
    out.extend_from_slice(&peer.index.to_ne_bytes());
    out.extend_from_slice(&peer.serial.to_ne_bytes());
}

/// Splits the attachment of a `Deliver`.
pub fn read_delivery(
    (shard, front): (u16, u8),
    receivers: usize,
    bytes: &[u8],
) -> (impl Iterator<Item = ConnectionId>, &[u8]) {
    let (list, message) = bytes.split_at(receivers * PEER_BYTES);
    let read = move |&[a, b, c, d, e, f, g, h]: &[u8; PEER_BYTES]| {
        let (index, serial) = (u32::from_ne_bytes([a, b, c, d]), u32::from_ne_bytes([e, f, g, h]));
        ConnectionId { shard, front, index, serial }
    };
    (list.as_chunks().0.iter().map(read), message)
}
