//! From a pool's proposal to a match that everyone has accepted.

use std::sync::Arc;
use std::time::{Duration, Instant};

use muster_model::{
    Age, Automatch, Caller, Cancellation, CheckId, ConnectionId, LobbyId, Proposal, Push,
    QueueExit, QueueKey, Refusal, UserId,
};
use serde::{Deserialize, Serialize};
use serde_with::As;

use super::searches::Leaving;
use super::{
    Matchmaking, Scope, allocations, challenge, ordered, records, searches, starts, tickets,
};
use crate::context::{DONE, Event, Outcome, Timer, TimerKey};
use crate::{lobbies, penalties, presence, throttle};

const AUTOHOST_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Debug, Serialize, Deserialize)]
pub struct ReadyCheck {
    pub queue: usize,
    /// The leaders of the searches on each team.
    pub teams: Vec<Vec<UserId>>,
    undecided: Vec<UserId>,
    /// Those whom an upgrade has disconnected. They may return with no time left to answer.
    #[serde(default)]
    pub interrupted: Vec<UserId>,
    #[serde(with = "As::<Age>")]
    pub deadline: Instant,
    timer: Option<TimerKey>,
    /// Set in a polled queue, whose match is decided first so that its host can prepare it.
    pub reservation: Option<Arc<Automatch>>,
    /// Set while an autohost starts the match. The searches keep their places until it has.
    pub battle: Option<LobbyId>,
    /// The match's number, while it waits for an allocator.
    pub offer: Option<u32>,
    /// Whoever has chosen the players, until they have had their answer.
    pub ordered_by: Option<Caller>,
}

impl ReadyCheck {
    pub fn is_accepted(&self) -> bool {
        self.undecided.is_empty()
    }
}

impl Matchmaking {
    pub(super) fn check_of(&self, user: UserId) -> Result<CheckId, Refusal> {
        self.search_of(user).and_then(|search| search.check).ok_or(Refusal::NoReadyCheck)
    }

    pub(super) fn edit_check(&mut self, id: CheckId) -> &mut ReadyCheck {
        self.checks.get_mut(&id).expect("a search's check exists")
    }

    fn members_of(&self, teams: &[Vec<UserId>]) -> Vec<UserId> {
        teams.iter().flatten().flat_map(|leader| &self.searches[leader].members).copied().collect()
    }
}

pub fn consider(cx: &mut impl Scope, proposal: &Proposal) {
    let queue = cx.matchmaking().find_queue(&QueueKey::Id(proposal.queue));
    let Some(queue) = queue.ok().filter(|_| cx.nodes().can_start_matches()) else { return };
    let leader = |ticket| cx.matchmaking().tickets.get(ticket).copied();
    let teams = proposal.teams.iter().map(|team| Vec::from_iter(team.iter().filter_map(leader)));
    let teams = Vec::from_iter(teams);
    if teams.iter().map(Vec::len).eq(proposal.teams.iter().map(Vec::len)) {
        return open(cx, queue, teams);
    }
    // The pool has let go of all the tickets. Those still wanted return to their old places.
    for leader in teams.concat() {
        tickets::withdraw(cx, leader, |other| other == queue);
        tickets::issue(cx, leader);
    }
}

pub fn open(cx: &mut impl Scope, queue: usize, teams: Vec<Vec<UserId>>) {
    let (id, members) = add(cx, queue, teams);
    match cx.matchmaking().queues[queue].rules.is_polled {
        true => cx.emit(Event::PolledMatchFound(starts::seats_of(cx, id))),
        false => ask(cx, id, members),
    }
}

/// Chosen players are not asked.
pub fn open_ordered(cx: &mut impl Scope, queue: usize, teams: Vec<Vec<UserId>>, by: Caller) {
    let (id, _) = add(cx, queue, teams);
    cx.matchmaking_mut().edit_check(id).ordered_by = Some(by);
    start_if_all_ready(cx, id);
}

