//! The trait that an embedder implements.

use std::time::Instant;

use super::peers::{PeerId, Peers};
use muster_wire::matrix::{Channel, Departure, Login};

/// The logic behind a Matrix server. Each core has its own instance, which sees that core's peers.
///
/// The methods run on the network thread and must not block. A panic ends the process.
pub trait Game {
    /// A client asks to be let in. Answer with [`Peers::welcome`] or [`Peers::close`], now or in a
    /// later call. The server answers connection tests itself.
    fn login(&mut self, peers: &mut Peers, peer: PeerId, login: &Login);

    /// A whole message from a peer that has been welcomed.
    fn message(&mut self, peers: &mut Peers, peer: PeerId, channel: Channel, message: &[u8]);

    /// A peer is gone. This comes exactly once for each call of `login`.
    fn left(&mut self, _peers: &mut Peers, _peer: PeerId, _departure: Departure) {}

    /// Runs after each batch of datagrams. Returns when it must run again if none arrives.
    fn tick(&mut self, _peers: &mut Peers) -> Option<Instant> {
        None
    }

    /// While this is false, the peer's new packets are neither delivered nor acked. It will send
    /// the reliable ones again. It is also asked about peers that have yet to log in.
    fn accepts(&self, _peers: &Peers, _peer: PeerId) -> bool {
        true
    }
}
