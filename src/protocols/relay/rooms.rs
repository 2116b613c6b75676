//! The rooms that one shard owns.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::fanout::Fanout;
use super::mail::{Claim, Down, Up};
use muster_engine::Mailbox;
use muster_model::{
    ConnectionId, ExportReader, ExportWriter, ImportError, Input, MatchId, MatchOutcome, Refusal,
    ResultState, RoomEvent, RoomOrder, RoomSeat,
};
use muster_wire::matrix::Channel;
use muster_wire::room::{self, Audience, Receipt, Report};

#[derive(Debug, Serialize, Deserialize)]
struct Seat {
    player: RoomSeat,
    peer: Option<ConnectionId>,
    /// Set once the room has announced that the seat is empty: whether its player was dropped.
    absence: Option<bool>,
    /// A reported result that the home has not yet answered.
    report: Option<MatchOutcome>,
    /// The last connection to leave, and whether it was dropped.
    departure: Option<(ConnectionId, bool)>,
}

#[derive(Debug)]
pub struct Rooms {
    rooms: FxHashMap<MatchId, Vec<Seat>>,
    /// The members who have sent while a shard was congested, each with whether it is being held.
    senders_in_congestion: FxHashMap<(MatchId, ConnectionId), bool>,
    pub notifier: Notifier,
}

/// How many copies of members' messages the rooms have sent.
#[derive(Clone, Copy, Debug, Default)]
pub struct Deliveries {
    /// The sender, the room and the receiver were all on one shard.
    pub local: u64,
    pub crossed: u64,
}

/// Seats members, sends them notices, and collects the events of observed rooms.
#[derive(Debug)]
pub struct Notifier {
    pub fanout: Fanout,
    pub deliveries: Deliveries,
    /// The rooms that are watched or recorded.
    observed: FxHashSet<MatchId>,
    /// The shard takes these in the same turn.
    pub room_events: Vec<(MatchId, RoomEvent)>,
}

impl Rooms {
    pub fn new(lane: Mailbox<Down>) -> Self {
        let fanout = Fanout::new(lane);
        let (deliveries, observed, room_events) = Default::default();
        let notifier = Notifier { fanout, deliveries, observed, room_events };
        Self { rooms: FxHashMap::default(), senders_in_congestion: FxHashMap::default(), notifier }
    }

    pub fn apply(&mut self, order: RoomOrder) {
        match order {
            RoomOrder::Open { match_id, seats, broadcast } => {
                if let Some(broadcast) = broadcast {
                    self.notifier.observed.insert(match_id);
                    self.notifier
                        .note_event(match_id, || RoomEvent::Opened(broadcast, seats.clone()));
                }
                let seats = seats.into_iter().map(|player| Seat {
                    player,
                    peer: None,
                    absence: None,
                    report: None,
                    departure: None,
                });
                self.rooms.insert(match_id, seats.collect());
            }
            RoomOrder::Seat { match_id, seat, peer } => {
                let Some(seats) = self.rooms.get_mut(&match_id) else { return };
                if seats[usize::from(seat)].peer.is_some() {
                    self.notifier.evict(match_id, seats, seat, true);
                }
                self.notifier.admit(seats, Claim { match_id, seat, peer });
            }
            RoomOrder::Vacate { match_id, seat, dropped } => {
                if let Some(seats) = self.rooms.get_mut(&match_id) {
                    self.notifier.evict(match_id, seats, seat, dropped);
                }
            }
            RoomOrder::Close { match_id } => {
                self.notifier.note_event(match_id, || RoomEvent::Closed);
                self.notifier.observed.remove(&match_id);
                let seats = self.rooms.remove(&match_id).into_iter().flatten();
                let peers = seats.filter_map(|seat| seat.peer);
                peers.for_each(|peer| self.notifier.fanout.close(peer));
            }
            RoomOrder::Receipt { match_id, seat, result } => {
                if let Some(seats) = self.rooms.get_mut(&match_id) {
                    let seat = &mut seats[usize::from(seat)];
                    seat.report = None;
                    self.notifier.answer_report(seat, receipt(result));
                }
            }
            RoomOrder::Deadline { match_id, seconds } => {
                if let Some(seats) = self.rooms.get(&match_id) {
                    self.notifier.announce(seats, &room::deadline(seconds));
                }
            }
            RoomOrder::Refuse { peer } => self.notifier.fanout.close(peer),
        }
    }