/// Returns the new check, and its players.
fn add(cx: &mut impl Scope, queue: usize, teams: Vec<Vec<UserId>>) -> (CheckId, Vec<UserId>) {
    let (id, members) = (CheckId(cx.next_serial()), cx.matchmaking().members_of(&teams));
    for &leader in teams.iter().flatten() {
        tickets::withdraw(cx, leader, |_| true);
        cx.matchmaking_mut().edit_search(leader).check = Some(id);
    }
    for &user in &members {
        presence::set_in_ready_check(cx, user, true);
        throttle::retry_commands_of(cx, user);
    }
    let (undecided, timer, reservation, battle, offer, ordered_by) = Default::default();
    let check = ReadyCheck {
        queue,
        teams,
        undecided,
        interrupted: Vec::new(),
        deadline: cx.now(),
        timer,
        reservation,
        battle,
        offer,
        ordered_by,
    };
    cx.matchmaking_mut().checks.insert(id, check);
    (id, members)
}

/// Asks these users to accept the match, unless the queue has no ready check.
pub fn ask(cx: &mut impl Scope, id: CheckId, users: Vec<UserId>) {
    let queue = &cx.matchmaking().queues[cx.matchmaking().checks[&id].queue];
    if let Some(timeout) = queue.rules.ready_check {
        let (queue, deadline) = (queue.reference(), cx.now() + timeout);
        presence::push(cx, users.iter().copied(), Push::MatchFound { queue, timeout });
        let check = cx.matchmaking_mut().edit_check(id);
        (check.undecided, check.deadline) = (users, deadline);
        set_timer(cx, id, timeout, Timer::EndReadyCheck(id));
    }
    start_if_all_ready(cx, id);
}

/// Leaves every check at least this long, so that nobody is penalised for an answer that is unread.
pub fn extend_ready_checks(cx: &mut impl Scope, time: Duration) {
    let deadline = cx.now() + time;
    let open = cx.matchmaking().checks.iter().filter(|(_, check)| !check.undecided.is_empty());
    let short = open.filter(|(_, check)| check.deadline < deadline);
    for id in Vec::from_iter(short.map(|(&id, _)| id)) {
        cx.matchmaking_mut().edit_check(id).deadline = deadline;
        set_timer(cx, id, time, Timer::EndReadyCheck(id));
    }
}

pub fn time_out(cx: &mut impl Scope, id: CheckId) {
    let check = &cx.matchmaking().checks[&id];
    let mut late = check.undecided.clone();
    // Only an upgrade leaves a player in a check with no connection.
    late.retain(|&user| cx.presence().is_reachable(user));
    let dodgers = late.iter().copied().filter(|user| !check.interrupted.contains(user));
    fail(cx, id, &late, &Vec::from_iter(dodgers), QueueExit::TimedOut);
}

/// A check has one timer at a time, which ends with it.
pub fn set_timer(cx: &mut impl Scope, id: CheckId, delay: Duration, timer: Timer) {
    let timer = cx.after(delay, timer);
    let earlier = cx.matchmaking_mut().edit_check(id).timer.replace(timer);
    cx.cancel(earlier);
}

/// Shows a new connection the check that its user has yet to answer.
pub fn repeat_ready_check(cx: &mut impl Scope, user: UserId, to: ConnectionId) {
    let check = cx.matchmaking().check_of(user).ok().map(|id| &cx.matchmaking().checks[&id]);
    if let Some(check) = check.filter(|check| check.undecided.contains(&user)) {
        let queue = cx.matchmaking().queues[check.queue].reference();
        cx.push_to(vec![to], Push::MatchFound { queue, timeout: check.deadline - cx.now() });
    }
}

pub fn accept(cx: &mut impl Scope, user: UserId) -> Outcome {
    let id = cx.matchmaking().check_of(user)?;
    let undecided = &mut cx.matchmaking_mut().edit_check(id).undecided;
    if undecided.extract_if(.., |other| *other == user).count() > 0 {
        start_if_all_ready(cx, id);
    }
    DONE
}

