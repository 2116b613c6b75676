//! Who came to an advert of their own accord, and who is to blame if a queue's match never starts.

use std::time::{Duration, Instant};

use muster_model::{Age, Attendance, UserId};
use serde::{Deserialize, Serialize};
use serde_with::As;

use super::{Advert, Adverts, Scope};
use crate::{penalties, results};

/// How long the host of a queue's match must wait for the others.
pub const JOIN_TIME: Duration = Duration::from_secs(45);
/// A host may linger in the lobby and then dodge. Once a match has been taken as played for this
/// long, leaving it counts as leaving a game.
const LINGER_TIME: Duration = Duration::from_mins(2);

#[derive(Debug, Serialize, Deserialize)]
pub struct Turnout {
    #[serde(with = "As::<Age>")]
    opened_at: Instant,
    /// Leaves out those whom the host has only added, or a host could make anyone lose a match.
    joined: Vec<UserId>,
    has_anyone_left: bool,
}

impl Turnout {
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

impl Adverts {
    /// Whether every player of a queue's match is a peer or is still expected. Clients may go
    /// straight to the relay, and never join the advert.
    pub(super) fn has_whole_roster(&self, Advert { view, automatch, .. }: &Advert) -> bool {
        let mut roster = automatch.iter().flat_map(|automatch| automatch.users());
        roster.all(|user| {
            view.peer(user).is_some() || self.only_expected_in(user) == Some(view.number)
        })
    }

    /// The advert that a queue has matched the user to, if they have not joined it.
    pub(super) fn only_expected_in(&self, user: UserId) -> Option<u32> {
        let player = self.player(user).ok()?;
        player.polling.expected_in.filter(|&number| player.lobby != Some(number))
    }
}

/// For a player who turns to something else. A queue's match may be waiting for them.
pub fn judge_absentee(cx: &mut impl Scope, user: UserId) {
    cx.adverts()
        .only_expected_in(user)
        .into_iter()
        .for_each(|number| judge_leaver(cx, user, number));
}

/// Whoever leaves a queue's match before its start is a no-show, unless another has let them down.
pub fn judge_leaver(cx: &mut impl Scope, user: UserId, number: u32) {
    let Ok(advert @ Advert { turnout, .. }) = cx.adverts().get(number) else { return };
    let (record, view) = (advert.record.clone(), advert.view.clone());
    if let Some(record) = &record
        && (view.started_at.is_some() || cx.clock().since(record.started_at) >= LINGER_TIME)
    {
        let stays = |other| record.queue.is_some() && view.peer(other).is_some();
        return results::record_lobby_departure(cx, record, user, stays);
    }
    let Some(automatch) = advert.automatch.clone() else { return };
    let is_join_time_over = turnout.is_join_time_over(cx.now());
    let is_short_handed = automatch.users().any(|player| !turnout.has(player));
    let is_let_down = !cx.adverts().has_whole_roster(advert)
        || is_short_handed && (turnout.has_anyone_left || is_join_time_over);
    // Only the host can start the match, so the others need wait no longer than the time for joining.
    let is_to_blame = !is_let_down && (automatch.host() == user || !is_join_time_over);
    match record {
        None if is_to_blame => results::record_no_show(cx, automatch.id, automatch.queue.id, user),
        None => {}
        // The match may yet be reported, so this is no proof that the user did not play.
        Some(record) => {
            results::record_attendance(cx, record.id, user, Attendance::Left);
            if is_to_blame {
                penalties::penalise_late_dodge(cx, automatch.queue.id, user);
            }
        }
    }
}
