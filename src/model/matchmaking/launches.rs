//! From an autohost's battle being chosen to its game running.
//!
//! The host is given the map and settings, and lets the players in. Once they have all synced it is
//! told to start. The ready check lasts until it has, so any failure leaves them in their places.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::ready_checks::CheckId;
use super::starts::Fixture;
use crate::alarms::Alarm;
use crate::ids::{LobbyId, Person, UserId};
use crate::output::{Cancellation, Push, QueueExit};
use crate::world::{DONE, Outcome, World};

/// For letting the players in, and again for starting the game.
const HOST_PATIENCE: Duration = Duration::from_secs(15);
const ORDER_INTERVAL: Duration = Duration::from_secs(3);
const REVIEW_INTERVAL: Duration = Duration::from_secs(1);
const KICK_MEMORY: Duration = Duration::from_hours(1);
const ANSWERS_KEPT: usize = 4;
const ANSWER_BYTES_MAX: usize = 256;

#[derive(Debug)]
pub(super) struct Launch {
    check: CheckId,
    host: Person,
    fixture: Fixture,
    /// Those whom the host has yet to let in.
    awaited: Vec<UserId>,
    /// Set while only the host holds the start up.
    host_deadline: Option<Instant>,
    next_order: Instant,
    /// The host's last words, for the log.
    answers: VecDeque<String>,
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
enum HostFailure {
    #[error("it refused its orders")]
    RefusedOrders,
    #[error("it refused a player")]
    RefusedPlayer(UserId),
    #[error("it did not let the players in")]
    DidNotAdmit,
    #[error("no player could sync with it")]
    NobodySynced,
    #[error("it did not start the game")]
    DidNotStart,
    #[error("it started a game before the players were in")]
    StartedEarly,
    #[error("its battle closed")]
    Closed,
}

impl Launch {
    fn players(&self) -> impl Iterator<Item = UserId> {
        self.fixture.seats.iter().map(|seat| seat.person.id)
    }

    fn note_answer(&mut self, text: &str) {
        if self.answers.len() == ANSWERS_KEPT {
            self.answers.pop_front();
        }
        self.answers.push_back(text[..text.floor_char_boundary(ANSWER_BYTES_MAX)].to_owned());
    }
}

impl World {
    pub(super) fn begin_launch(&mut self, id: CheckId, battle: LobbyId, fixture: Fixture) {
        let deadline = self.now + HOST_PATIENCE;
        let check = self.check_mut(id);
        (check.battle, check.deadline) = (Some(battle), deadline);
        for leader in check.teams.concat() {
            self.matchmaking.search_mut(leader).is_excused = false;
        }
        let view = self.lobbies.view(battle);
        let host = view.host.clone().expect("an autohost's battle has a host");
        self.reserve_battle(battle, fixture.rules.id);
        // The map goes first, so that the players' first word on their sync is about it.
        let (map, settings) = (fixture.map.clone(), fixture.rules.settings.clone());
        self.push([host.id], Push::HostReserved { map, settings });
        let players = Vec::from_iter(fixture.seats.iter().map(|seat| seat.person.id));
        let launch = Launch {
            check: id,
            host: host.clone(),
            fixture,
            awaited: players.clone(),
            host_deadline: Some(deadline),
            next_order: self.now,
            answers: VecDeque::new(),
        };
        self.matchmaking.launches.insert(battle, launch);
        for user in players {
            if view.settings.vets_joins {
                self.ask_host_about(host.id, user);
            } else {
                self.seat_player(battle, user);
            }
        }
        self.review_launch(battle);
    }

    /// Returns whether the host's answer to a join request was about a player of a launch.
    pub(crate) fn hear_admission(
        &mut self,
        battle: LobbyId,
        user: UserId,
        refusal: Option<&str>,
    ) -> bool {
        let launch = self.matchmaking.launches.get_mut(&battle);
        let Some(launch) = launch.filter(|launch| launch.awaited.contains(&user)) else {
            return false;
        };
        if let Some(reason) = refusal {
            launch.note_answer(reason);
            self.fail_launch(battle, HostFailure::RefusedPlayer(user));
        } else {
            self.seat_player(battle, user);
            self.review_launch(battle);
        }
        true
    }

    fn seat_player(&mut self, battle: LobbyId, user: UserId) {
        let Some(launch) = self.matchmaking.launches.get_mut(&battle) else { return };
        launch.awaited.retain(|&other| other != user);
        if launch.awaited.is_empty() {
            launch.host_deadline = None;
            let deadline = self.now + launch.fixture.rules.autohosts.sync_time;
            self.matchmaking.checks.entry(launch.check).and_modify(|own| own.deadline = deadline);
        }
        let seat = (0..).zip(&launch.fixture.seats).find(|(_, seat)| seat.person.id == user);
        if let Some((number, team)) = seat.map(|(number, seat)| (number, seat.team)) {
            self.assign_place(battle, user, number, team);
        }
    }

