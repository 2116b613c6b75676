//! Matches played in a room on this server: who holds each seat, and the tickets to them.

mod attendance;
mod resume;

use std::sync::Arc;
use std::time::Instant;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use self::attendance::Visit;
pub use self::resume::RoomRecord;
use crate::alarms::{Alarm, AlarmKey};
use crate::cluster::NodeId;
use crate::credentials::RoomKey;
use crate::ids::{ConnectionId, LobbyId, MatchId, Person, UserId};
use crate::lobbies::MatchRecord;
use crate::matchmaking::{Fixture, QueueRef};
use crate::operator::GatheringMember;
use crate::output::{Output, Push, RoomOrder, RoomSeat, RoomTicket};
use crate::recordings::Billing;
use crate::records::StoreError;
use crate::refusal::Refusal;
use crate::results::{Hearing, MatchKey, MatchOutcome, ResultState};
use crate::world::{DONE, Outcome, World};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Occupancy {
    Awaited,
    Held(ConnectionId),
    /// The player closed their connection. They get a new ticket only by asking.
    Left,
    /// The player has gone on to another match.
    Forfeited,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Seat {
    person: Person,
    team: u8,
    occupancy: Occupancy,
    key: Option<RoomKey>,
    /// The player asked for the key, and so means to use it.
    is_key_wanted: bool,
    #[serde(default)]
    visit: Visit,
}

#[derive(Clone, Debug)]
struct RelayMatch {
    /// It holds the players who are online, for their chat and the match's record.
    lobby: LobbyId,
    queue: QueueRef,
    map: Arc<str>,
    region: Option<Arc<str>>,
    shard: usize,
    seats: Vec<Seat>,
    /// Set while nobody is in the room.
    abandonment: Option<AlarmKey>,
    /// Its losers have confirmed a result, so nobody is kept waiting in it.
    is_decided: bool,
    /// By seat, for those who have dropped out before there was a result.
    return_alarms: FxHashMap<u8, AlarmKey>,
}

#[derive(Debug, Default)]
pub(super) struct RelayMatches {
    matches: FxHashMap<MatchId, RelayMatch>,
    numbers: FxHashSet<u32>,
    seats: FxHashMap<UserId, (MatchId, u8)>,
    /// At most one for each seat, with its expiry.
    keys: FxHashMap<RoomKey, (UserId, Instant)>,
}

impl RelayMatches {
    pub fn count(&self) -> usize {
        self.matches.len()
    }

    pub fn has_number(&self, number: u32) -> bool {
        self.numbers.contains(&number)
    }

    pub fn on(&self, node: NodeId) -> Vec<MatchId> {
        self.matches
            .iter()
            .filter(|(_, room)| NodeId::of_shard(room.shard) == node)
            .map(|(&id, _)| id)
            .collect()
    }

    fn get(&mut self, id: MatchId) -> &mut RelayMatch {
        self.matches.get_mut(&id).expect("seats end with their match")
    }

    fn seat(&mut self, (id, seat): (MatchId, u8)) -> &mut Seat {
        &mut self.get(id).seats[usize::from(seat)]
    }

    fn replace_key(&mut self, place: (MatchId, u8), key: Option<RoomKey>) {
        if let Some(old) = std::mem::replace(&mut self.seat(place).key, key) {
            self.keys.remove(&old);
        }
    }
}

impl World {
    pub(super) fn open_room(&mut self, fixture: &Fixture, record: MatchRecord) -> LobbyId {
        let (match_id, seats) = (record.id, fixture.seats.clone());
        let lobby = self.open_lobby_for_queue(None, fixture, match_id);
        let users = Vec::from_iter(seats.iter().map(|seat| seat.person.id));
        let new_seat = |seat: &RoomSeat| Seat {
            person: seat.person.clone(),
            team: seat.team,
            occupancy: Occupancy::Awaited,
            key: None,
            is_key_wanted: false,
            visit: Visit::Expected,
        };
        let shard = self.sites.place(match_id, fixture.region.as_deref());
        let own_seats = seats.iter().map(new_seat).collect();
        let room = RelayMatch {
            lobby,
            queue: fixture.queue(),
            map: fixture.map.clone(),
            region: fixture.region.clone(),
            shard,
            seats: own_seats,
            abandonment: None,
            is_decided: false,
            return_alarms: FxHashMap::default(),
        };
        self.add_room(match_id, room);
        let (queue, map) = (fixture.rules.name.clone(), fixture.map.clone());
        let billing = fixture.rules.coverage.map(|coverage| Billing { coverage, queue, map });
        self.order_room(match_id, RoomOrder::Open { match_id, seats, billing });
        self.alarms.set(self.now + self.rules.room_ticket_life, Alarm::ArrivalsDue(match_id));
        let places = (0..=u8::MAX).map(|seat| (match_id, seat)).zip(users);
        places.clone().for_each(|(_, user)| self.leave_lobby(user));
        let position = self.outputs.len();
        for (place, user) in places.clone() {
            self.relay_matches.seats.insert(user, place);
            self.join_room_lobby(user, place);
        }
        // The tickets show the whole lobby, so only the users' own changes follow them.
        let mut changes = self.outputs.split_off(position);
        changes.retain(|output| !matches!(output, Output::Push { push, .. } if !matches!(**push, Push::UserChanged { .. })));
        places.for_each(|(place, user)| self.issue_room_ticket(user, place));
        self.outputs.extend(changes);
        self.begin_match(lobby, record);
        lobby
    }

    fn add_room(&mut self, match_id: MatchId, room: RelayMatch) {
        self.sites.of_shard(room.shard).into_iter().for_each(|site| site.seats += room.seats.len());
        self.relay_matches.numbers.insert(match_id.number());
        self.relay_matches.matches.insert(match_id, room);
    }

    fn join_room_lobby(&mut self, user: UserId, place @ (match_id, seat): (MatchId, u8)) {
        let (lobby, team) =
            (self.relay_matches.get(match_id).lobby, self.relay_matches.seat(place).team);
        self.assign_place(lobby, user, seat.into(), team);
    }

    pub(super) fn rejoin_match(&mut self, user: UserId) -> Outcome {
        let place = *self.relay_matches.seats.get(&user).ok_or(Refusal::NoMatch)?;
        self.issue_room_ticket(user, place);
        self.relay_matches.seat(place).is_key_wanted = true;
        DONE
    }

    /// After a login. A seat that seems held gets a ticket too: a crash shows only after a timeout.
    pub(super) fn offer_seat_again(&mut self, user: UserId) {
        if let Some(&place) = self.relay_matches.seats.get(&user)
            && self.relay_matches.seat(place).occupancy != Occupancy::Left
        {
            let position = self.outputs.len();
            if self.lobby_of(user).is_err() {
                self.join_room_lobby(user, place);
            }
            let changes = self.outputs.split_off(position);
            self.issue_room_ticket(user, place);
            self.outputs.extend(changes);
        }
    }

    pub(super) fn redeem(&mut self, peer: ConnectionId, key: RoomKey) {
        let is_here = |user| {
            let shard = self.relay_matches.matches[&self.relay_matches.seats[user].0].shard;
            NodeId::of_shard(shard) == NodeId::of_shard(peer.shard)
        };
        let valid = self
            .relay_matches
            .keys
            .get(&key)
            .filter(|(user, expiry)| self.now < *expiry && is_here(user));
        let Some(&(user, _)) = valid else {
            let order = RoomOrder::Refuse { peer };
            return self.outputs.push(Output::Room { shard: peer.shard.into(), order });
        };
        self.relay_matches.keys.remove(&key);
        let place @ (match_id, seat) = self.relay_matches.seats[&user];
        self.relay_matches.seat(place).occupancy = Occupancy::Held(peer);
        self.order_room(match_id, RoomOrder::Seat { match_id, seat, peer });
        self.note_arrival(place);
        self.tell_room_of_stop(match_id);
        self.review_room(match_id);
    }

    pub(super) fn note_vacated(
        &mut self,
        id: MatchId,
        seat: u8,
        peer: ConnectionId,
        dropped: bool,
    ) {
        let Some(room) = self.relay_matches.matches.get_mut(&id) else { return };
        let vacated = &mut room.seats[usize::from(seat)];
        // Otherwise the seat has been given to a newer connection already.
        if vacated.occupancy != Occupancy::Held(peer) {
            return;
        }
        let (user, key) =
            (vacated.person.id, vacated.key.and_then(|key| self.relay_matches.keys.get(&key)));
        let has_key = key.is_some_and(|&(_, expiry)| self.now < expiry);
        if dropped || has_key && vacated.is_key_wanted {
            vacated.occupancy = Occupancy::Awaited;
            if !has_key {
                self.issue_room_ticket(user, (id, seat));
            }
        } else {
            vacated.occupancy = Occupancy::Left;
            self.relay_matches.replace_key((id, seat), None);
        }
        self.note_departure((id, seat));
        self.review_room(id);
    }

    pub(super) fn report_from_room(
        &mut self,
        match_id: MatchId,
        seat: u8,
        user: UserId,
        outcome: MatchOutcome,
    ) {
        let room = self.relay_matches.matches.get(&match_id);
        let record = room.and_then(|room| self.lobbies.ongoing_record(room.lobby));
        self.submit(
            self.testify(user, MatchKey::Id(match_id), record, outcome),
            move |world, answer| {
                let is_kept = matches!(answer, Err(StoreError::Kept));
                let hearing: Option<Hearing> = answer.ok().map(Into::into);
                let (case, docket) = hearing.unzip();
                if world.relay_matches.matches.contains_key(&match_id) {
                    let result = case.unwrap_or(Err(Refusal::Storage)).map(|case| case.state);
                    let result = if is_kept { Ok(ResultState::Claimed) } else { result };
                    world.order_room(match_id, RoomOrder::Receipt { match_id, seat, result });
                }
                docket.into_iter().for_each(|docket| world.follow(docket));
            },
        );
    }

    pub(super) fn report_missing_players(&mut self, match_id: MatchId) {
        let seats =
            self.relay_matches.matches.get(&match_id).into_iter().flat_map(|room| &room.seats);
        let missing =
            (0..=u8::MAX).zip(seats).filter(|(_, seat)| seat.occupancy == Occupancy::Awaited);
        for seat in Vec::from_iter(missing.map(|(number, _)| number)) {
            self.order_room(match_id, RoomOrder::Vacate { match_id, seat, dropped: true });
        }
        self.judge_absentees(match_id, |_| true);
    }

    pub(super) fn tell_room_of_stop(&mut self, match_id: MatchId) {
        if let Some(stop_at) = self.sites.stop_at(self.relay_matches.get(match_id).shard) {
            let seconds = (stop_at - self.now).as_secs().try_into().unwrap_or(u16::MAX);
            self.order_room(match_id, RoomOrder::Deadline { match_id, seconds });
        }
    }

    pub(super) fn survey_room(&self, match_id: MatchId) -> Option<Vec<GatheringMember>> {
        let member = |seat: &Seat| GatheringMember {
            person: seat.person.clone(),
            team: Some(seat.team.into()),
            is_player: true,
            is_connected: matches!(seat.occupancy, Occupancy::Held(_)),
        };
        Some(self.relay_matches.matches.get(&match_id)?.seats.iter().map(member).collect())
    }

    pub(super) fn close_room(&mut self, match_id: MatchId) {
        self.order_room(match_id, RoomOrder::Close { match_id });
        let Some(room) = self.relay_matches.matches.remove(&match_id) else { return };
        self.relay_matches.numbers.remove(&match_id.number());
        self.sites.of_shard(room.shard).into_iter().for_each(|site| site.seats -= room.seats.len());
        self.alarms.cancel(room.abandonment);
        self.close_lobby(room.lobby);
        for seat in room.seats.iter().filter(|seat| seat.occupancy != Occupancy::Forfeited) {
            self.relay_matches.seats.remove(&seat.person.id);
            seat.key.and_then(|key| self.relay_matches.keys.remove(&key));
        }
    }

    pub(super) fn forfeit_seat(&mut self, user: UserId) {
        let Some(place @ (match_id, seat)) = self.relay_matches.seats.remove(&user) else { return };
        self.relay_matches.replace_key(place, None);
        self.relay_matches.seat(place).occupancy = Occupancy::Forfeited;
        self.order_room(match_id, RoomOrder::Vacate { match_id, seat, dropped: false });
        self.note_departure(place);
        self.review_room(match_id);
    }

    /// A seat keeps its player's name after they have left.
    pub(super) fn rename_in_rooms(&mut self, person: &Person) {
        let mut changed = Vec::new();
        for (&match_id, room) in &mut self.relay_matches.matches {
            if let Some(seat) = room.seats.iter_mut().find(|seat| seat.person.id == person.id) {
                seat.person = person.clone();
                changed.push(match_id);
            }
        }
        changed.into_iter().for_each(|match_id| self.touch_room(match_id));
    }

    /// The seat's older ticket, if unused, stops working.
    fn issue_room_ticket(&mut self, user: UserId, place @ (match_id, seat): (MatchId, u8)) {
        let (key, life) = (RoomKey(self.random_bytes()), self.rules.room_ticket_life);
        self.relay_matches.replace_key(place, Some(key));
        self.relay_matches.keys.insert(key, (user, self.now + life));
        let room = self.relay_matches.get(match_id);
        let own = &mut room.seats[usize::from(seat)];
        own.is_key_wanted = false;
        if own.occupancy == Occupancy::Left {
            own.occupancy = Occupancy::Awaited;
        }
        let (queue, map, expires_at) = (room.queue.clone(), room.map.clone(), self.clock + life);
        let (team, seat_count) = (own.team, room.seats.len() as u8);
        let (lobby, region) = (self.lobbies.view(room.lobby), room.region.clone());
        let address =
            self.sites.of_shard(room.shard).and_then(|site| site.address(region.as_deref()));
        let ticket = RoomTicket {
            queue,
            lobby,
            match_id,
            key,
            seat,
            seat_count,
            team,
            map,
            region,
            address,
            expires_at,
        };
        self.push([user], Push::RoomTicket(ticket));
        self.review_room(match_id);
    }

    /// Closes a room that everyone has left. One that only waits for players gets a deadline.
    fn review_room(&mut self, match_id: MatchId) {
        self.touch_room(match_id);
        let room = self.relay_matches.get(match_id);
        self.alarms.cancel(room.abandonment.take());
        if room.seats.iter().any(|seat| matches!(seat.occupancy, Occupancy::Held(_))) {
            return;
        }
        if !room.seats.iter().any(|seat| seat.occupancy == Occupancy::Awaited) {
            self.judge_absentees(match_id, |_| true);
            return self.close_room(match_id);
        }
        let life = self.rules.empty_room_life.max(self.rules.room_ticket_life);
        room.abandonment = Some(self.alarms.set(self.now + life, Alarm::RoomAbandoned(match_id)));
    }

    fn order_room(&mut self, match_id: MatchId, order: RoomOrder) {
        let shard = self.relay_matches.get(match_id).shard;
        self.outputs.push(Output::Room { shard, order });
    }
}