    pub fn count(&self) -> usize {
        self.rooms.len()
    }

    pub fn export(&self, out: &mut ExportWriter) {
        out.put("rooms", &self.rooms);
        out.put("senders_in_congestion", &self.senders_in_congestion);
        out.put("observed_rooms", &self.notifier.observed);
    }

    pub fn import(&mut self, from: ExportReader) -> Result<(), ImportError> {
        self.rooms = from.get("rooms")?;
        self.senders_in_congestion = from.get("senders_in_congestion")?;
        self.notifier.observed = from.get("observed_rooms")?;
        Ok(())
    }

    pub fn resend_unconfirmed(&self, to_home: &mut Vec<Input>) {
        for (&match_id, seats) in &self.rooms {
            for (seat, Seat { player, report, departure, .. }) in (0..=u8::MAX).zip(seats) {
                if let Some(outcome) = report.clone() {
                    let user = player.person.id;
                    to_home.push(Input::RoomReport { match_id, seat, user, outcome });
                }
                if let Some((peer, dropped)) = *departure {
                    to_home.push(Input::SeatVacated { match_id, seat, peer, dropped });
                }
            }
        }
    }

    /// Holds back the senders of rooms that have a member on a congested shard, and releases the
    /// others. Call this after a flush, so that a burst which the receiver can take holds nobody.
    pub fn review_holds(&mut self) {
        let lane = &mut self.notifier.fanout.lane;
        self.senders_in_congestion.retain(|&(match_id, peer), was_held| {
            let mut members =
                self.rooms.get(&match_id).into_iter().flatten().flat_map(|seat| seat.peer);
            let is_held = members.any(|member| lane.is_congested(member.shard.into()));
            if std::mem::replace(was_held, is_held) != is_held {
                lane.send(peer.shard.into(), Down::Hold { peer, is_held });
            }
            is_held
        });
    }

    pub fn receive(&mut self, mail: Up, message: &[u8], to_home: &mut Vec<Input>) {
        let (Up::Message { from, .. } | Up::Left { from, .. }) = mail;
        let Claim { match_id, seat, peer } = from;
        // Mail can outlive the room, or the connection's hold on its seat.
        let Some(seats) = self.rooms.get_mut(&match_id) else { return };
        if seats[usize::from(seat)].peer != Some(peer) {
            return;
        }
        match mail {
            Up::Message { channel, .. } => {
                if self.notifier.fanout.lane.has_congestion() {
                    self.senders_in_congestion.entry((match_id, peer)).or_default();
                }
                let Some(report) = Report::parse(message) else {
                    return self.notifier.relay(seats, from, channel, message);
                };
                let sender = &mut seats[usize::from(seat)];
                if sender.report.is_some() {
                    return self.notifier.answer_report(sender, Receipt::TryAgain);
                }
                let (user, outcome) =
                    (sender.player.person.id, sender.report.insert(outcome(report)).clone());
                to_home.push(Input::RoomReport { match_id, seat, user, outcome });
            }
            Up::Left { dropped, .. } => {
                self.notifier.vacate(match_id, seats, seat, dropped);
                seats[usize::from(seat)].departure = Some((peer, dropped));
                to_home.push(Input::SeatVacated { match_id, seat, peer, dropped });
            }
        }
    }
}

fn outcome(report: Report) -> MatchOutcome {
    match report {
        Report::Ranking(teams) => {
            MatchOutcome::Ranking(teams.iter().map(|&team| team.into()).collect())
        }
        Report::Draw => MatchOutcome::Draw,
        Report::NoContest => MatchOutcome::NoContest,
    }
}

fn receipt(result: Result<ResultState, Refusal>) -> Receipt {
    match result {
        Ok(ResultState::Unreported | ResultState::Claimed) => Receipt::Claimed,
        Ok(ResultState::Settled | ResultState::Ruled) => Receipt::Decided,
        Ok(ResultState::Disputed) => Receipt::Disputed,
        Err(Refusal::Storage) => Receipt::TryAgain,
        Err(_) => Receipt::Refused,
    }
}

