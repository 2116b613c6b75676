//! Queueing by polls. A match that is found is reserved until its host creates its advert.

use std::sync::Arc;
use std::time::{Duration, Instant};

use muster_model::{
    AdvertSettings, Age, Automatch, Peer, PeerRole, Poll, PollAnswer, QueueId, Refusal, RoomSeat,
    UserId,
};
use serde::{Deserialize, Serialize};
use serde_with::As;

use super::attendance::JOIN_TIME;
use super::{Advert, AdvertPlayer, Scope, attendance, matches, membership};
use crate::context::{Timer, TimerKey};
use crate::{matchmaking, parties, results};

/// A search ends when none of its players has polled for this long.
const SILENCE_MAX: Duration = Duration::from_secs(30);

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Polling {
    /// Fires when the player has been silent for too long.
    pub timer: Option<TimerKey>,
    /// The player's last poll is recent, and their party has not stopped since.
    pub is_active: bool,
    /// A poll has told the player that they host the match that is reserved.
    pub knows_of_hosting: bool,
    pub races: Vec<(QueueId, i32)>,
    /// The advert that the player's polls are answered with.
    pub matched: Option<u32>,
    /// The first poll since the player last stopped, fell silent or went on from a match.
    #[serde(with = "As::<Option<Age>>")]
    pub began_at: Option<Instant>,
    /// The advert that the player was matched to, until they leave it or go on to something else.
    pub expected_in: Option<u32>,
    /// The player's latest match, until it is started or taken as played.
    pub unstarted: Option<Arc<Automatch>>,
    /// A host sends this before the advert exists.
    pub platform_session: u64,
}

impl Polling {
    /// The player is done with that advert, and their next poll starts a search.
    pub fn forget(&mut self, number: u32) {
        self.expected_in.take_if(|own| *own == number);
        if self.matched.take_if(|own| *own == number).is_some() {
            self.began_at = None;
        }
    }
}

pub fn poll(cx: &mut impl Scope, user: UserId, poll: Poll) -> Result<PollAnswer, Refusal> {
    let party = poll.party.and_then(|number| cx.adverts().get(number).ok());
    let is_foreign = |advert: &Advert| advert.party.is_some() && advert.view.peer(user).is_none();
    Refusal::NotInParty.unless(!party.is_some_and(is_foreign))?;
    let (found, now) = (find_match(cx, user, poll)?, cx.now());
    let polling = &mut cx.adverts_mut().edit_player(user)?.polling;
    polling.is_active = true;
    polling.knows_of_hosting |= found.as_ref().is_some_and(|found| found.host() == user);
    let waited = now - *polling.began_at.get_or_insert(now);
    expect_next_poll(cx, user);
    Ok(PollAnswer { found, waited })
}

/// Returns the user's match if they may know of it, and else keeps their party searching.
fn find_match(
    cx: &mut impl Scope,
    user: UserId,
    poll: Poll,
) -> Result<Option<Arc<Automatch>>, Refusal> {
    let matched = cx.adverts().player(user)?.polling.matched;
    // The host may start before the next poll of a player who does not join.
    let awaits_user = |Advert { view, turnout, .. }: &&Advert| {
        view.started_at.is_none() || !turnout.has(user) && !turnout.is_join_time_over(cx.now())
    };
    if let Some(advert) = matched.and_then(|one| cx.adverts().get(one).ok()).filter(awaits_user) {
        return Ok(advert.automatch.clone());
    } else if let Some(automatch) = matchmaking::reservation_of(cx, user) {
        return Ok(Some(automatch.clone()).filter(|automatch| automatch.host() == user));
    }
    attendance::judge_absentee(cx, user);
    let members = parties::members_with(cx, user);
    for &member in &members {
        let races = poll.races.iter().filter(|race| race.1 == member);
        let races = Vec::from_iter(races.map(|&(queue, _, race)| (queue, race)));
        let polling = &mut cx.adverts_mut().edit_player(member)?.polling;
        polling.expected_in = None;
        if polling.matched.take().is_some() {
            polling.began_at = None;
        }
        if !races.is_empty() {
            polling.races = races;
        }
    }
    matchmaking::keep_searching(cx, user, &members, &poll.queues, poll.preferences).map(|()| None)
}

