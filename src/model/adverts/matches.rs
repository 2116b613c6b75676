//! The match that is played from an advert, and its record.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::view::{AdvertSettings, Peer};
use super::{Advert, AdvertEvent, Automatch};
use crate::ids::{MatchId, QueueId, UserId};
use crate::input::Caller;
use crate::lobbies::MatchRecord;
use crate::records::Request;
use crate::refusal::Refusal;
use crate::results::{Case, Claim, MatchKey, fill_teams};
use crate::rules::Game;
use crate::timestamp::Timestamp;
use crate::world::{DONE, Outcome, World};

const STARTED: i32 = 1;

/// What is stored with the match besides what every match has, as JSON.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AdvertDetails {
    pub match_type: i32,
    pub players_max: usize,
    pub options: String,
    pub slots: String,
    pub races: Vec<(UserId, i32)>,
    pub queue: Option<QueueId>,
    /// A queue has made it, and nothing shows yet that it was played.
    pub is_tentative: bool,
}

impl AdvertDetails {
    pub fn of(case: &Case) -> Self {
        case.details.as_deref().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    pub fn race_of(&self, user: UserId) -> i32 {
        self.races.iter().find(|own| own.0 == user).map_or(-1, |own| own.1)
    }
}

impl AdvertSettings {
    pub(super) fn close(&mut self) {
        (self.state, self.is_visible, self.is_joinable) = (STARTED, false, false);
    }
}

/// The first of the `peers` hosts.
fn draft_record(
    id: MatchId,
    settings: &AdvertSettings,
    peers: &[Peer],
    automatch: Option<&Automatch>,
    at: Timestamp,
    is_tentative: bool,
) -> MatchRecord {
    let players = peers.iter().filter(|peer| peer.role.is_playing);
    let details = AdvertDetails {
        match_type: settings.match_type,
        players_max: settings.players_max,
        options: settings.options.clone(),
        slots: settings.slots.clone(),
        races: players.clone().map(|peer| (peer.profile.user, peer.role.race)).collect(),
        queue: automatch.map(|automatch| automatch.queue.id),
        is_tentative,
    };
    let teams = fill_teams(players.clone().map(|peer| peer.role.team).collect());
    let teams =
        players.zip(teams).map(|(peer, team)| (peer.profile.user, Default::default(), Some(team)));
    MatchRecord {
        id,
        game: Game::Rlink,
        queue: details.queue,
        host: peers.first().map(|peer| peer.profile.user),
        name: settings.description.clone(),
        map: Some(settings.map.clone()),
        match_type: None,
        ladder: automatch.and_then(|automatch| automatch.ladder.clone()),
        started_at: at,
        players: teams.collect(),
        details: serde_json::to_string(&details).ok(),
        end: None,
    }
}

impl Advert {
    /// A custom game is recorded only for those who joined it themselves.
    fn draft_record(&self, at: Timestamp) -> MatchRecord {
        let mut peers = self.view.peers.clone();
        peers.retain(|peer| self.automatch.is_some() || self.attendance.has(peer.profile.user));
        draft_record(self.id, &self.view.settings, &peers, self.automatch.as_deref(), at, false)
    }
}

impl Automatch {
    fn draft_record(
        &self,
        advert: Option<&Advert>,
        at: Timestamp,
        is_tentative: bool,
    ) -> MatchRecord {
        let mut settings = advert.map(|own| (*own.view.settings).clone()).unwrap_or_default();
        self.impose_on(&mut settings);
        draft_record(self.id, &settings, &self.peers, Some(self), at, is_tentative)
    }

    /// Only a duel can be, since any other concession would rate players who have had no say.
    fn is_conceded_by(&self, user: UserId, claim: &Claim) -> bool {
        let Claim::Winners { winners, .. } = claim else { return false };
        let team_of = |user| self.role_of(user).map(|role| role.team);
        let teams = Vec::from_iter(winners.iter().filter_map(|&winner| team_of(winner)));
        self.peers.len() == 2
            && !teams.is_empty()
            && team_of(user).is_some_and(|own| !teams.contains(&own))
    }
}

impl World {
    pub(super) fn set_advert_state(
        &mut self,
        from: Caller,
        user: UserId,
        number: u32,
        state: i32,
    ) -> Outcome {
        let advert = self.adverts.hosted_by(user, number)?;
        if advert.view.started_at.is_some() {
            return DONE;
        } else if state != STARTED || advert.party.is_some() {
            Arc::make_mut(&mut advert.edit().settings).state = state;
            return DONE;
        }
        // A peer who was only added may have inherited the advert.
        advert.attendance.note_join(user);
        let automatch = advert.automatch.clone();
        Refusal::NoPlayers
            .unless(self.adverts.has_whole_roster(&self.adverts.by_number[&number]))?;
        self.check_not_stopping()?;
        for peer in automatch.iter().flat_map(|automatch| &automatch.peers) {
            if self.adverts.get(number)?.view.peer(peer.profile.user).is_none() {
                self.seat_peer(peer.profile.user, number, peer.role);
            }
        }
        let record = self.adverts.get(number)?.draft_record(self.clock);
        Refusal::NoPlayers.unless(!record.players.is_empty())?;
        self.ask(from, Request::SaveMatch(record.clone()), move |world, ()| {
            world.note_start(record);
            let view = world.adverts.get(number)?.view.clone();
            world.tell(view.users(), AdvertEvent::Started(view.clone()));
            DONE
        })
    }

