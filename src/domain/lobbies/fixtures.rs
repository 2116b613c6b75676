//! Puts the players that a queue has matched into a lobby.

use std::sync::Arc;

use super::view::{LobbySettings, LobbyView};
use crate::domain::JsonObject;
use crate::domain::ids::{LobbyId, UserId};
use crate::domain::matchmaking::Fixture;
use crate::domain::rules::QueueRules;
use crate::domain::user_view::{Cause, SlotEdit};
use crate::domain::world::World;

impl World {
    pub(in crate::domain) fn open_lobby_for_queue(
        &mut self,
        host: Option<UserId>,
        fixture: &Fixture,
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
        self.open_lobby(rules.game, host, settings, Some(rules.id))
    }

    /// The first seat's player hosts.
    pub(in crate::domain) fn start_player_hosted_match(&mut self, fixture: &Fixture) -> LobbyId {
        let host = fixture.seats[0].person.id;
        let id = self.open_lobby_for_queue(Some(host), fixture);
        self.welcome(id, host, None, false);
        self.assign_places(id, fixture);
        self.start_match_now(id);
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

    pub(in crate::domain) fn assign_place(
        &mut self,
        id: LobbyId,
        user: UserId,
        number: i32,
        team: u8,
    ) {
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
