//! The relay's `Game`: the connections that one shard holds for rooms anywhere.

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::mail::{self, Claim, Down, Up};
use super::rooms::Rooms;
use muster_engine::{Mailbox, earliest};
use muster_matrix::{Game, PeerId, Peers};
use muster_model::{Input, MatchId, RoomEvent, RoomKey, RoomOrder};
use muster_wire::matrix::{Channel, Departure, Login};

/// A member may run this far ahead of its rate.
const BURST: Duration = Duration::from_secs(4);
/// The least that a message counts for. A receiver takes 256 reliable packets per round trip
/// however small they are, so at the default rate one 250 ms away still keeps up.
const RELIABLE_BYTES_MIN: usize = 128;
const UNRELIABLE_BYTES_MIN: usize = 32;

#[derive(Debug)]
struct Member {
    claim: Claim,
    room_shard: usize,
    /// How many share each receiver's rate with this member, itself included.
    senders: u64,
    /// When the member's messages so far are paid for.
    paid_until: Instant,
}

/// The game behind the server's Matrix port.
#[derive(Debug)]
pub struct Relay {
    members: FxHashMap<PeerId, Member>,
    /// Those whose key the home has yet to judge.
    applicants: FxHashMap<PeerId, RoomKey>,
    rooms: Rooms,
    up: Mailbox<Up>,
    /// The most that a member is sent by all others together. More could fill its backlog, and
    /// so cut it off for another's fault.
    pub bytes_per_second: u64,
    /// The shard forwards these.
    pub to_home: Vec<Input>,
    /// While set, logins wait.
    pub home_is_congested: bool,
}

impl Relay {
    pub fn new(up: Mailbox<Up>, down: Mailbox<Down>, bytes_per_second: u64) -> Self {
        Self {
            members: FxHashMap::default(),
            applicants: FxHashMap::default(),
            rooms: Rooms::new(down),
            up,
            bytes_per_second,
            to_home: Vec::new(),
            home_is_congested: false,
        }
    }

    pub fn obey(&mut self, order: RoomOrder) {
        self.rooms.obey(order);
    }

    pub fn full_count(&self) -> u64 {
        self.up.full_count() + self.rooms.usher.fanout.lane.full_count()
    }

    pub fn room_count(&self) -> usize {
        self.rooms.count()
    }

    /// For a new home: whatever the last one may not have heard. At worst a key that it had just
    /// taken is refused, and its player gets another.
    pub fn repeat_news(&mut self) {
        self.rooms.repeat_news(&mut self.to_home);
        let shown = |(&peer, &key)| Input::RoomKeyShown {
            peer: mail::connection_id(self.up.shard(), peer),
            key,
        };
        self.to_home.extend(self.applicants.iter().map(shown));
    }

    /// What has happened in the rooms that are watched or recorded.
    pub fn take_footage(&mut self) -> impl Iterator<Item = (MatchId, RoomEvent)> {
        self.rooms.usher.footage.drain(..)
    }

    fn receive(&mut self, peers: &mut Peers, mail: Down, bytes: &[u8]) {
        match mail {
            Down::Deliver { receivers, channel } => {
                let (receivers, message) = mail::read_delivery(receivers, bytes);
                // A receiver that is too slow is closed, and `left` tells its room.
                receivers.for_each(|peer| _ = peers.send(peer, channel, message));
            }
            Down::Welcome { claim, player, room_shard, seat_count } => {
                let peer = mail::peer_id(claim.peer);
                self.applicants.remove(&peer);
                if peers.welcome(peer, player.0.into()) {
                    let (senders, paid_until) = ((seat_count as u64 - 1).max(1), peers.now());
                    self.members.insert(peer, Member { claim, room_shard, senders, paid_until });
                } else {
                    self.up.send(room_shard, Up::Left { from: claim, dropped: true });
                }
            }
            Down::Close { peer } => peers.close(mail::peer_id(peer)),
        }
    }
}

impl Game for Relay {
    fn login(&mut self, peers: &mut Peers, peer: PeerId, login: &Login) {
        // Some clients end the ticket like a C string.
        let Some(key) = RoomKey::parse(login.ticket.strip_suffix(&[0]).unwrap_or(login.ticket))
        else {
            return peers.close(peer);
        };
        self.applicants.insert(peer, key);
        let peer = mail::connection_id(self.up.shard(), peer);
        self.to_home.push(Input::RoomKeyShown { peer, key });
    }

    fn message(&mut self, peers: &mut Peers, peer: PeerId, channel: Channel, message: &[u8]) {
        let Some(member) = self.members.get_mut(&peer) else { return };
        let least =
            if channel == Channel::Unreliable { UNRELIABLE_BYTES_MIN } else { RELIABLE_BYTES_MIN };
        let bytes = message.len().max(least) as u64 * member.senders;
        let cost = Duration::from_nanos(bytes * 1_000_000_000 / self.bytes_per_second);
        member.paid_until = member.paid_until.max(peers.now()) + cost;
        if channel != Channel::Matrix {
            let mail = Up::Message { from: member.claim, channel };
            self.up.send_with(member.room_shard, mail, &[message]);
        }
    }

    fn left(&mut self, _peers: &mut Peers, peer: PeerId, departure: Departure) {
        self.applicants.remove(&peer);
        if let Some(member) = self.members.remove(&peer) {
            let dropped = departure != Departure::ClosedByPeer;
            self.up.send(member.room_shard, Up::Left { from: member.claim, dropped });
        }
    }

    /// With members and room on one shard, a message goes up and comes down within this call.
    fn tick(&mut self, peers: &mut Peers) -> Option<Instant> {
        let now = peers.now();
        self.up.flush(now);
        let mut incoming = self.up.incoming();
        while !self.rooms.usher.fanout.lane.is_congested()
            && incoming.read_batch(|mail, bytes| self.rooms.receive(mail, bytes, &mut self.to_home))
        {
        }
        self.rooms.usher.fanout.lane.flush(now);
        self.rooms
            .usher
            .fanout
            .lane
            .incoming()
            .read_all(|mail, bytes| self.receive(peers, mail, bytes));

        let down = &mut self.rooms.usher.fanout.lane;
        let retry_at = earliest([self.up.flush(now), down.flush(now)]);
        if self.up.has_mail() && !down.is_congested() { Some(now) } else { retry_at }
    }

    fn accepts(&self, peers: &Peers, peer: PeerId) -> bool {
        match self.members.get(&peer) {
            Some(member) => !self.up.is_congested() && member.paid_until <= peers.now() + BURST,
            None => !self.home_is_congested,
        }
    }
}