    /// The host may never say that it has started, and a crash must not lose it.
    pub(super) fn announce_automatch(&mut self, automatch: Arc<Automatch>) {
        self.save_record(automatch.draft_record(None, self.clock, true), move |world| {
            let guests = Vec::from_iter(automatch.users().skip(1));
            world.tell(guests, AdvertEvent::Matched(automatch));
        });
    }

    /// For a match that the store now has.
    fn note_start(&mut self, record: MatchRecord) {
        self.unsaved.forget_record(record.id.number());
        for (user, ..) in &record.players {
            if let Ok(visitor) = self.adverts.visitor(*user) {
                visitor.polling.unstarted.take_if(|own| own.id == record.id);
            }
        }
        let Ok(advert) = self.adverts.get(record.id.number()) else { return self.save_end(record) };
        let view = advert.edit();
        view.started_at = Some(record.started_at);
        Arc::make_mut(&mut view.settings).close();
        advert.record = Some(record);
    }

    /// Stores a queue's match that nobody has gone from, so that it can be reported whoever goes
    /// later. The advert stays open, since its host may still start it.
    pub(crate) fn end_join_time(&mut self, id: MatchId) {
        let number = id.number();
        let Some(advert) = self.adverts.by_number.get(&number) else { return };
        let is_due = advert.record.is_none() && self.adverts.has_whole_roster(advert);
        let Some(automatch) = advert.automatch.clone().filter(|_| is_due) else { return };
        let record = automatch.draft_record(Some(advert), self.clock, false);
        for user in automatch.users() {
            self.touch_fully(user);
            if let Ok(visitor) = self.adverts.visitor(user) {
                visitor.polling.unstarted.take_if(|own| own.id == id);
            }
        }
        self.save_record(record.clone(), |_| {});
        self.adverts.by_number.entry(number).and_modify(|advert| advert.record = Some(record));
    }

    /// A player's report shows that a match which is only taken as played did start.
    fn start_if_reported(&mut self, user: UserId, number: u32) {
        if let Some(Advert { view, automatch: Some(automatch), record: Some(record), .. }) =
            self.adverts.by_number.get(&number)
            && view.started_at.is_none()
            && automatch.role_of(user).is_some()
        {
            let (automatch, record) = (automatch.clone(), record.clone());
            self.note_start(record);
            for player in automatch.users() {
                self.adverts.visitors.entry(player).and_modify(|own| own.polling.forget(number));
            }
        }
    }

    /// A host may never say that a queue's match has started. It is then taken as played once a
    /// player concedes it, or if everyone has stayed past the time for joining. An earlier claim
    /// of victory counts for nothing, or it would win a match that fell through.
    pub(super) fn report_advert(
        &mut self,
        from: Caller,
        user: UserId,
        number: u32,
        claim: Claim,
    ) -> Outcome {
        let (key, polling) = (MatchKey::Number(number), &mut self.adverts.visitor(user)?.polling);
        let Some(automatch) = polling.unstarted.clone().filter(|own| own.id.number() == number)
        else {
            polling.forget(number);
            self.start_if_reported(user, number);
            return self.report(from, user, key, claim);
        };
        let advert = self.adverts.by_number.get(&number);
        let has_lasted = advert.is_some_and(|advert| {
            advert.attendance.is_join_time_over(self.now) && self.adverts.has_whole_roster(advert)
        });
        if !has_lasted && !automatch.is_conceded_by(user, &claim) {
            return DONE;
        }
        let record = automatch.draft_record(advert, self.clock, false);
        self.ask(from, Request::SaveMatch(record.clone()), move |world, ()| {
            world.note_start(record);
            for player in automatch.users() {
                world.adverts.visitors.entry(player).and_modify(|own| own.polling.forget(number));
            }
            world.report(from, user, key, claim)
        })
    }

    pub(crate) fn advert_record(&self, user: UserId) -> Option<MatchRecord> {
        self.adverts.by_number.get(&self.adverts.visitors.get(&user)?.lobby?)?.record.clone()
    }
}
