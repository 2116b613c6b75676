//! Who has come to a room, who has left it, and who never came.

use muster_model::{Attendance, Case, MatchId, RoomOrder};
use serde::{Deserialize, Serialize};

use super::{Occupancy, Place, Room, Scope, Seat, order};
use crate::context::Timer;
use crate::{penalties, results};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Participation {
    Expected,
    /// The player has not come, and is not to blame.
    Excused,
    NoShow,
    Playing,
    Gone,
}

impl Room {
    fn has_anyone_come(&self) -> bool {
        let has_come = |own| matches!(own, Participation::Playing | Participation::Gone);
        self.seats.iter().any(|seat| has_come(seat.participation))
    }
}

pub fn note_arrival(cx: &mut impl Scope, place @ (id, number): Place) {
    let seat = cx.rooms_mut().edit_seat(place);
    let earlier = std::mem::replace(&mut seat.participation, Participation::Playing);
    let user = seat.person.id;
    if !matches!(earlier, Participation::Expected | Participation::Playing) {
        results::record_attendance(cx, id, user, Attendance::Present);
    }
    let timer = cx.rooms_mut().edit(id).return_timers.remove(&number);
    cx.cancel(timer);
    judge_forfeits(cx, id);
}

/// A player who has dropped has as long to come back as a ticket lasts.
pub fn note_departure(cx: &mut impl Scope, place @ (id, number): Place) {
    let Room { details, seats, .. } = &cx.rooms().by_match[&id];
    let Seat { ref person, team, occupancy, participation, .. } = *cx.rooms().seat(place);
    let (user, queue) = (person.id, details.queue.id);
    if participation != Participation::Playing {
        if participation == Participation::Expected {
            results::record_attendance(cx, id, user, Attendance::Left);
        }
        return judge_forfeits(cx, id);
    }
    let plays_on = |one: &Seat| one.team != team && one.participation == Participation::Playing;
    let is_early = seats.iter().any(plays_on) && cx.nodes().stop_at(details.shard).is_none();
    cx.rooms_mut().edit_seat(place).participation = Participation::Gone;
    results::record_departure(cx, id, user, is_early, move |cx| {
        match cx.rooms().find(id).map(|_| cx.rooms().seat(place).participation) {
            Some(Participation::Playing) => {}
            Some(_) if occupancy == Occupancy::Awaited => {
                let penalty = Timer::PenaliseDropOut { room: id, queue, user };
                let timer = cx.after(cx.rules().room_ticket_life, penalty);
                let earlier = cx.rooms_mut().edit(id).return_timers.insert(number, timer);
                cx.cancel(earlier);
            }
            _ => penalties::penalise_leave(cx, queue, user),
        }
    });
}

/// Tells the room's players not to wait for those whose tickets have run out.
pub fn stop_waiting_for_arrivals(cx: &mut impl Scope, match_id: MatchId) {
    let Some(room) = cx.rooms().by_match.get(&match_id) else { return };
    let missing =
        (0..=u8::MAX).zip(&room.seats).filter(|own| own.1.occupancy == Occupancy::Awaited);
    for seat in Vec::from_iter(missing.map(|(number, _)| number)) {
        order(cx, match_id, RoomOrder::Vacate { match_id, seat, dropped: true });
    }
    judge_absentees(cx, match_id, |_| true);
}

/// Those who have given up their seats need not be waited for.
fn judge_forfeits(cx: &mut impl Scope, id: MatchId) {
    if cx.rooms().by_match[&id].has_anyone_come() {
        judge_absentees(cx, id, |seat| seat.occupancy == Occupancy::Forfeited);
    }
}

/// If nobody has come, the server may have been out of reach, and so nobody is a no-show.
pub(super) fn judge_absentees(cx: &mut impl Scope, id: MatchId, is_due: fn(&Seat) -> bool) {
    let room = &cx.rooms().by_match[&id];
    let (queue, is_stopping) =
        (room.details.queue.id, cx.nodes().stop_at(room.details.shard).is_some());
    let is_blamed = room.has_anyone_come() && !room.is_decided && !is_stopping;
    let mut absent = Vec::new();
    for seat in &mut cx.rooms_mut().edit(id).seats {
        if seat.participation == Participation::Expected && is_due(seat) {
            seat.participation =
                if is_blamed { Participation::NoShow } else { Participation::Excused };
            absent.push(seat.person.id);
        }
    }
    for user in absent {
        match is_blamed {
            true => results::record_no_show(cx, id, queue, user),
            false => results::record_attendance(cx, id, user, Attendance::Left),
        }
    }
}

pub fn note_result(cx: &mut impl Scope, case: &Case) {
    if let Some(room) = cx.rooms_mut().by_match.get_mut(&case.match_id) {
        room.is_decided = case.places().is_some()
            && case.decision().is_some_and(|outcome| case.is_confirmed(outcome));
    }
}

/// The store takes a new world's rooms for gone, but a cluster's rooms play on through a failover.
pub fn record_seated_players(cx: &mut impl Scope, rooms: Vec<MatchId>) {
    for id in rooms {
        let seated = cx.rooms().by_match[&id].seats.iter().filter(|seat| seat.is_held());
        for user in Vec::from_iter(seated.map(|seat| seat.person.id)) {
            results::record_attendance(cx, id, user, Attendance::Present);
        }
    }
}
