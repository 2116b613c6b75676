//! From the choice of an autohost's battle to its game running.
//!
//! The host is given the map and settings, and lets the players in. Once they have all synced it is
//! told to start. The ready check lasts until it has, so any failure leaves them in their places.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use muster_model::{
    Age, Caller, Cancellation, CheckId, LobbyId, MatchPlan, Person, Push, QueueExit, UserId,
    UserView,
};
use serde::{Deserialize, Serialize};
use serde_with::As;

use super::{Matchmaking, Scope, challenge, host_choice, ordered, ready_checks, starts};
use crate::context::{DONE, Outcome, Timer};
use crate::{lobbies, presence};

/// How long the host has to let the players in, and again to start the game.
const HOST_PATIENCE: Duration = Duration::from_secs(15);
const ORDER_INTERVAL: Duration = Duration::from_secs(3);
const REVIEW_INTERVAL: Duration = Duration::from_secs(1);
const KICK_MEMORY: Duration = Duration::from_hours(1);
const ANSWERS_KEPT: usize = 4;
const ANSWER_BYTES_MAX: usize = 256;

#[derive(Debug, Serialize, Deserialize)]
pub struct Launch {
    check: CheckId,
    host: Person,
    plan: MatchPlan,
    /// The players whom the host has yet to let in.
    awaited: Vec<UserId>,
    /// Set while only the host holds the start up.
    #[serde(with = "As::<Option<Age>>")]
    host_deadline: Option<Instant>,
    #[serde(with = "As::<Age>")]
    next_order: Instant,
    /// The host's last answers, for the log.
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
    fn note_answer(&mut self, text: &str) {
        if self.answers.len() == ANSWERS_KEPT {
            self.answers.pop_front();
        }
        self.answers.push_back(text[..text.floor_char_boundary(ANSWER_BYTES_MAX)].to_owned());
    }
}

fn launch_mut(cx: &mut impl Scope, battle: LobbyId) -> Option<&mut Launch> {
    cx.matchmaking_mut().launches.get_mut(&battle)
}

pub fn begin(cx: &mut impl Scope, id: CheckId, battle: LobbyId, plan: MatchPlan) {
    let (now, players) = (cx.now(), Vec::from_iter(plan.users()));
    let check = cx.matchmaking_mut().edit_check(id);
    (check.battle, check.deadline) = (Some(battle), now + HOST_PATIENCE);
    starts::take_excuses(cx, id);
    let view = cx.lobbies().view(battle);
    let host = view.host.clone().expect("an autohost's battle has a host");
    lobbies::reserve_battle(cx, battle, plan.rules.id);
    // The map goes first, so that the players' first word on their sync is about that map.
    let (map, settings) = (plan.map.clone(), plan.rules.settings.clone());
    presence::push(cx, [host.id], Push::HostReserved { map, settings });
    let launch = Launch {
        check: id,
        host: host.clone(),
        plan,
        awaited: players.clone(),
        host_deadline: Some(now + HOST_PATIENCE),
        next_order: now,
        answers: VecDeque::new(),
    };
    cx.matchmaking_mut().launches.insert(battle, launch);
    for user in players {
        match view.settings.vets_joins {
            true => lobbies::ask_host_about(cx, host.id, user),
            false => seat_player(cx, battle, user),
        }
    }
    review_launch(cx, battle);
}

/// The caller's battle, if a launch there waits for its host to let `user` in.
pub fn launch_awaiting(cx: &impl Scope, from: Caller, user: UserId) -> Option<LobbyId> {
    let battle = lobbies::hosted_by_caller(cx, from).ok()?.id;
    cx.matchmaking().launches.get(&battle)?.awaited.contains(&user).then_some(battle)
}

/// `refusal` is the host's reason, if it does not let the player in.
pub fn hear_admission(
    cx: &mut impl Scope,
    battle: LobbyId,
    user: UserId,
    refusal: Option<String>,
) -> Outcome {
    if let Some(reason) = refusal {
        launch_mut(cx, battle).into_iter().for_each(|launch| launch.note_answer(&reason));
        fail(cx, battle, HostFailure::RefusedPlayer(user));
    } else {
        seat_player(cx, battle, user);
        review_launch(cx, battle);
    }
    DONE
}

fn seat_player(cx: &mut impl Scope, battle: LobbyId, user: UserId) {
    let now = cx.now();
    let Some(launch) = launch_mut(cx, battle) else { return };
    let seat = (0..).zip(&launch.plan.seats).find(|(_, seat)| seat.person.id == user);
    let Some((number, team)) = seat.map(|(number, seat)| (number, seat.team)) else { return };
    launch.awaited.retain(|&other| other != user);
    if launch.awaited.is_empty() {
        launch.host_deadline = None;
        let (check, sync_time) = (launch.check, launch.plan.rules.autohosts.sync_time);
        cx.matchmaking_mut().edit_check(check).deadline = now + sync_time;
    }
    lobbies::assign_place(cx, battle, user, number, team);
}

