//! The connections as a `Game` sees them.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use slab::Slab;

use crate::engine::{Budget, Occupancy, Path};
use crate::wire::matrix::{Build, Channel, Connection, Departure, SendError, Sequence, SocketId};

/// Names a connection. One that has ended, or belongs to another core, is treated as closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PeerId {
    pub(crate) index: u32,
    pub(crate) socket: SocketId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    Anonymous,
    /// A connection test: welcomed, but unknown to the game.
    Testing,
    Deciding(Build),
    Playing,
}

#[derive(Debug)]
pub(super) struct Peer {
    pub connection: Connection,
    pub path: Path,
    /// Kept to repeat the HUGG.
    pub start: Sequence,
    pub stage: Stage,
    pub is_listed: bool,
    /// Its acks have already let one flush pass.
    pub has_waited: bool,
    pub _occupancy: Occupancy,
}

/// One core's connections.
#[derive(Debug)]
pub struct Peers {
    pub(super) now: Instant,
    /// Boxed, so that the table can grow without copying or doubling the connections.
    pub(super) slots: Slab<Box<Peer>>,
    by_socket: FxHashMap<SocketId, u32>,
    /// Those that may have something to send.
    pub(super) listed: VecDeque<u32>,
    pub(super) budget: Budget,
}

impl Peers {
    /// The time at which the current batch of datagrams arrived.
    pub fn now(&self) -> Instant {
        self.now
    }

    /// Accepts a Login by sending the Welcome of the client's build. Returns false if the peer is
    /// gone, or was not waiting for one.
    pub fn welcome(&mut self, peer: PeerId, player_id: u64) -> bool {
        let Some(peer) = self.touch_live(peer) else { return false };
        let Stage::Deciding(build) = peer.stage else { return false };
        peer.stage = Stage::Playing;
        peer.send_welcome(build, player_id).is_ok()
    }

    /// Queues a message. A turn's messages to one peer share datagrams, and long ones are split.
    pub fn send(
        &mut self,
        peer: PeerId,
        channel: Channel,
        message: &[u8],
    ) -> Result<(), SendError> {
        self.budget.note(message.len());
        self.touch_live(peer).ok_or(SendError::Closed)?.connection.send(channel, message)
    }

    /// Closes the connection once the reliable messages sent so far are acked, or after 5 s.
    pub fn close(&mut self, peer: PeerId) {
        let now = self.now;
        if let Some(peer) = self.touch_live(peer) {
            peer.connection.close(now);
        }
    }

    /// The address from which the peer completed its handshake.
    pub fn address(&self, peer: PeerId) -> Option<SocketAddr> {
        self.get(peer).map(|peer| peer.path.remote)
    }

    /// The smoothed round trip, once the peer has acked a message.
    pub fn round_trip(&self, peer: PeerId) -> Option<Duration> {
        self.get(peer)?.connection.round_trip()
    }

    pub(super) fn new(now: Instant) -> Self {
        Self {
            now,
            slots: Slab::new(),
            by_socket: FxHashMap::default(),
            listed: VecDeque::new(),
            budget: Budget::default(),
        }
    }

    pub(super) fn find(&self, socket: SocketId) -> Option<PeerId> {
        self.by_socket.get(&socket).map(|&index| PeerId { index, socket })
    }

    pub(super) fn insert(&mut self, peer: Peer) {
        let socket = peer.connection.id();
        let index = self.slots.insert(Box::new(peer)) as u32;
        self.by_socket.insert(socket, index);
        self.touch(index);
    }

    pub(super) fn remove(&mut self, index: u32) -> (PeerId, Stage) {
        let peer = self.slots.remove(index as usize);
        let socket = peer.connection.id();
        self.by_socket.remove(&socket);
        (PeerId { index, socket }, peer.stage)
    }

    /// Returns how many it has closed.
    pub(super) fn keep_within(&mut self, bytes_max: usize) -> usize {
        self.budget.bytes_max = bytes_max;
        let holdings =
            self.slots.iter().map(|(index, peer)| (index as u32, peer.connection.held_bytes()));
        let greediest = self.budget.audit(holdings);
        greediest.iter().for_each(|&index| self.touch(index).connection.abort(Departure::TooSlow));
        greediest.len()
    }

    /// Lists the peer for this turn's sending.
    pub(super) fn touch(&mut self, index: u32) -> &mut Peer {
        let peer = &mut self.slots[index as usize];
        if !std::mem::replace(&mut peer.is_listed, true) {
            self.listed.push_back(index);
        }
        peer
    }

    fn touch_live(&mut self, id: PeerId) -> Option<&mut Peer> {
        self.get(id)?;
        Some(self.touch(id.index))
    }

    fn get(&self, id: PeerId) -> Option<&Peer> {
        let peer = self.slots.get(id.index as usize)?;
        (peer.connection.id() == id.socket).then_some(peer)
    }
}

impl Peer {
    pub fn send_welcome(&mut self, build: Build, player_id: u64) -> Result<(), SendError> {
        let mut welcome = Vec::new();
        build.write_welcome(player_id, &mut welcome);
        self.connection.send(Channel::Matrix, &welcome)
    }
}
