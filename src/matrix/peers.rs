//! The connections as a `Game` sees them.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::{Duration, Instant, SystemTime};

use rustc_hash::FxHashMap;
use slab::Slab;

use super::sealing::Sealing;
use muster_engine::{Batching, BatchingRule, Budget, Io, Occupancy, Path, prefetch};
use muster_wire::matrix::{
    Build, Channel, Connection, Departure, SendError, Sequence, SocketId, Zone,
};

/// The time between flushes, unless an interval is set. It starts at about a quarter of a core.
const BATCHING: BatchingRule =
    BatchingRule { messages_per_second: 40_000, step: Duration::from_millis(2), steps_max: 3 };

/// Names a connection. One that has ended, or belongs to another core, is treated as closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PeerId {
    #[doc(hidden)]
    pub index: u32,
    #[doc(hidden)]
    pub socket: SocketId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "saving", derive(serde::Serialize, serde::Deserialize))]
pub(super) enum Stage {
    Anonymous,
    /// A client's connection test, which is welcomed without the game being told.
    Testing,
    Deciding,
    Playing,
}

#[derive(Debug)]
pub(super) struct Peer {
    pub connection: Connection,
    pub path: Path,
    /// Kept to repeat the HUGG.
    pub start: Sequence,
    pub stage: Stage,
    pub streaming_version: u16,
    /// Set by the Login.
    pub build: Option<Build>,
    pub is_listed: bool,
    /// Whether its acks have already been put off for one flush.
    pub has_waited: bool,
    pub sealing: Option<Sealing>,
    pub _occupancy: Occupancy,
}

/// One core's connections.
#[derive(Debug)]
pub struct Peers {
    now: Instant,
    wall_clock: SystemTime,
    /// Boxed, so that the table can grow without copying or doubling the connections.
    pub(super) slots: Slab<Box<Peer>>,
    by_socket: FxHashMap<SocketId, u32>,
    /// The peers that may have something to send.
    pub(super) listed: VecDeque<u32>,
    pub(super) budget: Budget,
    pub(super) batching: Batching,
}

impl Peers {
    /// The time at which the current batch of datagrams arrived.
    pub fn now(&self) -> Instant {
        self.now
    }

    /// The same moment on the clock that clients are synchronised to, since the Unix epoch.
    pub fn unix_time(&self) -> Duration {
        self.wall_clock.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
    }

    /// Accepts a Login by sending the Welcome of the client's build. Returns false if the peer is
    /// gone, or was not waiting for one.
    pub fn welcome(&mut self, peer: PeerId, player_id: u64) -> bool {
        let Some(peer) = self.touch_live(peer) else { return false };
        let (Stage::Deciding, Some(build)) = (peer.stage, peer.build) else { return false };
        peer.stage = Stage::Playing;
        peer.send_welcome(build, player_id).is_ok()
    }

    /// Sends EnterZone as the peer's build reads it, with the streaming version of its handshake.
    /// The client answers with EnterZoneAck once it has loaded the zone.
    pub fn enter_zone(&mut self, peer: PeerId, zone: &Zone) -> Result<(), SendError> {
        let (build, version) =
            self.build(peer).zip(self.streaming_version(peer)).ok_or(SendError::Closed)?;
        self.send(peer, Channel::Matrix, &zone.encode(build, version, self.unix_time()))
    }

    /// Queues a message. A turn's messages to one peer share datagrams, and long ones are split.
    pub fn send(
        &mut self,
        peer: PeerId,
        channel: Channel,
        message: &[u8],
    ) -> Result<(), SendError> {
        self.budget.note(message.len());
        self.batching.count_message();
        self.touch_live(peer).ok_or(SendError::Closed)?.connection.send(channel, message)
    }

    /// Closes the connection once the reliable messages sent so far are acked, or after 5 s.
    pub fn close(&mut self, peer: PeerId) {
        let now = self.now;
        if let Some(peer) = self.touch_live(peer) {
            peer.connection.close(now);
        }
    }

    /// The family of the client's build, which decides the ids of its messages.
    pub fn build(&self, peer: PeerId) -> Option<Build> {
        self.get(peer)?.build
    }

    /// The version of the game messages that the client speaks, from its KISS.
    pub fn streaming_version(&self, peer: PeerId) -> Option<u16> {
        self.get(peer).map(|peer| peer.streaming_version)
    }

    /// The address from which the peer completed its handshake.
    pub fn address(&self, peer: PeerId) -> Option<SocketAddr> {
        self.get(peer).map(|peer| peer.path.remote)
    }

    #[doc(hidden)]
    pub fn is_sealed(&self, peer: PeerId) -> bool {
        self.get(peer).is_some_and(|peer| peer.connection.is_sealed())
    }

    /// The smoothed round trip, once the peer has acked a message. It includes any time for which
    /// the peer holds its acks back.
    pub fn round_trip(&self, peer: PeerId) -> Option<Duration> {
        self.get(peer)?.connection.round_trip()
    }

    pub(super) fn new(now: Instant) -> Self {
        Self {
            now,
            wall_clock: SystemTime::UNIX_EPOCH,
            slots: Slab::new(),
            by_socket: FxHashMap::default(),
            listed: VecDeque::new(),
            budget: Budget::default(),
            batching: Batching::new(BATCHING, now),
        }
    }

    pub(super) fn set_time(&mut self, io: &Io) {
        (self.now, self.wall_clock) = (io.now, io.wall_clock);
    }

    pub(super) fn find(&self, socket: SocketId) -> Option<PeerId> {
        let &index = self.by_socket.get(&socket)?;
        prefetch(&*self.slots[index as usize]);
        Some(PeerId { index, socket })
    }

    pub(super) fn insert(&mut self, peer: Peer) {
        let socket = peer.connection.id();
        let index = self.slots.insert(Box::new(peer)) as u32;
        self.by_socket.insert(socket, index);
        self.touch(index);
    }

    /// Puts each peer at its index. There must be none yet.
    #[cfg(feature = "saving")]
    pub(super) fn fill(&mut self, peers: impl Iterator<Item = (usize, Box<Peer>)>) {
        assert!(self.slots.is_empty(), "the endpoint is in use");
        self.slots = peers.collect();
        for (index, peer) in &mut self.slots {
            self.by_socket.insert(peer.connection.id(), index as u32);
            // The flush sets its timer.
            peer.is_listed = true;
            self.listed.push_back(index as u32);
        }
    }

    pub(super) fn remove(&mut self, index: u32) -> (PeerId, Stage) {
        let peer = self.slots.remove(index as usize);
        let socket = peer.connection.id();
        self.by_socket.remove(&socket);
        (PeerId { index, socket }, peer.stage)
    }

    /// Closes the peers that hold the most, if the budget is exceeded. Returns how many it closed.
    pub(super) fn keep_within(&mut self, bytes_max: usize) -> usize {
        self.budget.bytes_max = bytes_max;
        let holdings =
            self.slots.iter().map(|(index, peer)| (index as u32, peer.connection.held_bytes()));
        let greediest = self.budget.audit(holdings);
        greediest.iter().for_each(|&index| self.touch(index).connection.abort(Departure::TooSlow));
        greediest.len()
    }

    /// Queues the peer for this turn's flush, and returns it.
    pub(super) fn touch(&mut self, index: u32) -> &mut Peer {
        let peer = &mut self.slots[index as usize];
        if !std::mem::replace(&mut peer.is_listed, true) {
            self.listed.push_back(index);
        }
        peer
    }

    fn touch_live(&mut self, id: PeerId) -> Option<&mut Peer> {
        prefetch(&**self.slots.get(id.index as usize)?);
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
