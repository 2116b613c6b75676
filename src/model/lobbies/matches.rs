//! The matches that are played from a lobby, and their records.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::allowance::Allowance;
use crate::ids::{LobbyId, MatchId, QueueId, UserId};
use crate::input::Caller;
use crate::output::Push;
use crate::records::Request;
use crate::refusal::Refusal;
use crate::results::{MatchKey, MatchOutcome};
use crate::rules::Game;
use crate::timestamp::Timestamp;

use crate::world::{DONE, Outcome, World};

const STARTS: Allowance = Allowance(1000, Duration::from_hours(24));

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MatchRecord {
    pub id: MatchId,
    pub game: Game,
    pub queue: Option<QueueId>,
    pub host: Option<UserId>,
    pub name: String,
    pub map: Option<String>,
    pub match_type: Option<String>,
    /// With none, it is not rated.
    pub ladder: Option<Arc<str>>,
    pub started_at: Timestamp,
    /// Each player with their UUID and team.
    pub players: Vec<(UserId, Uuid, Option<i32>)>,
    /// JSON that the match's game wants kept. Saving the match again may replace it.
    pub details: Option<String>,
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

impl MatchResult {
    /// A host must name a winner, and so names no team of the match to mean a draw.
    fn outcome(&self, record: &MatchRecord) -> MatchOutcome {
        if !self.ended_normally {
            MatchOutcome::NoContest
        } else if record.players.iter().any(|&(_, _, team)| team == Some(self.winning_team)) {
            MatchOutcome::Ranking(vec![self.winning_team])
        } else {
            MatchOutcome::Draw
        }
    }
}

impl World {
    pub(crate) fn new_match_id(&mut self) -> MatchId {
        self.last_match_number = self.last_match_number % MatchId::NUMBER_MAX + 1;
        MatchId::new(self.last_match_number, self.random_bytes())
    }

    /// Every match is kept for good, so a host, and all hosts at an address, may start only so many.
    pub(crate) fn spend_start(
        &mut self,
        host: UserId,
        from: Option<Caller>,
    ) -> Result<(), Refusal> {
        self.ration((host, from), STARTS, |world| &mut world.lobbies.starts)
    }

    pub(super) fn start_hosted_match(&mut self, from: Caller, id: LobbyId) -> Outcome {
        Refusal::MatchOngoing.unless(self.lobbies.get(id).ongoing.is_none())?;
        self.check_not_stopping()?;
        let record = self.draft_record(id);
        Refusal::NoPlayers.unless(!record.players.is_empty())?;
        self.spend_start(self.presence.user_behind(from)?, Some(from))?;
        self.ask(from, Request::SaveMatch(record.clone()), move |world, ()| {
            // Another of the host's connections may have been quicker.
            let lobby = world.lobbies.find(id).ok_or(Refusal::NotInLobby)?;
            Refusal::MatchOngoing
                .unless(lobby.ongoing.is_none() && lobby.view.match_id == record.id)?;
            world.begin_match(id, record);
            DONE
        })
    }

    /// If the result can be neither stored nor kept the match goes on, and the host can report it again.
    pub(super) fn end_hosted_match(
        &mut self,
        from: Caller,
        id: LobbyId,
        result: &MatchResult,
    ) -> Outcome {
        let record = self.lobbies.get(id).ongoing.clone().ok_or(Refusal::NoOngoingMatch)?;
        let (match_id, outcome) = (record.id, result.outcome(&record));
        let end = Some(MatchEnd { at: self.clock, result: Some(result.clone()) });
        let host = self.presence.user_behind(from)?;
        let request = self.testify(
            host,
            MatchKey::Id(match_id),
            Some(MatchRecord { end, ..record }),
            outcome,
        );
        // The match ends even if the host's word on it comes too late to count.
        self.ask_for_hearing(from, request, move |world, hearing| {
            let is_ongoing = world.lobbies.ongoing_match(Some(id)) == Some(match_id);
            if is_ongoing {
                world.finish_match(id);
            }
            hearing.into_iter().for_each(|(_, docket)| world.follow(docket));
            Refusal::NoOngoingMatch.unless(is_ongoing || world.lobbies.find(id).is_none())?;
            DONE
        })
    }

    /// Where members connect to the host's engine, its being in game is the only sign of a match.
    pub(crate) fn follow_host_status(&mut self, user: UserId) {
        let Ok(id) = self.hosted_lobby(user) else { return };
        let (lobby, is_in_game) =
            (self.lobbies.view(id), self.presence.user(user).view.status.is_in_game);
        match (lobby.settings.engine.is_some(), is_in_game, lobby.is_playing) {
            (true, true, false) if lobby.is_reserved() => self.complete_launch(id),
            (true, true, false) if self.spend_start(user, None).is_ok() => self.start_match_now(id),
            (true, false, true) => self.end_match_without_result(id),
            _ => {}
        }
    }

    pub(crate) fn start_match_now(&mut self, id: LobbyId) {
        let record = self.draft_record(id);
        if !record.players.is_empty() {
            // The host's game runs already, but nobody hears the match's number before it is stored.
            let match_id = record.id;
            self.set_ongoing(id, record.clone());
            self.save_record(record, move |world| {
                if world.lobbies.ongoing_match(Some(id)) == Some(match_id) {
                    world.announce_start(id);
                }
            });
        }
    }

    /// A room tracks its own players, and a player who is in an engine's game plays on.
    pub(super) fn note_player_leaving(&mut self, id: LobbyId, user: UserId) {
        let lobby = self.lobbies.get(id);
        // After a restart, it may be the server that has lost them.
        let must_stay = !lobby.is_resumed && lobby.assigned.iter().any(|own| own.0 == user);
        let view = lobby.view.clone();
        let plays_on =
            view.settings.engine.is_some() && self.presence.user(user).view.status.is_in_game;
        if view.host.is_some()
            && !plays_on
            && let Some(record) = self.lobbies.ongoing_record(id)
        {
            let stays = |other| must_stay && view.audience().any(|one| one == other);
            self.record_lobby_departure(&record, user, stays);
        }
    }

    pub(super) fn end_match_without_result(&mut self, id: LobbyId) {
        if let Some(record) = self.lobbies.get(id).ongoing.clone() {
            self.save_end(record);
            self.finish_match(id);
        }
    }

    pub(crate) fn save_end(&mut self, record: MatchRecord) {
        let end = Some(MatchEnd { at: self.clock, result: None });
        self.save_record(MatchRecord { end, ..record }, |_| {});
    }

    fn draft_record(&self, id: LobbyId) -> MatchRecord {
        let lobby = self.lobbies.view(id);
        let players = lobby
            .audience()
            .map(|id| &self.presence.user(id).view)
            .filter(|user| user.slot.is_player);
        let players =
            Vec::from_iter(players.map(|user| (user.person.id, user.person.uuid, user.slot.team)));
        let assigned = &self.lobbies.by_number[&id.number()].assigned;
        let is_as_matched = players.len() == assigned.len()
            && players
                .iter()
                .all(|&(user, _, team)| team.is_some_and(|team| assigned.contains(&(user, team))));
        let is_rated = lobby.settings.is_rated
            || lobby.host.as_ref().is_some_and(|own| self.is_rated_host(own));
        let is_fair = has_equal_teams(players.iter().map(|player| player.2));
        let ladder = match self.queue_of(&lobby) {
            Some(queue) => queue.ladder.clone().filter(|_| is_as_matched),
            None => self.rules.custom_ladder.clone().filter(|_| is_rated && is_fair),
        };
        let ladder = ladder.filter(|_| self.is_unaided(id, players.iter().map(|player| player.0)));
        MatchRecord {
            id: lobby.match_id,
            game: lobby.game,
            queue: lobby.queue,
            host: lobby.host_id(),
            name: lobby.settings.name.clone(),
            map: lobby.settings.map.clone(),
            match_type: lobby.settings.match_type.clone(),
            ladder,
            started_at: self.clock,
            players,
            details: None,
            end: None,
        }
    }

    /// For a match whose record has been saved.
    pub(crate) fn begin_match(&mut self, id: LobbyId, record: MatchRecord) {
        self.set_ongoing(id, record);
        self.announce_start(id);
    }

    fn set_ongoing(&mut self, id: LobbyId, record: MatchRecord) {
        if let Some(host) = record.host {
            self.end_search(host, host);
        }
        self.lobbies.get(id).ongoing = Some(record);
        self.update_lobby(id, |view| view.is_playing = true);
    }

    fn announce_start(&mut self, id: LobbyId) {
        let Some(record) = &self.lobbies.get(id).ongoing else { return };
        let (match_id, is_rated) = (record.id, record.ladder.is_some());
        self.push(
            self.lobbies.audience(Some(id)),
            Push::MatchStarted { lobby: id, match_id, is_rated },
        );
    }

    fn finish_match(&mut self, id: LobbyId) {
        let (view, next) = (self.lobbies.view(id), self.new_match_id());
        let match_id = view.match_id;
        let lobby = self.lobbies.get(id);
        lobby.assigned.clear();
        if let Some(MatchRecord { players, started_at, .. }) = lobby.ongoing.take() {
            let length = self.clock.since(started_at);
            for (player, ..) in players {
                self.update_time_played(player, |played| played + length);
            }
        }
        self.note_match_over(match_id);
        self.push(self.lobbies.audience(Some(id)), Push::MatchEnded { lobby: id, match_id });
        self.update_lobby(id, |view| {
            (view.is_playing, view.match_id, view.queue) = (false, next, None)
        });
        if view.is_borrowed() {
            self.release_battle(id);
        }
    }
}

/// There are at least two, and every player is on one.
fn has_equal_teams(teams: impl Iterator<Item = Option<i32>>) -> bool {
    let mut teams = Vec::from_iter(teams);
    teams.sort_unstable();
    let sizes = Vec::from_iter(teams.chunk_by(PartialEq::eq).map(<[_]>::len));
    !teams.contains(&None) && sizes.len() > 1 && sizes.iter().all(|&size| size == sizes[0])
}