pub fn hear_autohost(cx: &mut impl Scope, host: UserId, text: &str, is_refusal: bool) -> Outcome {
    let battle = lobbies::hosted_by(cx, host)?.id;
    launch_mut(cx, battle).into_iter().for_each(|launch| launch.note_answer(text));
    if is_refusal {
        fail(cx, battle, HostFailure::RefusedOrders);
    }
    DONE
}

/// Orders the start, gives up, or goes on waiting.
pub fn review_launch(cx: &mut impl Scope, battle: LobbyId) {
    let Some(launch) = cx.matchmaking().launches.get(&battle) else { return };
    let (id, now, is_seated) = (launch.check, cx.now(), launch.awaited.is_empty());
    let players = Vec::from_iter(launch.plan.users().map(|user| cx.presence().view(user).clone()));
    let is_synced = |player: &Arc<UserView>| player.slot.is_synced == Some(true);
    let can_start = is_seated && players.iter().all(|one| is_synced(one) && !one.status.is_in_game);
    let is_sync_overdue = cx.matchmaking().checks[&id].deadline <= now;
    let Some(launch) = launch_mut(cx, battle) else { return };
    if is_seated {
        launch.host_deadline =
            can_start.then(|| launch.host_deadline.unwrap_or(now + HOST_PATIENCE));
    }
    match launch.host_deadline {
        Some(deadline) if deadline <= now && is_seated => {
            return fail(cx, battle, HostFailure::DidNotStart);
        }
        Some(deadline) if deadline <= now => return fail(cx, battle, HostFailure::DidNotAdmit),
        None if is_sync_overdue => {
            // If nobody has synced, the host's content may be to blame.
            let can_sync = players.iter().any(is_synced);
            let late =
                players.iter().filter(|one| one.status.is_in_game || can_sync && !is_synced(one));
            return match Vec::from_iter(late.map(|one| one.person.id))[..] {
                [] => fail(cx, battle, HostFailure::NobodySynced),
                ref late => ready_checks::fail(cx, id, late, late, QueueExit::NotSynced),
            };
        }
        _ if can_start && launch.next_order <= now => {
            launch.next_order = now + ORDER_INTERVAL;
            let host = launch.host.id;
            presence::push(cx, [host], Push::StartOrdered);
        }
        _ => {}
    }
    ready_checks::set_timer(cx, id, REVIEW_INTERVAL, Timer::ReviewLaunch(battle));
}

/// For when the host of a reserved battle has gone in game.
pub fn complete_launch(cx: &mut impl Scope, battle: LobbyId) {
    if cx.matchmaking().launches.get(&battle).is_some_and(|launch| !launch.awaited.is_empty()) {
        return fail(cx, battle, HostFailure::StartedEarly);
    }
    if let Some(Launch { check, plan, .. }) = cx.matchmaking_mut().launches.remove(&battle) {
        let match_id = cx.lobbies().view(battle).match_id;
        ordered::answer(cx, check, Ok(match_id));
        let check = starts::end_searches(cx, check, &plan.seats);
        challenge::take_table(cx, &check, match_id, plan);
    }
    lobbies::start_running_match(cx, battle);
}

pub fn note_battle_closing(cx: &mut impl Scope, battle: LobbyId) {
    fail(cx, battle, HostFailure::Closed);
}

/// A player can provoke a kick by flooding the battle, so only their first is blamed on the host.
pub fn note_kick(cx: &mut impl Scope, battle: LobbyId, player: UserId) {
    let (now, Matchmaking { launches, kicks, .. }) = (cx.now(), cx.matchmaking_mut());
    if launches.contains_key(&battle) {
        kicks.retain(|_, until| now < *until);
        if kicks.insert(player, now + KICK_MEMORY).is_none() {
            fail(cx, battle, HostFailure::RefusedPlayer(player));
        }
    }
}

fn fail(cx: &mut impl Scope, battle: LobbyId, failure: HostFailure) {
    let Some(launch) = cx.matchmaking_mut().launches.remove(&battle) else { return };
    let Launch { check, host, plan, answers, .. } = launch;
    let player = if let HostFailure::RefusedPlayer(id) = failure { Some(id) } else { None };
    tracing::warn!(
        host = host.name,
        queue = &*plan.rules.name,
        player = player.map(|player| player.0),
        answers = Vec::from(answers).join(" | "),
        "an autohost failed to start a match, and rests for {} s: {failure}",
        cx.rules().host_cooldown.as_secs(),
    );
    match failure {
        // Two players who never sync must not be able to keep every host from everyone.
        HostFailure::NobodySynced => {
            plan.users().for_each(|user| host_choice::rest(cx, host.id, Some(user)))
        }
        _ => host_choice::rest(cx, host.id, player),
    }
    ready_checks::cancel(cx, check, Cancellation::HostFailed);
}