impl Notifier {
    fn note_event(&mut self, match_id: MatchId, event: impl FnOnce() -> RoomEvent) {
        if self.observed.contains(&match_id) {
            self.room_events.push((match_id, event()));
        }
    }

    fn answer_report(&mut self, seat: &Seat, receipt: Receipt) {
        self.fanout.send(seat.peer, Channel::Reliable, [&receipt.encode(), &[]]);
    }

    fn relay(&mut self, seats: &[Seat], from: Claim, channel: Channel, message: &[u8]) {
        let exists = |&(audience, _): &(Audience, _)| match audience {
            Audience::Everyone => true,
            Audience::Team(team) => seats.iter().any(|seat| seat.player.team == team),
            Audience::Member(seat) => usize::from(seat) < seats.len(),
        };
        let Some((audience, body)) = Audience::parse(message).filter(exists) else {
            return self.fanout.send([from.peer], channel, room::undeliverable(message));
        };
        let receivers = (0..=u8::MAX).zip(seats).filter(|&(number, seat)| match audience {
            Audience::Everyone => number != from.seat,
            Audience::Team(team) => number != from.seat && seat.player.team == team,
            Audience::Member(member) => number == member,
        });
        let (seat, is_reliable) = (from.seat, channel != Channel::Unreliable);
        let event = || RoomEvent::Message { seat, is_reliable, bytes: message.to_vec() };
        self.note_event(from.match_id, event);
        let header = audience.relayed_header(from.seat);
        let (shard, Deliveries { local, crossed }) =
            (self.fanout.lane.shard(), &mut self.deliveries);
        let peers = receivers.filter_map(|(_, seat)| seat.peer).inspect(|to| {
            match [from.peer.shard, to.shard] == [shard as u16; 2] {
                true => *local += 1,
                false => *crossed += 1,
            }
        });
        self.fanout.send(peers, channel, [&header, body]);
    }

    /// Tells the new member who is present or gone, and then tells everyone that it has joined.
    fn admit(&mut self, seats: &mut [Seat], claim: Claim) {
        let joined = |number: u8, Seat { player, .. }: &Seat| {
            room::joined(number, player.team, player.person.id.0, &player.person.name)
        };
        let (index, seat_count) = (usize::from(claim.seat), seats.len());
        let (player, room_shard) = (seats[index].player.person.id, self.fanout.lane.shard());
        let is_return = seats[index].absence.is_some();
        let welcome = Down::Welcome { claim, player, room_shard, seat_count, is_return };
        self.fanout.lane.send(claim.peer.shard.into(), welcome);
        seats[index].absence = None;
        for (number, seat) in (0..=u8::MAX).zip(&*seats) {
            let notice = match (seat.peer, seat.absence) {
                (Some(_), _) => joined(number, seat),
                (None, Some(dropped)) => room::left(number, dropped).to_vec(),
                (None, None) => continue,
            };
            self.fanout.send([claim.peer], Channel::Reliable, [&notice, &[]]);
        }
        seats[index].peer = Some(claim.peer);
        self.note_event(claim.match_id, || RoomEvent::Joined { seat: claim.seat });
        self.announce(seats, &joined(claim.seat, &seats[index]));
    }

    fn vacate(
        &mut self,
        match_id: MatchId,
        seats: &mut [Seat],
        seat: u8,
        dropped: bool,
    ) -> Option<ConnectionId> {
        let vacated = &mut seats[usize::from(seat)];
        let peer = vacated.peer.take();
        if vacated.absence.replace(dropped) != Some(dropped) {
            self.note_event(match_id, || RoomEvent::Left { seat, dropped });
            self.announce(seats, &room::left(seat, dropped));
        }
        peer
    }

    fn evict(&mut self, match_id: MatchId, seats: &mut [Seat], seat: u8, dropped: bool) {
        if let Some(peer) = self.vacate(match_id, seats, seat, dropped) {
            self.fanout.close(peer);
        }
    }

    fn announce(&mut self, seats: &[Seat], notice: &[u8]) {
        let peers = seats.iter().filter_map(|seat| seat.peer);
        self.fanout.send(peers, Channel::Reliable, [notice, &[]]);
    }
}
