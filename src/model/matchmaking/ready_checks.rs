//! From a pool's proposal to a match that everyone has accepted.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::pools::Proposal;
use super::searches::Leaving;
use crate::adverts::Automatch;
use crate::alarms::{Alarm, AlarmKey};
use crate::ids::{ConnectionId, LobbyId, UserId};
use crate::input::QueueKey;
use crate::output::{Cancellation, Push, QueueExit};
use crate::refusal::Refusal;
use crate::rules::Game;
use crate::world::{DONE, Outcome, World};

const AUTOHOST_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CheckId(u64);

#[derive(Debug)]
pub(super) struct ReadyCheck {
    pub queue: usize,
    /// The leaders of the searches on each team.
    pub teams: Vec<Vec<UserId>>,
    undecided: Vec<UserId>,
    pub deadline: Instant,
    pub alarm: Option<AlarmKey>,
    /// Set if the match has been decided already, so that its host can prepare it.
    pub reservation: Option<Arc<Automatch>>,
    /// Set while an autohost starts the match. The searches keep their places until it has.
    pub battle: Option<LobbyId>,
}

impl ReadyCheck {
    pub fn is_accepted(&self) -> bool {
        self.undecided.is_empty()
    }
}

impl World {
    pub(crate) fn consider(&mut self, proposal: &Proposal) {
        let queue = self.matchmaking.find_queue(&QueueKey::Id(proposal.queue));
        let Some(queue) = queue.ok().filter(|_| self.makes_matches()) else { return };
        let current = |tickets: &Vec<_>| {
            Vec::from_iter(tickets.iter().filter_map(|t| self.matchmaking.tickets.get(t).copied()))
        };
        let teams = Vec::from_iter(proposal.teams.iter().map(current));
        if teams.iter().map(Vec::len).eq(proposal.teams.iter().map(Vec::len)) {
            return self.open_ready_check(queue, teams);
        }
        // The pool let go of all the tickets. Those still wanted return to their old places.
        for leader in teams.concat() {
            self.withdraw_tickets(leader, |other| other == queue);
            self.issue_tickets(leader);
        }
    }

    pub(super) fn open_ready_check(&mut self, queue: usize, teams: Vec<Vec<UserId>>) {
        let id = CheckId(self.next_serial());
        let mut undecided = Vec::new();
        for &leader in teams.iter().flatten() {
            self.withdraw_tickets(leader, |_| true);
            let search = self.matchmaking.search_mut(leader);
            search.check = Some(id);
            undecided.extend(&search.members);
        }
        undecided.iter().for_each(|&user| self.retry_commands_of(user));
        let (reference, timeout) = (
            self.matchmaking.queues[queue].reference(),
            self.matchmaking.queues[queue].rules.ready_check,
        );
        let mut check = ReadyCheck {
            queue,
            teams,
            undecided: Vec::new(),
            deadline: self.now,
            alarm: None,
            reservation: None,
            battle: None,
        };
        if self.matchmaking.queues[queue].rules.game == Game::Rlink {
            let mut seats = self.seats_of(&check);
            self.seat_a_poller_first(&mut seats);
            let fixture = self.draw_fixture(queue, seats);
            undecided = vec![fixture.seats[0].person.id];
            check.reservation = Some(self.reserve_automatch(&fixture));
        }
        if let Some(timeout) = timeout {
            self.push(undecided.iter().copied(), Push::MatchFound { queue: reference, timeout });
            (check.undecided, check.deadline) = (undecided, self.now + timeout);
            check.alarm = Some(self.alarms.set(check.deadline, Alarm::ReadyCheckExpired(id)));
        }
        self.matchmaking.checks.insert(id, check);
        self.start_if_all_ready(id);
    }

    /// Shows a new connection the check that its user has yet to answer.
    pub(crate) fn repeat_ready_check(&mut self, user: UserId, to: ConnectionId) {
        let check = self.check_of(user).ok().map(|id| &self.matchmaking.checks[&id]);
        if let Some(check) = check.filter(|check| check.undecided.contains(&user)) {
            let queue = self.matchmaking.queues[check.queue].reference();
            let push = Push::MatchFound { queue, timeout: check.deadline - self.now };
            self.push_to_connections(vec![to], push);
        }
    }

