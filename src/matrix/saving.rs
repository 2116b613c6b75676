//! Moves an endpoint's connections to another endpoint, which may be in another process.

use std::net::{IpAddr, SocketAddr};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::endpoint::Endpoint;
use super::peers::{Peer, Stage};
use super::sealing::Sealing;
use muster_engine::Path;
use muster_wire::matrix::{Build, Connection, SavedConnection, SealAnswer, Sequence, TicketHash};

/// A challenge to a new address is left out, since the client's next datagram starts another.
#[derive(Serialize, Deserialize)]
#[doc(hidden)]
pub struct SavedPeer {
    index: usize,
    connection: SavedConnection,
    remote: SocketAddr,
    local: Option<IpAddr>,
    start: u16,
    stage: Stage,
    streaming_version: u16,
    build: Option<Build>,
    /// The ticket's hash, and the random value and the tag of the HUGG.
    seal_terms: Option<[[u8; 16]; 3]>,
}

impl<G> Endpoint<G> {
    /// Once the endpoint that restores these has sent anything, this one must never send again. A
    /// sealed connection would use a nonce twice.
    pub fn save(&self, now: Instant) -> Vec<SavedPeer> {
        let save = |index, peer: &Peer| SavedPeer {
            index,
            connection: peer.connection.save(now),
            remote: peer.path.remote,
            local: peer.path.local,
            start: peer.start.0,
            stage: peer.stage,
            streaming_version: peer.streaming_version,
            build: peer.build,
            seal_terms: peer
                .sealing
                .as_ref()
                .map(|own| &own.terms)
                .map(|terms| [terms.ticket.0, terms.answer.random, terms.answer.tag]),
        };
        self.peers.slots.iter().map(|(index, peer)| save(index, peer)).collect()
    }

    /// Every `PeerId` stays valid. This endpoint must be unused, have the same number among as many
    /// shards, and have a new `key`. A client that is in mid-handshake then starts it again.
    pub fn restore(&mut self, saved: Vec<SavedPeer>, now: Instant) {
        let restore = |saved: SavedPeer| {
            let sealing = saved.seal_terms.map(|[ticket, random, tag]| {
                Sealing::new(TicketHash(ticket), SealAnswer { random, tag })
            });
            let peer = Peer {
                connection: Connection::restore(
                    saved.connection,
                    self.settings.per_connection,
                    now,
                ),
                path: Path { remote: saved.remote, local: saved.local },
                start: Sequence(saved.start),
                stage: saved.stage,
                streaming_version: saved.streaming_version,
                build: saved.build,
                is_listed: false,
                has_waited: false,
                sealing,
                // A limit that has been lowered meanwhile closes nobody.
                _occupancy: self.settings.per_address.occupy(saved.remote.ip()).unwrap_or_default(),
            };
            (saved.index, Box::new(peer))
        };
        self.peers.fill(saved.into_iter().map(restore));
    }
}
