//! Who has come to a room, who has left it, and who never came.

use serde::{Deserialize, Serialize};

use super::{Occupancy, Seat};
use crate::alarms::Alarm;
use crate::ids::MatchId;
use crate::results::{Attendance, Case};
use crate::world::World;

type Place = (MatchId, u8);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Visit {
    Expected,
    /// Has not come, and is not to blame.
    #[default]
    Excused,
    Missed,
    Present,
    Over,
}

impl Seat {
    fn has_come(&self) -> bool {
        matches!(self.visit, Visit::Present | Visit::Over)
    }
}

impl World {
    pub(super) fn note_arrival(&mut self, place @ (match_id, number): Place) {
        let seat = self.relay_matches.seat(place);
        let (user, earlier) = (seat.person.id, std::mem::replace(&mut seat.visit, Visit::Present));
        if !matches!(earlier, Visit::Expected | Visit::Present) {
            self.record_attendance(match_id, user, Attendance::Present);
        }
        self.alarms.cancel(self.relay_matches.get(match_id).return_alarms.remove(&number));
        self.judge_forfeits(match_id);
    }

    /// A player who has dropped has as long to come back as a ticket lasts.
    pub(super) fn note_departure(&mut self, place @ (match_id, number): Place) {
        let room = self.relay_matches.get(match_id);
        let Seat { person, team, occupancy, visit, .. } = room.seats[usize::from(number)].clone();
        let (user, queue, shard) = (person.id, room.queue.id, room.shard);
        if visit != Visit::Present {
            if visit == Visit::Expected {
                self.record_attendance(match_id, user, Attendance::Left);
            }
            return self.judge_forfeits(match_id);
        }
        let plays_on = |other: &Seat| other.team != team && other.visit == Visit::Present;
        let is_early = room.seats.iter().any(plays_on) && self.sites.stop_at(shard).is_none();
        self.relay_matches.seat(place).visit = Visit::Over;
        self.record_departure(match_id, user, is_early, move |world| {
            match world.relay_matches.matches.get_mut(&match_id) {
                Some(room) if room.seats[usize::from(number)].visit == Visit::Present => {}
                Some(room) if occupancy == Occupancy::Awaited => {
                    let time = world.now + world.rules.room_ticket_life;
                    let alarm = world.alarms.set(time, Alarm::ReturnDue(match_id, number));
                    world.alarms.cancel(room.return_alarms.insert(number, alarm));
                }
                _ => world.penalise_leave(queue, user),
            }
        });
    }

    pub(crate) fn give_up_on_return(&mut self, match_id: MatchId, number: u8) {
        if let Some(room) = self.relay_matches.matches.get_mut(&match_id) {
            room.return_alarms.remove(&number);
            let (queue, user) = (room.queue.id, room.seats[usize::from(number)].person.id);
            self.penalise_leave(queue, user);
        }
    }

    /// Those who have given up their seats need not be waited for.
    fn judge_forfeits(&mut self, match_id: MatchId) {
        if self.relay_matches.get(match_id).seats.iter().any(Seat::has_come) {
            self.judge_absentees(match_id, |seat| seat.occupancy == Occupancy::Forfeited);
        }
    }

    /// If nobody has come, the server may have been out of reach, and so nobody is a no-show.
    pub(super) fn judge_absentees(&mut self, match_id: MatchId, is_due: fn(&Seat) -> bool) {
        let Some(room) = self.relay_matches.matches.get_mut(&match_id) else { return };
        let is_blamed = room.seats.iter().any(Seat::has_come)
            && !room.is_decided
            && self.sites.stop_at(room.shard).is_none();
        let (queue, mut absent) = (room.queue.id, Vec::new());
        for seat in room.seats.iter_mut().filter(|own| own.visit == Visit::Expected && is_due(own))
        {
            seat.visit = if is_blamed { Visit::Missed } else { Visit::Excused };
            absent.push(seat.person.id);
        }
        for user in absent {
            if is_blamed {
                self.record_no_show(match_id, queue, user);
            } else {
                self.record_attendance(match_id, user, Attendance::Left);
            }
        }
    }

    pub(crate) fn note_room_result(&mut self, case: &Case) {
        if let Some(room) = self.relay_matches.matches.get_mut(&case.match_id) {
            room.is_decided = case.places().is_some()
                && case.decision().is_some_and(|outcome| case.is_confirmed(outcome));
        }
    }

    /// After a restart the store takes every room for gone, but a cluster's play on.
    pub(crate) fn record_seated_players(&mut self) {
        let rooms = Vec::from_iter(self.relay_matches.matches.keys().copied());
        rooms.into_iter().for_each(|match_id| self.record_seated_players_of(match_id));
    }

    pub(super) fn record_seated_players_of(&mut self, match_id: MatchId) {
        let seats = self.relay_matches.get(match_id).seats.iter();
        let seated = seats.filter(|seat| matches!(seat.occupancy, Occupancy::Held(_)));
        for user in Vec::from_iter(seated.map(|seat| seat.person.id)) {
            self.record_attendance(match_id, user, Attendance::Present);
        }
    }
}
