//! Queueing by polls. A match is first only reserved: that is a ready check which its host alone
//! must answer, by creating the advert. So if the host fails, the others keep their places.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Advert;
use super::attendance::JOIN_TIME;
use super::view::{AdvertSettings, Peer, PeerRole, RelaySite};
use super::visitors::Visitor;
use crate::alarms::{Alarm, AlarmKey};
use crate::ids::{MatchId, QueueId, UserId};
use crate::matchmaking::{Fixture, PreferenceEdit, QueueRef};
use crate::output::RoomSeat;
use crate::refusal::Refusal;
use crate::world::World;

/// A search ends when none of its players has polled for this long.
const SILENCE_MAX: Duration = Duration::from_secs(30);

#[derive(Debug, Serialize, Deserialize)]
pub struct Poll {
    pub queues: Vec<QueueId>,
    pub preferences: PreferenceEdit,
    /// The advert of the caller's party. A player who is alone may name one that does not exist.
    pub party: Option<u32>,
    /// What each member of the party wants to play in each queue.
    pub races: Vec<(QueueId, UserId, i32)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PollAnswer {
    /// The caller's match, once it is their turn to know of it.
    pub found: Option<Arc<Automatch>>,
    /// Since the first poll of this search.
    pub waited: Duration,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Automatch {
    pub id: MatchId,
    pub queue: QueueRef,
    pub ladder: Option<Arc<str>>,
    pub team_count: u8,
    pub map: Arc<str>,
    pub region: Arc<str>,
    /// The first hosts.
    pub peers: Vec<Peer>,
}

#[derive(Debug, Default)]
pub struct Polling {
    /// For when the player will have been silent too long.
    pub(super) alarm: Option<AlarmKey>,
    /// Their last poll is recent, and their party has not stopped since.
    pub(super) is_active: bool,
    /// A poll has told them that they host the match that is reserved.
    pub(super) knows_of_hosting: bool,
    pub(super) races: Vec<(QueueId, i32)>,
    /// The advert that the player's polls are answered with.
    pub(super) matched: Option<u32>,
    /// The first poll since the player last stopped, fell silent or went on from a match.
    pub(super) began_at: Option<Instant>,
    /// The advert that they were matched to, until they leave it or go on to something else.
    pub(super) expected_in: Option<u32>,
    /// Their latest match, until it is started or taken as played.
    pub(super) unstarted: Option<Arc<Automatch>>,
    /// Sent before the advert exists.
    pub(super) platform_session: u64,
}

impl Polling {
    /// The player is done with that advert, and their next poll starts a search.
    pub(super) fn forget(&mut self, number: u32) {
        self.expected_in.take_if(|own| *own == number);
        if self.matched.take_if(|own| *own == number).is_some() {
            self.began_at = None;
        }
    }
}

impl Automatch {
    /// That of its advert, whichever queue it came from.
    pub const MATCH_TYPE: i32 = 19;

    pub fn site(&self) -> RelaySite {
        RelaySite { region: self.region.clone(), is_lan: false }
    }

    pub fn team_size(&self) -> usize {
        self.peers.len() / usize::from(self.team_count)
    }

    pub fn role_of(&self, user: UserId) -> Option<PeerRole> {
        self.peers.iter().find(|peer| peer.profile.user == user).map(|peer| peer.role)
    }

    pub(super) fn users(&self) -> impl Iterator<Item = UserId> {
        self.peers.iter().map(|peer| peer.profile.user)
    }

    pub fn host(&self) -> UserId {
        self.peers[0].profile.user
    }

    pub(super) fn impose_on(&self, settings: &mut AdvertSettings) {
        (settings.match_type, settings.players_max) = (Self::MATCH_TYPE, self.peers.len());
        (settings.map, settings.is_joinable) = (self.map.to_string(), true);
    }
}

impl World {
    pub(super) fn poll(&mut self, user: UserId, poll: Poll) -> Result<PollAnswer, Refusal> {
        let party = poll.party.and_then(|number| self.adverts.by_number.get(&number));
        let is_foreign =
            |advert: &Advert| advert.party.is_some() && advert.view.peer(user).is_none();
        Refusal::NotInParty.unless(!party.is_some_and(is_foreign))?;
        let found = self.answer_poll(user, poll)?;
        let polling = &mut self.adverts.visitor(user)?.polling;
        polling.is_active = true;
        polling.knows_of_hosting |= found.as_ref().is_some_and(|found| found.host() == user);
        let waited = self.now - *polling.began_at.get_or_insert(self.now);
        self.expect_next_poll(user);
        Ok(PollAnswer { found, waited })
    }

    fn answer_poll(&mut self, user: UserId, poll: Poll) -> Result<Option<Arc<Automatch>>, Refusal> {
        let matched = self.adverts.visitor(user)?.polling.matched;
        let advert = matched.and_then(|number| self.adverts.by_number.get(&number));
        // The host may start before the next poll of a player who does not join.
        let is_awaiting = |Advert { view, attendance, .. }: &&Advert| {
            view.started_at.is_none()
                || !attendance.has(user) && !attendance.is_join_time_over(self.now)
        };
        if let Some(advert) = advert.filter(is_awaiting) {
            return Ok(advert.automatch.clone());
        } else if let Some(automatch) = self.reservation_of(user) {
            return Ok(Some(automatch.clone()).filter(|automatch| automatch.host() == user));
        }
        self.judge_absentee(user);
        let members = self.searchers_with(user);
        for &member in &members {
            let own = Vec::from_iter(
                poll.races.iter().filter(|race| race.1 == member).map(|race| (race.0, race.2)),
            );
            let polling = &mut self.adverts.visitor(member)?.polling;
            polling.expected_in = None;
            if polling.matched.take().is_some() {
                polling.began_at = None;
            }
            if !own.is_empty() {
                polling.races = own;
            }
        }
        self.keep_searching(user, &members, &poll.queues, poll.preferences).map(|()| None)
    }

    /// Clients also send this once they have their match, and then it must not call that off.
    pub(super) fn stop_polling(&mut self, user: UserId, is_final: bool) -> Result<(), Refusal> {
        let polling = &mut self.adverts.visitor(user)?.polling;
        polling.matched = None;
        let knows_of_hosting = polling.knows_of_hosting;
        for member in self.searchers_with(user) {
            let polling = &mut self.adverts.visitor(member)?.polling;
            (polling.is_active, polling.began_at) = (false, None);
        }
        let host = self.reservation_of(user).map(|automatch| automatch.host());
        if !host.is_some_and(|host| if host == user { knows_of_hosting } else { is_final }) {
            self.drop_search(user);
        }
        Ok(())
    }

    pub(super) fn expect_next_poll(&mut self, user: UserId) {
        if let Ok(visitor) = self.adverts.visitor(user) {
            let alarm = self.alarms.set(self.now + SILENCE_MAX, Alarm::PollMissed(user));
            self.alarms.cancel(visitor.polling.alarm.replace(alarm));
        }
    }

    pub(crate) fn note_missed_poll(&mut self, user: UserId) {
        if self.reservation_of(user).is_some() {
            return self.expect_next_poll(user);
        }
        if let Ok(Polling { alarm, is_active, matched, began_at, .. }) =
            self.adverts.visitor(user).map(|visitor| &mut visitor.polling)
        {
            (*alarm, *is_active, *matched, *began_at) = (None, false, None, None);
        }
        if !self.searchers_with(user).into_iter().any(|member| self.is_polling(member)) {
            self.drop_search(user);
        }
    }

    fn is_polling(&self, user: UserId) -> bool {
        self.adverts.visitors.get(&user).is_some_and(|visitor| visitor.polling.is_active)
    }

    /// Only a poll can tell a player that they host, so the first seat goes to one who polls.
    pub(crate) fn seat_a_poller_first(&self, seats: &mut [RoomSeat]) {
        seats.swap(0, seats.iter().position(|seat| self.is_polling(seat.person.id)).unwrap_or(0));
    }

    pub(crate) fn reserve_automatch(&mut self, fixture: &Fixture) -> Arc<Automatch> {
        let (id, rules) = (self.new_match_id(), &fixture.rules);
        let peer = |seat: &RoomSeat| {
            let visitor = self.adverts.visitors.get_mut(&seat.person.id)?;
            (visitor.polling.platform_session, visitor.polling.knows_of_hosting) = (0, false);
            let race = visitor
                .polling
                .races
                .iter()
                .find(|race| race.0 == rules.id)
                .map_or(0, |race| race.1);
            let role = PeerRole { race, team: seat.team.into(), is_playing: true };
            Some(Peer { profile: visitor.presence.profile.clone(), role })
        };
        Arc::new(Automatch {
            id,
            queue: fixture.queue(),
            ladder: rules.ladder.clone(),
            team_count: rules.shape.team_count,
            map: fixture.map.clone(),
            region: fixture.region.clone().unwrap_or_default(),
            peers: fixture.seats.iter().filter_map(peer).collect(),
        })
    }

    /// The number of the match whose advert the user is to create.
    pub(super) fn reserved_for(&self, user: UserId) -> Option<u32> {
        self.reservation_of(user).filter(|own| own.host() == user).map(|own| own.id.number())
    }

    /// The host's settings follow at once.
    pub(crate) fn open_automatch(&mut self, automatch: Arc<Automatch>) {
        let (id, host, mut settings) = (automatch.id, automatch.host(), AdvertSettings::default());
        automatch.impose_on(&mut settings);
        self.open_advert(id, host, settings, automatch.site(), automatch.peers[0].role, false);
        self.alarms.set(self.now + JOIN_TIME, Alarm::JoinTimeOver(id));
        let users = Vec::from_iter(automatch.users());
        for &user in &users {
            self.expect_next_poll(user);
            if let Ok(Visitor { polling, .. }) = self.adverts.visitor(user) {
                (polling.matched, polling.expected_in) = (Some(id.number()), Some(id.number()));
                polling.unstarted = Some(automatch.clone());
            }
        }
        let platform_session = self.adverts.visitors[&host].polling.platform_session;
        let Ok(advert) = self.adverts.get(id.number()) else { return };
        (advert.automatch, advert.edit().platform_session) =
            (Some(automatch.clone()), platform_session);
        self.announce_automatch(automatch);
    }
}