    pub(super) fn hear_autohost(
        &mut self,
        host: UserId,
        text: String,
        is_refusal: bool,
    ) -> Outcome {
        let battle = self.hosted_lobby(host)?;
        if let Some(launch) = self.matchmaking.launches.get_mut(&battle) {
            launch.note_answer(&text);
            if is_refusal {
                self.fail_launch(battle, HostFailure::RefusedOrders);
            }
        }
        DONE
    }

    /// Orders the start, gives up, or goes on waiting.
    pub(crate) fn review_launch(&mut self, battle: LobbyId) {
        let Some(launch) = self.matchmaking.launches.get_mut(&battle) else { return };
        let (id, now, is_seated) = (launch.check, self.now, launch.awaited.is_empty());
        let is_synced = |player| self.presence.user(player).view.slot.is_synced == Some(true);
        let is_in_game = |player| self.presence.user(player).view.status.is_in_game;
        let can_start = is_seated && launch.players().all(|one| is_synced(one) && !is_in_game(one));
        if is_seated {
            launch.host_deadline =
                can_start.then(|| launch.host_deadline.unwrap_or(now + HOST_PATIENCE));
        }
        match launch.host_deadline {
            Some(deadline) if deadline <= now => {
                let failure =
                    if is_seated { HostFailure::DidNotStart } else { HostFailure::DidNotAdmit };
                return self.fail_launch(battle, failure);
            }
            None if self.matchmaking.checks[&id].deadline <= now => {
                // If nobody has synced, the host's content may be to blame.
                let can_sync = launch.players().any(is_synced);
                let is_late =
                    |&player: &UserId| is_in_game(player) || can_sync && !is_synced(player);
                return match Vec::from_iter(launch.players().filter(is_late))[..] {
                    [] => self.fail_launch(battle, HostFailure::NobodySynced),
                    ref late => self.fail_ready_check(id, late, late, QueueExit::NotSynced),
                };
            }
            _ if can_start && launch.next_order <= now => {
                launch.next_order = now + ORDER_INTERVAL;
                let host = launch.host.id;
                self.push([host], Push::StartOrdered);
            }
            _ => {}
        }
        let alarm = self.alarms.set(now + REVIEW_INTERVAL, Alarm::LaunchDue(battle));
        let earlier = self.check_mut(id).alarm.replace(alarm);
        self.alarms.cancel(earlier);
    }

    /// For when the host of a reserved battle has gone in game.
    pub(crate) fn complete_launch(&mut self, battle: LobbyId) {
        if self.matchmaking.launches.get(&battle).is_some_and(|launch| !launch.awaited.is_empty()) {
            return self.fail_launch(battle, HostFailure::StartedEarly);
        }
        if let Some(Launch { check, fixture, .. }) = self.matchmaking.launches.remove(&battle) {
            let check = self.end_searches(check, &fixture.seats);
            self.take_table(&check, battle, fixture);
        }
        self.start_match_now(battle);
    }

    pub(crate) fn note_battle_closing(&mut self, battle: LobbyId) {
        self.fail_launch(battle, HostFailure::Closed);
    }

    /// A player can provoke a kick by flooding the battle, so only the first is the host's doing.
    pub(crate) fn note_kick(&mut self, battle: LobbyId, player: UserId) {
        if self.matchmaking.launches.contains_key(&battle) {
            self.matchmaking.kicks.retain(|_, until| self.now < *until);
            if self.matchmaking.kicks.insert(player, self.now + KICK_MEMORY).is_none() {
                self.fail_launch(battle, HostFailure::RefusedPlayer(player));
            }
        }
    }

    fn fail_launch(&mut self, battle: LobbyId, failure: HostFailure) {
        let Some(launch) = self.matchmaking.launches.remove(&battle) else { return };
        let Launch { check, host, fixture, answers, .. } = launch;
        let player =
            if let HostFailure::RefusedPlayer(player) = failure { Some(player) } else { None };
        tracing::warn!(
            host = host.name,
            queue = &*fixture.rules.name,
            player = player.map(|player| player.0),
            answers = Vec::from(answers).join(" | "),
            "an autohost failed to start a match, and rests for {} s: {failure}",
            self.rules.host_rest.as_secs(),
        );
        if let HostFailure::NobodySynced = failure {
            // Or two players who never sync could keep every host from everyone.
            fixture.seats.iter().for_each(|seat| self.rest_host(host.id, Some(seat.person.id)));
        } else {
            self.rest_host(host.id, player);
        }
        self.cancel_ready_check(check, Cancellation::HostFailed);
    }
}