    pub(crate) fn accept_match(&mut self, user: UserId) -> Outcome {
        let id = self.check_of(user)?;
        let check = self.matchmaking.checks.get_mut(&id).ok_or(Refusal::NoReadyCheck)?;
        if check.undecided.extract_if(.., |other| *other == user).count() > 0 {
            self.start_if_all_ready(id);
        }
        DONE
    }

    pub(crate) fn decline_match(&mut self, user: UserId) -> Outcome {
        self.fail_ready_check(self.check_of(user)?, &[user], &[user], QueueExit::Withdrawn);
        DONE
    }

    pub(crate) fn expire_ready_check(&mut self, id: CheckId) {
        let late = self.matchmaking.checks[&id].undecided.clone();
        self.fail_ready_check(id, &late, &late, QueueExit::TimedOut);
    }

    /// Through nobody's fault, so all keep their places.
    pub(crate) fn cancel_ready_checks(&mut self, is_meant: impl Fn(usize) -> bool) {
        let meant = self.matchmaking.checks.iter().filter(|(_, check)| is_meant(check.queue));
        for id in Vec::from_iter(meant.map(|(&id, _)| id)) {
            self.cancel_ready_check(id, Cancellation::Server);
        }
    }

    pub(super) fn cancel_ready_check(&mut self, id: CheckId, reason: Cancellation) {
        self.call_off(id, reason, &[], QueueExit::Withdrawn);
    }

    /// The searches of the `leavers` end, and the `dodgers` are penalised. The rest keep their places.
    pub(super) fn fail_ready_check(
        &mut self,
        id: CheckId,
        leavers: &[UserId],
        dodgers: &[UserId],
        reason: QueueExit,
    ) {
        let check = &self.matchmaking.checks[&id];
        let rules = self.matchmaking.queues[check.queue].rules.clone();
        let is_kept_waiting = check.is_accepted() && check.battle.is_none();
        let is_excused = |user| self.matchmaking.search_of(user).is_some_and(|own| own.is_excused);
        let dodgers =
            Vec::from_iter(dodgers.iter().filter(|&&user| !is_kept_waiting && !is_excused(user)));
        self.call_off(id, Cancellation::Player, leavers, reason);
        dodgers.into_iter().for_each(|&user| self.penalise(user, &rules.dodge_penalties));
    }

    fn call_off(
        &mut self,
        id: CheckId,
        cause: Cancellation,
        leavers: &[UserId],
        reason: QueueExit,
    ) {
        let check = self.take_check(id);
        let queue = self.matchmaking.queues[check.queue].reference();
        if let Some(battle) = check.battle {
            self.release_battle(battle);
        }
        self.free_table(check.queue);
        let mut others = Vec::new();
        for leader in check.teams.concat() {
            let search = self.matchmaking.search_mut(leader);
            search.check = None;
            search.is_excused |= cause == Cancellation::HostFailed;
            if search.members.iter().any(|member| leavers.contains(member)) {
                self.leave_entries(leader, |_| true, Leaving::Early(reason));
            } else {
                others.extend(&search.members);
                self.issue_tickets(leader);
            }
        }
        self.push(others, Push::MatchCancelled { queue, reason: cause });
    }

    fn start_if_all_ready(&mut self, id: CheckId) {
        if let Some(check) =
            self.matchmaking.checks.get_mut(&id).filter(|check| check.is_accepted())
        {
            self.alarms.cancel(check.alarm.take());
            check.deadline = self.now + AUTOHOST_PATIENCE;
            self.seek_host(id);
        }
    }

    pub(crate) fn check_of(&self, user: UserId) -> Result<CheckId, Refusal> {
        self.matchmaking
            .search_of(user)
            .and_then(|search| search.check)
            .ok_or(Refusal::NoReadyCheck)
    }

    pub(super) fn check_mut(&mut self, id: CheckId) -> &mut ReadyCheck {
        self.matchmaking.checks.get_mut(&id).expect("a search's check exists")
    }

    pub(super) fn take_check(&mut self, id: CheckId) -> ReadyCheck {
        let check = self.matchmaking.checks.remove(&id).expect("a search's check exists");
        self.alarms.cancel(check.alarm);
        if let Some(battle) = check.battle {
            self.matchmaking.launches.remove(&battle);
        }
        check
    }
}
