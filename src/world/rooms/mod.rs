//! Matches played in a relay room on this server: who holds each seat, and the tickets to them.

mod attendance;
mod records;
mod seats;

use std::sync::Arc;
use std::time::Instant;

use muster_model::{
    Age, ConnectionId, LobbyId, LobbyOverviewMember, MatchId, MatchKey, MatchOutcome, MatchPlan,
    MatchRecord, NodeId, Output, Person, QueueRef, Refusal, ResultState, RoomBroadcast, RoomKey,
    RoomOrder, StoreError, UserId,
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_with::{As, Same};

use self::attendance::Participation;
use crate::context::{Changes, Timer, TimerKey, TrackedMap};
use crate::{lobbies, nodes, results, store};

pub use self::attendance::{note_result, record_seated_players, stop_waiting_for_arrivals};
pub use self::records::{RoomRecord, close_lobbies_without_room, record, restore};
pub use self::seats::{forfeit_seat, note_vacated, offer_seat_again, redeem, rejoin};

pub trait Scope: lobbies::Scope {
    fn rooms(&self) -> &Rooms;
    fn rooms_mut(&mut self) -> &mut Rooms;
}

/// A room, and the number of a seat in it.
type Place = (MatchId, u8);

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Rooms {
    by_match: TrackedMap<MatchId, Room>,
    places: FxHashMap<UserId, Place>,
    /// The keys that have not been used, at most one for each seat, with their expiry.
    #[serde(with = "As::<FxHashMap<Same, (Same, Age)>>")]
    keys: FxHashMap<RoomKey, (UserId, Instant)>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Room {
    details: Details,
    seats: Vec<Seat>,
    /// Closes the room. It is set while nobody is in it.
    abandonment: Option<TimerKey>,
    /// The losers have confirmed a result, so nobody is kept waiting in the room.
    is_decided: bool,
    /// By seat, these penalise players who dropped out before there was a result.
    return_timers: FxHashMap<u8, TimerKey>,
}

/// What never changes about a room.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Details {
    pub match_id: MatchId,
    /// Holds the players who are online, for their chat and the match's record.
    pub lobby: LobbyId,
    pub shard: usize,
    queue: QueueRef,
    map: Arc<str>,
    region: Option<Arc<str>>,
    #[serde(default)]
    requires_sealing: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Seat {
    person: Person,
    team: u8,
    occupancy: Occupancy,
    key: Option<RoomKey>,
    /// The player asked for the key, and so means to use it.
    is_key_wanted: bool,
    participation: Participation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Occupancy {
    Awaited,
    Held(ConnectionId),
    /// The player closed their connection. They get a new ticket only by asking.
    Left,
    /// The player has gone on to another match.
    Forfeited,
}

impl Seat {
    fn is_held(&self) -> bool {
        matches!(self.occupancy, Occupancy::Held(_))
    }
}

impl Rooms {
    pub fn count(&self) -> usize {
        self.by_match.len()
    }

    pub fn ids(&self) -> impl Iterator<Item = MatchId> {
        self.by_match.keys().copied()
    }

    pub fn find(&self, id: MatchId) -> Option<&Details> {
        self.by_match.get(&id).map(|room| &room.details)
    }

    pub fn has_seat(&self, user: UserId) -> bool {
        self.places.contains_key(&user)
    }

    /// Whether the user is in a room whose match has no confirmed result, or is on their way to one.
    pub fn is_playing(&self, user: UserId) -> bool {
        self.places.get(&user).is_some_and(|&place| {
            self.seat(place).occupancy != Occupancy::Left && !self.by_match[&place.0].is_decided
        })
    }

    pub fn describe_seats(&self, id: MatchId) -> Option<Vec<LobbyOverviewMember>> {
        let member = |seat: &Seat| LobbyOverviewMember {
            person: seat.person.clone(),
            team: Some(seat.team.into()),
            is_player: true,
            is_connected: seat.is_held(),
        };
        Some(self.by_match.get(&id)?.seats.iter().map(member).collect())
    }

    pub fn take_changes(&mut self, changes: &mut Changes) {
        changes.rooms.extend(self.by_match.take_changed());
    }

    fn on(&self, node: NodeId) -> Vec<MatchId> {
        self.ids().filter(|id| NodeId::of_shard(self.by_match[id].details.shard) == node).collect()
    }

    fn edit(&mut self, id: MatchId) -> &mut Room {
        self.by_match.get_mut(&id).expect("seats end with their room")
    }

    fn seat(&self, (id, number): Place) -> &Seat {
        &self.by_match[&id].seats[usize::from(number)]
    }

    fn edit_seat(&mut self, (id, number): Place) -> &mut Seat {
        &mut self.edit(id).seats[usize::from(number)]
    }
}

pub fn open(cx: &mut impl Scope, plan: &MatchPlan, record: MatchRecord) {
    let (match_id, lobby) = (record.id, lobbies::open_for_queue(cx, plan, &record));
    let (map, region) = (plan.map.clone(), plan.region.clone());
    let shard = cx.nodes().shard_for_room(match_id, region.as_deref());
    let seats = plan.seats.iter().map(|seat| Seat {
        person: seat.person.clone(),
        team: seat.team,
        occupancy: Occupancy::Awaited,
        key: None,
        is_key_wanted: false,
        participation: Participation::Expected,
    });
    let (queue, requires_sealing) = (plan.queue(), plan.rules.requires_sealing);
    add(
        cx,
        Details { match_id, lobby, shard, queue, map, region, requires_sealing },
        seats.collect(),
    );
    let (queue, map) = (plan.rules.name.clone(), plan.map.clone());
    let broadcast = plan.rules.broadcast_rules.map(|broadcast_rules| RoomBroadcast {
        broadcast_rules,
        queue,
        map,
    });
    order(cx, match_id, RoomOrder::Open { match_id, seats: plan.seats.clone(), broadcast });

    plan.users().for_each(|user| lobbies::leave(cx, user));
    let view = lobbies::view_with(cx, lobby, plan.users().map(|user| cx.presence().person(user)));
    for (number, user) in (0..=u8::MAX).zip(plan.users()) {
        cx.rooms_mut().places.insert(user, (match_id, number));
        seats::issue_ticket(cx, (match_id, number), view.clone());
    }
    (0..)
        .zip(&plan.seats)
        .for_each(|(number, seat)| lobbies::seat_quietly(cx, lobby, seat, number));
    lobbies::begin_match(cx, lobby, record);
}

fn add(cx: &mut impl Scope, details: Details, seats: Vec<Seat>) {
    let id = details.match_id;
    nodes::add_seats(cx, details.shard, seats.len() as isize);
    results::set_has_room(cx, id, true);
    let (abandonment, is_decided, return_timers) = Default::default();
    cx.rooms_mut()
        .by_match
        .insert(id, Room { details, seats, abandonment, is_decided, return_timers });
    cx.after(cx.rules().room_ticket_life, Timer::StopWaitingForArrivals(id));
}

/// For a result that a player reports over their connection to the room.
pub fn report(cx: &mut impl Scope, (match_id, seat): Place, user: UserId, outcome: MatchOutcome) {
    let lobby = cx.rooms().find(match_id).map(|room| room.lobby);
    let ongoing = lobby.and_then(|id| cx.lobbies().ongoing_match(id)).cloned();
    let report = results::draft_report(cx, user, MatchKey::Id(match_id), ongoing, outcome.into());
    store::submit(cx, report, move |cx, answer| {
        let result = match &answer {
            Ok((case, _)) => case.clone().map(|case| case.state),
            Err(StoreError::Spooled) => Ok(ResultState::Claimed),
            Err(_) => Err(Refusal::Storage),
        };
        order(cx, match_id, RoomOrder::Receipt { match_id, seat, result });
        answer.into_iter().for_each(|(_, changes)| results::apply(cx, changes));
    });
}

pub fn warn_of_stop(cx: &mut impl Scope, node: NodeId) {
    cx.rooms().on(node).into_iter().for_each(|id| send_deadline(cx, id));
}

pub fn close_all_on(cx: &mut impl Scope, node: NodeId) {
    cx.rooms().on(node).into_iter().for_each(|id| close(cx, id));
}

/// A seat keeps its player's name after they have left, so an erasure must replace it.
pub fn rename(cx: &mut impl Scope, person: &Person) {
    for id in Vec::from_iter(cx.rooms().ids()) {
        let seats = &cx.rooms().by_match[&id].seats;
        if let Some(number) = seats.iter().position(|seat| seat.person.id == person.id) {
            cx.rooms_mut().edit(id).seats[number].person = person.clone();
        }
    }
}

/// Closes a room that everyone has left. One that only waits for players gets a deadline.
fn review(cx: &mut impl Scope, id: MatchId) {
    let timer = cx.rooms_mut().edit(id).abandonment.take();
    cx.cancel(timer);
    let seats = &cx.rooms().by_match[&id].seats;
    if seats.iter().any(Seat::is_held) {
        return;
    } else if !seats.iter().any(|seat| seat.occupancy == Occupancy::Awaited) {
        attendance::judge_absentees(cx, id, |_| true);
        return close(cx, id);
    }
    let life = cx.rules().empty_room_life.max(cx.rules().room_ticket_life);
    cx.rooms_mut().edit(id).abandonment = Some(cx.after(life, Timer::CloseRoom(id)));
}

pub fn close(cx: &mut impl Scope, match_id: MatchId) {
    order(cx, match_id, RoomOrder::Close { match_id });
    let Some(room) = cx.rooms_mut().by_match.remove(&match_id) else { return };
    results::set_has_room(cx, match_id, false);
    nodes::add_seats(cx, room.details.shard, -(room.seats.len() as isize));
    cx.cancel(room.abandonment);
    lobbies::close(cx, room.details.lobby);
    for seat in room.seats.iter().filter(|seat| seat.occupancy != Occupancy::Forfeited) {
        cx.rooms_mut().places.remove(&seat.person.id);
        seat.key.and_then(|key| cx.rooms_mut().keys.remove(&key));
    }
}

/// Tells the room when it will be closed, if its node is stopping.
fn send_deadline(cx: &mut impl Scope, match_id: MatchId) {
    if let Some(stop_at) = cx.nodes().stop_at(cx.rooms().by_match[&match_id].details.shard) {
        let seconds = (stop_at - cx.now()).as_secs().try_into().unwrap_or(u16::MAX);
        order(cx, match_id, RoomOrder::Deadline { match_id, seconds });
    }
}

/// An order for a room that has closed is dropped.
fn order(cx: &mut impl Scope, id: MatchId, order: RoomOrder) {
    if let Some(room) = cx.rooms().find(id) {
        cx.output(Output::Room { shard: room.shard, order });
    }
}
