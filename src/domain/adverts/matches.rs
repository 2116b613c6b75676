//! The match that is played from an advert, and its record.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::view::AdvertSettings;
use super::{Advert, AdvertEvent};
use crate::domain::ids::{QueueId, UserId};
use crate::domain::input::Caller;
use crate::domain::lobbies::MatchRecord;
use crate::domain::records::Request;
use crate::domain::refusal::Refusal;
use crate::domain::results::{Case, fill_teams};
use crate::domain::rules::Game;
use crate::domain::timestamp::Timestamp;
use crate::domain::world::{DONE, Outcome, World};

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

impl Advert {
    fn draft_record(&self, at: Timestamp) -> MatchRecord {
        let (view, automatch) = (&self.view, self.automatch.as_deref());
        let players = view.peers.iter().filter(|peer| self.attendance.has(peer.profile.user));
        let players = players.filter(|peer| peer.role.is_playing);
        let details = AdvertDetails {
            match_type: view.settings.match_type,
            players_max: view.settings.players_max,
            options: view.settings.options.clone(),
            slots: view.settings.slots.clone(),
            races: players.clone().map(|peer| (peer.profile.user, peer.role.race)).collect(),
            queue: automatch.map(|automatch| automatch.queue.id),
        };
        let teams = fill_teams(players.clone().map(|peer| peer.role.team).collect());
        let teams = players
            .zip(teams)
            .map(|(peer, team)| (peer.profile.user, Default::default(), Some(team)));
        MatchRecord {
            id: self.id,
            game: Game::Rlink,
            queue: details.queue,
            host: Some(view.host()),
            name: view.settings.description.clone(),
            map: Some(view.settings.map.clone()),
            match_type: None,
            ladder: automatch.and_then(|automatch| automatch.ladder.clone()),
            started_at: at,
            players: teams.collect(),
            details: serde_json::to_string(&details).ok(),
            end: None,
        }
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
        let record = advert.draft_record(self.clock);
        Refusal::NoPlayers.unless(!record.players.is_empty() && !advert.is_short_handed())?;
        self.check_not_stopping()?;
        self.ask(from, Request::SaveMatch(record.clone()), move |world, ()| {
            let advert = world.adverts.get(number)?;
            let view = advert.edit();
            view.started_at = Some(record.started_at);
            Arc::make_mut(&mut view.settings).close();
            advert.record = Some(record);
            let view = advert.view.clone();
            world.tell(view.users(), AdvertEvent::Started(view.clone()));
            DONE
        })
    }

    pub(in crate::domain) fn advert_record(&self, user: UserId) -> Option<MatchRecord> {
        self.adverts.by_number.get(&self.adverts.visitors.get(&user)?.lobby?)?.record.clone()
    }
}
