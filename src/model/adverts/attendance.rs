//! Who came to an advert of their own accord, and who is to blame if a queue's match never starts.

use std::time::{Duration, Instant};

use super::{Advert, Adverts};
use crate::ids::UserId;
use crate::results;
use crate::world::World;

/// How long the host of a queue's match must wait for the others.
pub(super) const JOIN_TIME: Duration = Duration::from_secs(45);
/// A host may linger in the lobby and then dodge. After a match has been taken as played for this
/// long, it is a game that they leave.
const LINGER_TIME: Duration = Duration::from_mins(2);

#[derive(Debug)]
pub(super) struct Attendance {
    opened_at: Instant,
    /// Not those whom the host has only added, or a host could make anyone lose a match.
    joined: Vec<UserId>,
    has_anyone_left: bool,
}

impl Attendance {
    pub fn new(joined: Vec<UserId>, now: Instant) -> Self {
        Self { opened_at: now, joined, has_anyone_left: false }
    }

    pub fn has(&self, user: UserId) -> bool {
        self.joined.contains(&user)
    }

    pub fn is_join_time_over(&self, now: Instant) -> bool {
        self.opened_at + JOIN_TIME <= now
    }

    pub fn note_join(&mut self, user: UserId) {
        if !self.has(user) {
            self.joined.push(user);
        }
    }

    pub fn note_leave(&mut self, user: UserId) {
        self.joined.retain(|&other| other != user);
        self.has_anyone_left = true;
    }
}

impl Advert {
    /// Someone whom a queue has put in its match has not joined.
    fn is_short_handed(&self) -> bool {
        let mut roster = self.automatch.iter().flat_map(|automatch| &automatch.peers);
        roster.any(|peer| !self.attendance.has(peer.profile.user))
    }
}

impl Adverts {
    /// Whether every player of a queue's match is a peer or is still expected. Clients may go
    /// straight to the relay, and never join the advert.
    pub(super) fn has_whole_roster(&self, advert: &Advert) -> bool {
        let is_expected = |user| {
            let visitor = self.visitors.get(&user);
            visitor.is_some_and(|own| own.polling.expected_in == Some(advert.view.number))
        };
        let mut roster = advert.automatch.iter().flat_map(|automatch| automatch.users());
        roster.all(|user| advert.view.peer(user).is_some() || is_expected(user))
    }
}

impl World {
    /// For a player who turns to something else. A queue's match may be waiting for them.
    pub(super) fn judge_absentee(&mut self, user: UserId) {
        let expected = self.adverts.visitors.get(&user).and_then(|own| own.polling.expected_in);
        if let Some(number) = expected.filter(|&number| self.is_only_expected(user, number)) {
            self.judge_leaver(user, number);
        }
    }

    /// Whoever leaves a queue's match before its start is a no-show, unless let down by another.
    pub(super) fn judge_leaver(&mut self, user: UserId, number: u32) {
        let Some(advert) = self.adverts.by_number.get(&number) else { return };
        let (record, view) = (advert.record.clone(), advert.view.clone());
        if let Some(record) = &record
            && (view.started_at.is_some() || self.clock.since(record.started_at) >= LINGER_TIME)
        {
            let stays = |other| record.queue.is_some() && view.peer(other).is_some();
            return self.record_lobby_departure(record, user, stays);
        }
        let Some(automatch) = advert.automatch.clone() else { return };
        let is_join_time_over = advert.attendance.is_join_time_over(self.now);
        let is_let_down = !self.adverts.has_whole_roster(advert)
            || advert.is_short_handed() && (advert.attendance.has_anyone_left || is_join_time_over);
        // Only the host can start it, so the others need wait no longer than the time for joining.
        let is_to_blame = !is_let_down && (automatch.host() == user || !is_join_time_over);
        match record {
            None if is_to_blame => self.record_no_show(automatch.id, automatch.queue.id, user),
            None => {}
            // It may yet be reported, so this is no proof that they did not play.
            Some(record) => {
                self.record_attendance(record.id, user, results::Attendance::Left);
                if is_to_blame {
                    self.penalise_in(automatch.queue.id, user);
                }
            }
        }
    }
}