/// Clients also send this once they have their match, and then it must not call that off.
pub fn stop_polling(cx: &mut impl Scope, user: UserId, is_final: bool) -> Result<(), Refusal> {
    let polling = &mut cx.adverts_mut().edit_player(user)?.polling;
    polling.matched = None;
    let knows_of_hosting = polling.knows_of_hosting;
    for member in parties::members_with(cx, user) {
        let polling = &mut cx.adverts_mut().edit_player(member)?.polling;
        (polling.is_active, polling.began_at) = (false, None);
    }
    let host = matchmaking::reservation_of(cx, user).map(|automatch| automatch.host());
    if !host.is_some_and(|host| if host == user { knows_of_hosting } else { is_final }) {
        matchmaking::drop_search(cx, user);
    }
    Ok(())
}

pub fn expect_next_poll(cx: &mut impl Scope, user: UserId) {
    if let Ok(player) = cx.adverts().player(user) {
        cx.cancel(player.polling.timer);
        let timer = cx.after(SILENCE_MAX, Timer::NoteSilentPoller(user));
        cx.adverts_mut().change_polling(user, |own| own.timer = Some(timer));
    }
}

pub fn note_silence(cx: &mut impl Scope, user: UserId) {
    if matchmaking::reservation_of(cx, user).is_some() {
        return expect_next_poll(cx, user);
    }
    cx.adverts_mut().change_polling(user, |own| {
        (own.is_active, own.matched, own.began_at) = (false, None, None)
    });
    if !parties::members_with(cx, user).into_iter().any(|member| is_polling(cx, member)) {
        matchmaking::drop_search(cx, user);
    }
}

fn is_polling(cx: &impl Scope, user: UserId) -> bool {
    cx.adverts().player(user).is_ok_and(|player| player.polling.is_active)
}

/// Only a poll can tell a player that they host, so the host is the first player who polls.
pub fn choose_host(cx: &mut impl Scope, mut seats: Vec<RoomSeat>) {
    let host = seats.iter().position(|seat| is_polling(cx, seat.person.id));
    seats.swap(0, host.unwrap_or(0));
    let (plan, id) = (matchmaking::plan_polled_match(cx, seats), results::new_match_id(cx));
    let peer = |seat: &RoomSeat| {
        let AdvertPlayer { presence, polling, .. } =
            cx.adverts_mut().edit_player(seat.person.id).ok()?;
        (polling.platform_session, polling.knows_of_hosting) = (0, false);
        let race = polling.races.iter().find(|own| own.0 == plan.rules.id).map_or(0, |own| own.1);
        let role = PeerRole { race, team: seat.team.into(), is_playing: true };
        Some(Peer { profile: presence.profile.clone(), role })
    };
    let automatch = Automatch {
        id,
        queue: plan.queue(),
        ladder: plan.rules.ladder.clone(),
        team_count: plan.rules.shape.team_count,
        map: plan.map.clone(),
        region: plan.region.clone().unwrap_or_default(),
        peers: plan.seats.iter().filter_map(peer).collect(),
    };
    matchmaking::reserve(cx, Arc::new(automatch));
}

/// The number of the match whose advert the user is to create.
pub fn reserved_for(cx: &impl Scope, user: UserId) -> Option<u32> {
    matchmaking::reservation_of(cx, user)
        .filter(|own| own.host() == user)
        .map(|own| own.id.number())
}

/// Creates the advert of a match that its host has accepted. The host's settings follow at once.
pub fn open_automatch(cx: &mut impl Scope, automatch: Arc<Automatch>) {
    let (id, host, mut settings) = (automatch.id, automatch.host(), AdvertSettings::default());
    automatch.apply_to(&mut settings);
    membership::open(cx, id, host, settings, automatch.site(), automatch.peers[0].role, false);
    cx.after(JOIN_TIME, Timer::EndJoinTime(id));
    for user in automatch.users() {
        expect_next_poll(cx, user);
        cx.adverts_mut().change_polling(user, |own| {
            (own.matched, own.expected_in) = (Some(id.number()), Some(id.number()));
            own.unstarted = Some(automatch.clone());
        });
    }
    let session = cx.adverts().players[&host].polling.platform_session;
    let Ok(advert) = cx.adverts_mut().edit(id.number()) else { return };
    (advert.automatch, advert.view_mut().platform_session) = (Some(automatch.clone()), session);
    matches::announce_automatch(cx, automatch);
}
