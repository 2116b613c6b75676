//! Puts the players that a queue has matched into a lobby.

use std::sync::Arc;

use super::matches::MatchRecord;
use super::view::{LobbySettings, LobbyView};
use crate::JsonObject;
use crate::ids::{LobbyId, MatchId, UserId};
use crate::matchmaking::Fixture;
use crate::rules::{MatchHost, QueueRules};
use crate::user_view::{Cause, SlotEdit};
use crate::world::World;

impl World {
    /// For a room, or for a lobby that the first seat's player hosts.
    pub(crate) fn draft_fixture_record(&mut self, fixture: &Fixture) -> MatchRecord {
        let Fixture { rules, map, seats, .. } = fixture;
        let players =
            seats.iter().map(|one| (one.person.id, one.person.uuid, Some(one.team.into())));
        MatchRecord {
            id: self.new_match_id(),
            game: rules.game,
            queue: Some(rules.id),
            host: (rules.host == MatchHost::Player).then(|| seats[0].person.id),
            name: rules.name.to_string(),
            map: Some(map.to_string()),
            match_type: Some(rules.name.to_string()),
            ladder: rules.ladder.clone(),
            started_at: self.clock,
            players: players.collect(),
            details: None,
            end: None,
        }
    }

    pub(crate) fn open_lobby_for_queue(
        &mut self,
        host: Option<UserId>,
        fixture: &Fixture,
        match_id: MatchId,
    ) -> LobbyId {
        let rules = &fixture.rules;
        let settings = LobbySettings {
            name: rules.name.to_string(),
            options: JsonObject::new(&rules.settings),
            is_locked: true,
            is_rated: rules.ladder.is_some(),
            match_type: Some(rules.name.to_string()),
            map: Some(fixture.map.to_string()),
            ..LobbySettings::default()
        };
        self.open_lobby(rules.game, host, settings, Some((rules.id, match_id)))
    }

    /// The first seat's player hosts.
    pub(crate) fn start_player_hosted_match(
        &mut self,
        fixture: &Fixture,
        record: MatchRecord,
    ) -> LobbyId {
        let host = fixture.seats[0].person.id;
        let id = self.open_lobby_for_queue(Some(host), fixture, record.id);
        self.welcome(id, host, None, false);
        self.assign_places(id, fixture);
        self.begin_match(id, record);
        id
    }

    pub(super) fn queue_of(&self, lobby: &LobbyView) -> Option<Arc<QueueRules>> {
        self.rules.queues.iter().find(|queue| Some(queue.id) == lobby.queue).cloned()
    }

    fn assign_places(&mut self, id: LobbyId, fixture: &Fixture) {
        for (number, seat) in (0..).zip(&fixture.seats) {
            self.assign_place(id, seat.person.id, number, seat.team);
        }
    }

    pub(crate) fn assign_place(&mut self, id: LobbyId, user: UserId, number: i32, team: u8) {
        if self.presence.user(user).view.lobby != Some(id) {
            self.admit(id, user, None, false);
        }
        self.lobbies.get(id).assigned.push((user, team.into()));
        let (is_ready, is_player) = (Some(true), Some(true));
        let edit = SlotEdit {
            is_ready,
            is_player,
            number: Some(number),
            team: Some(team.into()),
            ..SlotEdit::default()
        };
        self.set_slot(id, user, Cause::Server, edit);
    }
}
