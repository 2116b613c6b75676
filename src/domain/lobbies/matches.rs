//! The matches that are played from a lobby, and their records.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::view::LobbySettings;
use crate::domain::ids::{LobbyId, MatchId, QueueId, UserId};
use crate::domain::input::Caller;
use crate::domain::output::{Push, QueueRef, RoomSeat};
use crate::domain::records::Request;
use crate::domain::refusal::Refusal;
use crate::domain::rules::Game;
use crate::domain::timestamp::Timestamp;
use crate::domain::user_view::{Cause, SlotEdit};
use crate::domain::world::{DONE, Outcome, World};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MatchRecord {
    pub id: MatchId,
    pub game: Game,
    pub queue: Option<QueueId>,
    pub host: Option<UserId>,
    pub name: String,
    pub map: Option<String>,
    pub match_type: Option<String>,
    pub is_rated: bool,
    pub started_at: Timestamp,
    /// Each player with their UUID and team.
    pub players: Vec<(UserId, Uuid, Option<i32>)>,
    pub end: Option<MatchEnd>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MatchEnd {
    pub at: Timestamp,
    pub result: Option<MatchResult>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MatchResult {
    pub winning_team: i32,
    pub ended_normally: bool,
    /// Those who left early, and after how many seconds.
    pub leavers: Vec<(Uuid, i64)>,
}

impl World {
    pub(super) fn new_match_id(&mut self) -> MatchId {
        self.last_match_number = self.last_match_number % MatchId::NUMBER_MAX + 1;
        MatchId::new(self.last_match_number, self.random_bytes())
    }

    pub(super) fn start_hosted_match(&mut self, from: Caller, id: LobbyId) -> Outcome {
        Refusal::MatchOngoing.unless(self.lobbies.get(id).ongoing.is_none())?;
        let record = self.draft_record(id);
        Refusal::NoPlayers.unless(!record.players.is_empty())?;
        self.ask(from, Request::SaveMatch(record.clone()), move |world, ()| {
            // Another of the host's connections may have been quicker.
            let lobby = world.lobbies.find(id).ok_or(Refusal::NotInLobby)?;
            Refusal::MatchOngoing
                .unless(lobby.ongoing.is_none() && lobby.view.match_id == record.id)?;
            world.begin_match(id, record);
            DONE
        })
    }

    /// If the result cannot be stored the match goes on, and the host can report it again.
    pub(super) fn end_hosted_match(
        &mut self,
        from: Caller,
        id: LobbyId,
        result: &MatchResult,
    ) -> Outcome {
        let record = self.lobbies.get(id).ongoing.clone().ok_or(Refusal::NoOngoingMatch)?;
        let (match_id, end) =
            (record.id, Some(MatchEnd { at: self.clock, result: Some(result.clone()) }));
        self.ask(from, Request::SaveMatch(MatchRecord { end, ..record }), move |world, ()| {
            match world.lobbies.ongoing_match(Some(id)) {
                Some(ongoing) if ongoing == match_id => world.finish_match(id),
                _ => Refusal::NoOngoingMatch.unless(world.lobbies.find(id).is_none())?,
            }
            DONE
        })
    }

    /// Where members connect to the host's engine, its being in game is the only sign of a match.
    pub(in crate::domain) fn follow_host_status(&mut self, user: UserId) {
        let Ok(id) = self.hosted_lobby(user) else { return };
        let (lobby, is_in_game) =
            (self.lobbies.view(id), self.presence.user(user).view.status.is_in_game);
        match (lobby.settings.engine.is_some(), is_in_game, lobby.is_playing) {
            (true, true, false) => self.start_match_now(id),
            (true, false, true) => self.end_match_without_result(id),
            _ => {}
        }
    }

    pub(in crate::domain) fn start_match_now(&mut self, id: LobbyId) {
        let record = self.draft_record(id);
        if !record.players.is_empty() {
            self.save(Request::SaveMatch(record.clone()));
            self.begin_match(id, record);
        }
    }

    pub(super) fn end_match_without_result(&mut self, id: LobbyId) {
        if let Some(record) = self.lobbies.get(id).ongoing.clone() {
            let end = Some(MatchEnd { at: self.clock, result: None });
            self.save(Request::SaveMatch(MatchRecord { end, ..record }));
            self.finish_match(id);
        }
    }

    fn draft_record(&self, id: LobbyId) -> MatchRecord {
        let lobby = self.lobbies.view(id);
        let players = lobby
            .audience()
            .map(|id| &self.presence.user(id).view)
            .filter(|user| user.slot.is_player);
        MatchRecord {
            id: lobby.match_id,
            game: lobby.game,
            queue: lobby.queue,
            host: lobby.host_id(),
            name: lobby.settings.name.clone(),
            map: lobby.settings.map.clone(),
            match_type: lobby.settings.match_type.clone(),
            is_rated: lobby.settings.is_rated,
            started_at: self.clock,
            players: players
                .map(|user| (user.person.id, user.person.uuid, user.slot.team))
                .collect(),
            end: None,
        }
    }

    fn begin_match(&mut self, id: LobbyId, record: MatchRecord) {
        let match_id = record.id;
        if let Some(host) = record.host {
            self.end_search(host, host);
        }
        self.lobbies.get(id).ongoing = Some(record);
        self.update_lobby(id, |view| view.is_playing = true);
        self.push(self.lobbies.audience(Some(id)), Push::MatchStarted { lobby: id, match_id });
    }

    fn finish_match(&mut self, id: LobbyId) {
        let (match_id, next) = (self.lobbies.view(id).match_id, self.new_match_id());
        let lobby = self.lobbies.get(id);
        (lobby.ongoing, lobby.assigned) = (None, Vec::new());
        self.push(self.lobbies.audience(Some(id)), Push::MatchEnded { lobby: id, match_id });
        self.update_lobby(id, |view| {
            (view.is_playing, view.match_id, view.queue) = (false, next, None)
        });
    }

    pub(in crate::domain) fn open_lobby_for_queue(
        &mut self,
        game: Game,
        host: Option<UserId>,
        queue: &QueueRef,
        map: &str,
    ) -> LobbyId {
        let settings = LobbySettings {
            name: queue.name.to_string(),
            is_locked: true,
            is_rated: true,
            match_type: Some(queue.name.to_string()),
            map: Some(map.to_owned()),
            ..LobbySettings::default()
        };
        self.open_lobby(game, host, settings, Some(queue.id))
    }

    /// The first seat's player hosts.
    pub(in crate::domain) fn start_player_hosted_match(
        &mut self,
        queue: &QueueRef,
        map: &str,
        seats: &[RoomSeat],
    ) {
        let host = seats[0].person.id;
        let id = self.open_lobby_for_queue(Game::Angen, Some(host), queue, map);
        self.welcome(id, host, None, false);
        (0..)
            .zip(seats)
            .for_each(|(number, seat)| self.assign_place(id, seat.person.id, number, seat.team));
        self.start_match_now(id);
    }

    /// An idle lobby of a bot's, with no players and room for `players`.
    pub(in crate::domain) fn find_autohost(&self, players: &[UserId]) -> Option<LobbyId> {
        let is_free = |lobby: &&super::Lobby| {
            let view = &lobby.view;
            let host = view
                .host_id()
                .filter(|host| !players.contains(host))
                .map(|host| self.presence.user(host));
            host.is_some_and(|host| host.view.status.is_bot && !host.view.status.is_in_game)
                && view.settings.engine.as_ref().is_some_and(|engine| {
                    !engine.is_replay && engine.players_max as usize >= players.len()
                })
                && view.players.is_empty()
                && lobby.assigned.is_empty()
        };
        self.lobbies.by_number.values().find(is_free).map(|lobby| lobby.view.id)
    }

    pub(in crate::domain) fn send_to_autohost(
        &mut self,
        id: LobbyId,
        queue: QueueId,
        map: Arc<str>,
        seats: &[RoomSeat],
    ) {
        self.update_lobby(id, |view| view.queue = Some(queue));
        (0..)
            .zip(seats)
            .for_each(|(number, seat)| self.assign_place(id, seat.person.id, number, seat.team));
        self.push(self.lobbies.view(id).host_id(), Push::HostInstructed { map });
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
        self.lobbies.get(id).assigned.push(user);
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
