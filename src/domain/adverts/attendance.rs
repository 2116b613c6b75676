//! Who came to an advert of their own accord, and who is to blame if a queue's match never starts.

use std::time::{Duration, Instant};

use super::Advert;
use crate::domain::ids::UserId;
use crate::domain::world::World;

/// How long the host of a queue's match must wait for the others.
const JOIN_TIME: Duration = Duration::from_secs(45);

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
    /// Someone whom a queue has put in its match is not there.
    pub(super) fn is_short_handed(&self) -> bool {
        let mut roster = self.automatch.iter().flat_map(|automatch| &automatch.peers);
        roster.any(|peer| !self.attendance.has(peer.profile.user))
    }
}

impl World {
    /// A host who leaves a queue's match before its start has dodged, unless let down by another.
    pub(super) fn judge_leaver(&mut self, user: UserId, number: u32) {
        let Some(advert) = self.adverts.by_number.get(&number) else { return };
        let Attendance { opened_at, has_anyone_left, .. } = advert.attendance;
        let is_let_down =
            advert.is_short_handed() && (has_anyone_left || opened_at + JOIN_TIME <= self.now);
        if let Some(automatch) = &advert.automatch
            && automatch.host() == user
            && advert.view.started_at.is_none()
            && !is_let_down
        {
            self.penalise_in(automatch.queue.id, user);
        }
    }
}