pub fn decline(cx: &mut impl Scope, user: UserId) -> Outcome {
    fail(cx, cx.matchmaking().check_of(user)?, &[user], &[user], QueueExit::Withdrawn);
    DONE
}

/// Cancels the checks of the queues that `is_meant` picks.
pub fn cancel_ready_checks(cx: &mut impl Scope, is_meant: impl Fn(usize) -> bool) {
    let meant = cx.matchmaking().checks.iter().filter(|(_, check)| is_meant(check.queue));
    for id in Vec::from_iter(meant.map(|(&id, _)| id)) {
        cancel(cx, id, Cancellation::Server);
    }
}

/// For a check that ends through no player's fault, so that all keep their places.
pub fn cancel(cx: &mut impl Scope, id: CheckId, cause: Cancellation) {
    call_off(cx, id, cause, &[], QueueExit::Withdrawn);
}

/// The searches of the `leavers` end, and the `dodgers` are penalised. The rest keep their places.
pub fn fail(
    cx: &mut impl Scope,
    id: CheckId,
    leavers: &[UserId],
    dodgers: &[UserId],
    reason: QueueExit,
) {
    let check = &cx.matchmaking().checks[&id];
    let rules = cx.matchmaking().queues[check.queue].rules.clone();
    let is_kept_waiting = check.is_accepted() && check.battle.is_none();
    let is_excused = |user| cx.matchmaking().search_of(user).is_some_and(|own| own.is_excused);
    let dodgers = Vec::from_iter(dodgers.iter().filter(|&&id| !is_kept_waiting && !is_excused(id)));
    call_off(cx, id, Cancellation::Player, leavers, reason);
    dodgers.into_iter().for_each(|&user| penalties::penalise(cx, user, &rules.dodge_penalties));
}

fn call_off(
    cx: &mut impl Scope,
    id: CheckId,
    cause: Cancellation,
    leavers: &[UserId],
    reason: QueueExit,
) {
    ordered::answer(cx, id, Err(Refusal::CalledOff));
    let check = take(cx, id);
    check.offer.into_iter().for_each(|number| allocations::withdraw(cx, number));
    check.battle.into_iter().for_each(|battle| lobbies::release_battle(cx, battle));
    challenge::free_table(cx, check.queue);
    let mut others = Vec::new();
    for leader in check.teams.concat() {
        let search = cx.matchmaking_mut().edit_search(leader);
        search.check = None;
        search.is_excused |= cause == Cancellation::HostFailed;
        if search.is_ordered || search.members.iter().any(|member| leavers.contains(member)) {
            searches::leave_entries(cx, leader, |_| true, Leaving::Early(reason));
        } else {
            others.extend(&search.members);
            tickets::issue(cx, leader);
        }
    }
    let queue = cx.matchmaking().queues[check.queue].reference();
    presence::push(cx, others.iter().copied(), Push::MatchCancelled { queue, reason: cause });
    others.retain(|&user| !cx.presence().is_reachable(user));
    others.into_iter().for_each(|user| records::suspend_search(cx, user));
}

fn start_if_all_ready(cx: &mut impl Scope, id: CheckId) {
    let (now, check) = (cx.now(), cx.matchmaking_mut().edit_check(id));
    if check.is_accepted() {
        check.deadline = now + AUTOHOST_PATIENCE;
        let timer = check.timer.take();
        cx.cancel(timer);
        starts::seek_host(cx, id);
    }
}

/// Ends a check. The caller must unfreeze or end its searches.
pub fn take(cx: &mut impl Scope, id: CheckId) -> ReadyCheck {
    let check = cx.matchmaking_mut().checks.remove(&id).expect("a search's check exists");
    cx.cancel(check.timer);
    check.battle.and_then(|battle| cx.matchmaking_mut().launches.remove(&battle));
    for user in cx.matchmaking().members_of(&check.teams) {
        presence::set_in_ready_check(cx, user, false);
    }
    check
}
