//! One shard's members of rooms, whatever their transport. Their rooms may be on any shard.

use std::collections::VecDeque;
use std::time::Instant;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_with::As;

use super::mail::{self, Claim, Down, MATRIX_FRONT, Up};
use super::rooms::{Deliveries, Rooms};
use crate::protocols::{RoomAccess, RoomNotice};
use muster_engine::{Mailbox, earliest};
use muster_matrix::{Game, PeerId, Peers};
use muster_model::{
    Age, ConnectionId, ExportReader, ExportWriter, ImportError, Input, MatchId, RoomEvent, RoomKey,
    RoomOrder,
};
use muster_wire::matrix::{Channel, Departure, Login};
use muster_wire::rate_limit::RateLimit;

/// The least that a message counts for. A receiver takes 256 reliable packets per round trip
/// however small they are, so at the default rate one 250 ms away still keeps up.
const RELIABLE_BYTES_MIN: usize = 128;
const UNRELIABLE_BYTES_MIN: usize = 32;

#[derive(Debug, Serialize, Deserialize)]
struct Member {
    claim: Claim,
    room_shard: usize,
    /// How many senders share each receiver's rate, this member included.
    senders: u32,
    /// The rate limiter's clock: each message moves it forward by its cost.
    #[serde(with = "As::<Age>")]
    paid_until: Instant,
    is_held: bool,
}

/// The game behind the server's Matrix port. Fronts reach it as a `RoomAccess`.
#[derive(Debug)]
pub struct Relay {
    members: FxHashMap<ConnectionId, Member>,
    /// Connections whose room key the home has not yet checked, and whether each is sealed.
    unverified: FxHashMap<ConnectionId, (RoomKey, bool)>,
    /// For the members that a front holds.
    notices: VecDeque<RoomNotice>,
    rooms: Rooms,
    up: Mailbox<Up>,
    /// The most that a member is sent by all others together. More could overflow its backlog, and
    /// so disconnect it for what others sent.
    pub rate: RateLimit,
    /// The shard sends these to the home.
    pub to_home: Vec<Input>,
    /// While set, logins wait.
    pub home_is_congested: bool,
}

impl Relay {
    pub fn new(up: Mailbox<Up>, down: Mailbox<Down>, rate: RateLimit) -> Self {
        Self {
            members: FxHashMap::default(),
            unverified: FxHashMap::default(),
            notices: VecDeque::new(),
            rooms: Rooms::new(down),
            up,
            rate,
            to_home: Vec::new(),
            home_is_congested: false,
        }
    }

    pub fn apply(&mut self, order: RoomOrder) {
        self.rooms.apply(order);
    }

    pub fn full_count(&self) -> u64 {
        self.up.full_count() + self.rooms.notifier.fanout.lane.full_count()
    }

    pub fn deliveries(&self) -> Deliveries {
        self.rooms.notifier.deliveries
    }

    pub fn room_count(&self) -> usize {
        self.rooms.count()
    }

    /// Tells a new home all that the last one may have missed. At worst a key that the last one had
    /// just accepted is refused, and its player gets another.
    pub fn resend_unconfirmed(&mut self) {
        self.rooms.resend_unconfirmed(&mut self.to_home);
        let shown = |(&peer, &(key, is_sealed))| Input::RoomKeyPresented { peer, key, is_sealed };
        self.to_home.extend(self.unverified.iter().map(shown));
    }

    /// Whether anything is on its way to a room, a member, a front or the home.
    pub fn has_mail(&self) -> bool {
        !self.up.is_empty() || !self.rooms.notifier.fanout.lane.is_empty() || self.has_news()
    }

    /// It must have no mail.
    pub fn export(&self, out: &mut ExportWriter) {
        out.put("members", &self.members);
        out.put("unverified", &self.unverified);
        self.rooms.export(out);
    }

    pub fn import(&mut self, from: ExportReader) -> Result<(), ImportError> {
        (self.members, self.unverified) = (from.get("members")?, from.get("unverified")?);
        self.rooms.import(from)
    }

    /// Whether it has inputs for the home, or anything for the fronts.
    pub fn has_news(&self) -> bool {
        !self.to_home.is_empty()
            || !self.rooms.notifier.room_events.is_empty()
            || self.has_notices()
    }

    pub fn has_notices(&self) -> bool {
        !self.notices.is_empty()
    }

    /// Takes the events of the rooms that are watched or recorded.
    pub fn take_room_events(&mut self) -> impl Iterator<Item = (MatchId, RoomEvent)> {
        self.rooms.notifier.room_events.drain(..)
    }

    fn connection_id(&self, peer: PeerId) -> ConnectionId {
        mail::connection_id(self.up.shard(), peer)
    }

    fn receive(&mut self, peers: &mut Peers, mail: Down, bytes: &[u8]) {
        match mail {
            Down::Deliver { front, receivers, channel } => {
                let shard = self.up.shard() as u16;
                let (to, message) = mail::read_delivery((shard, front), receivers, bytes);
                if front == MATRIX_FRONT {
                    // A receiver that is too slow is closed, and `left` tells its room.
                    to.for_each(|peer| _ = peers.send(mail::peer_id(peer), channel, message));
                } else {
                    let (to, message) = (to.collect(), message.to_vec());
                    self.notices.push_back(RoomNotice::Deliver { to, channel, message });
                }
            }
            Down::Welcome {
                claim: claim @ Claim { peer, .. },
                player,
                room_shard,
                seat_count,
                is_return,
            } => {
                let is_present = self.unverified.remove(&peer).is_some()
                    && (peer.front != MATRIX_FRONT
                        || peers.welcome(mail::peer_id(peer), player.0.into()));
                if is_present {
                    // Coming back again and again must not earn a new burst each time.
                    let paid_until =
                        if is_return { self.rate.emptied(peers.now()) } else { peers.now() };
                    let senders = (seat_count as u32 - 1).max(1);
                    let member = Member { claim, room_shard, senders, paid_until, is_held: false };
                    self.members.insert(peer, member);
                } else {
                    self.up.send(room_shard, Up::Left { from: claim, dropped: true });
                }
            }
            Down::Hold { peer, is_held } => {
                self.members.entry(peer).and_modify(|one| one.is_held = is_held);
            }
            Down::Close { peer } if peer.front == MATRIX_FRONT => peers.close(mail::peer_id(peer)),
            Down::Close { peer } => self.notices.push_back(RoomNotice::Close(peer)),
        }
    }
}

impl RoomAccess for Relay {
    fn present(&mut self, peer: ConnectionId, key: RoomKey, is_sealed: bool) {
        self.unverified.insert(peer, (key, is_sealed));
        self.to_home.push(Input::RoomKeyPresented { peer, key, is_sealed });
    }

    fn send(&mut self, peer: ConnectionId, channel: Channel, message: &[u8], now: Instant) {
        let Some(member) = self.members.get_mut(&peer) else { return };
        let least =
            if channel == Channel::Unreliable { UNRELIABLE_BYTES_MIN } else { RELIABLE_BYTES_MIN };
        let bytes = message.len().max(least) as u32 * member.senders;
        member.paid_until = self.rate.after_taking(bytes, member.paid_until, now);
        if channel != Channel::Matrix {
            let mail = Up::Message { from: member.claim, channel };
            self.up.send_with(member.room_shard, mail, &[message]);
        }
    }

    fn accepts(&self, peer: ConnectionId, now: Instant) -> bool {
        match self.members.get(&peer) {
            Some(member) => {
                !member.is_held
                    && !self.up.is_congested(member.room_shard)
                    && self.rate.overdrawn_until(member.paid_until, now).is_none()
            }
            None => !self.home_is_congested && !self.unverified.contains_key(&peer),
        }
    }

    fn leave(&mut self, peer: ConnectionId, dropped: bool) {
        self.unverified.remove(&peer);
        if let Some(member) = self.members.remove(&peer) {
            self.up.send(member.room_shard, Up::Left { from: member.claim, dropped });
        }
    }

    fn next_notice(&mut self) -> Option<RoomNotice> {
        self.notices.pop_front()
    }
}

impl Game for Relay {
    fn login(&mut self, peers: &mut Peers, peer: PeerId, login: &Login) {
        // Some clients end the ticket like a C string.
        match RoomKey::parse(login.ticket.strip_suffix(&[0]).unwrap_or(login.ticket)) {
            Some(key) => self.present(self.connection_id(peer), key, peers.is_sealed(peer)),
            None => peers.close(peer),
        }
    }

    fn message(&mut self, peers: &mut Peers, peer: PeerId, channel: Channel, message: &[u8]) {
        self.send(self.connection_id(peer), channel, message, peers.now());
    }

    fn left(&mut self, _peers: &mut Peers, peer: PeerId, departure: Departure) {
        self.leave(self.connection_id(peer), departure != Departure::ClosedByPeer);
    }

    /// With members and room on one shard, a message goes up and comes down within this call.
    fn tick(&mut self, peers: &mut Peers) -> Option<Instant> {
        let now = peers.now();
        self.up.flush(now);
        self.up
            .incoming()
            .read_all(|mail, bytes| self.rooms.receive(mail, bytes, &mut self.to_home));
        self.rooms.notifier.fanout.lane.flush(now);
        let incoming = self.rooms.notifier.fanout.lane.incoming();
        incoming.read_all(|mail, bytes| self.receive(peers, mail, bytes));
        // If a shard is congested at this flush, its retry also brings the next review.
        let retry_at = self.rooms.notifier.fanout.lane.flush(now);
        self.rooms.review_holds();
        earliest([retry_at, self.up.flush(now), self.rooms.notifier.fanout.lane.flush(now)])
    }

    fn accepts(&self, peers: &Peers, peer: PeerId) -> bool {
        RoomAccess::accepts(self, self.connection_id(peer), peers.now())
    }
}
