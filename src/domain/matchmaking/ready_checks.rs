//! From a pool's proposal to a match that everyone has accepted.

use std::sync::Arc;
use std::time::Instant;

use rand::seq::IndexedRandom;

use super::pool::Proposal;
use crate::domain::alarms::{Alarm, AlarmKey};
use crate::domain::ids::{ConnectionId, UserId};
use crate::domain::input::QueueKey;
use crate::domain::output::{Push, QueueExit, RoomSeat};
use crate::domain::refusal::Refusal;
use crate::domain::rules::MatchHost;
use crate::domain::world::{DONE, Outcome, World};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CheckId(u64);

#[derive(Debug)]
pub(super) struct ReadyCheck {
    pub queue: usize,
    /// The leaders of the searches on each team.
    teams: Vec<Vec<UserId>>,
    undecided: Vec<UserId>,
    deadline: Instant,
    alarm: Option<AlarmKey>,
}

impl World {
    pub(in crate::domain) fn consider(&mut self, proposal: &Proposal) {
        let Ok(queue) = self.matchmaking.find_queue(&QueueKey::Id(proposal.queue)) else { return };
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

    fn open_ready_check(&mut self, queue: usize, teams: Vec<Vec<UserId>>) {
        let id = CheckId(self.next_serial());
        let mut undecided = Vec::new();
        for &leader in teams.iter().flatten() {
            self.withdraw_tickets(leader, |_| true);
            let search = self.matchmaking.search_mut(leader);
            search.check = Some(id);
            undecided.extend(&search.members);
        }
        let reference = self.matchmaking.queues[queue].reference();
        let mut check = ReadyCheck { queue, teams, undecided, deadline: self.now, alarm: None };
        let Some(timeout) = self.matchmaking.queues[queue].rules.ready_check else {
            return self.start_match(&check);
        };
        check.deadline += timeout;
        check.alarm = Some(self.alarms.set(check.deadline, Alarm::ReadyCheckExpired(id)));
        self.push(check.undecided.iter().copied(), Push::MatchFound { queue: reference, timeout });
        self.matchmaking.checks.insert(id, check);
    }

    /// Shows a new connection the check that its user has yet to answer.
    pub(in crate::domain) fn repeat_ready_check(&mut self, user: UserId, to: ConnectionId) {
        let check = self.check_of(user).ok().map(|id| &self.matchmaking.checks[&id]);
        if let Some(check) = check.filter(|check| check.undecided.contains(&user)) {
            let queue = self.matchmaking.queues[check.queue].reference();
            let push = Push::MatchFound { queue, timeout: check.deadline - self.now };
            self.push_to_connections(vec![to], push);
        }
    }

    pub(in crate::domain) fn accept_match(&mut self, user: UserId) -> Outcome {
        let id = self.check_of(user)?;
        let check = self.matchmaking.checks.get_mut(&id).ok_or(Refusal::NoReadyCheck)?;
        check.undecided.retain(|&other| other != user);
        if check.undecided.is_empty() {
            let check = self.take_check(id);
            self.start_match(&check);
        }
        DONE
    }

    pub(in crate::domain) fn decline_match(&mut self, user: UserId) -> Outcome {
        self.fail_ready_check(self.check_of(user)?, &[user], QueueExit::PartyChanged);
        DONE
    }

    pub(in crate::domain) fn expire_ready_check(&mut self, id: CheckId) {
        let late = self.matchmaking.checks[&id].undecided.clone();
        self.fail_ready_check(id, &late, QueueExit::TimedOut);
    }

    /// Only the `culprits` are penalised, and only their searches end.
    pub(super) fn fail_ready_check(&mut self, id: CheckId, culprits: &[UserId], reason: QueueExit) {
        let check = self.take_check(id);
        let queue = &self.matchmaking.queues[check.queue];
        let (reference, penalty) = (queue.reference(), queue.rules.dodge_penalty);
        let mut others = Vec::new();
        for leader in check.teams.concat() {
            let search = self.matchmaking.search_mut(leader);
            search.check = None;
            if search.members.iter().any(|member| culprits.contains(member)) {
                self.leave_entries(leader, |_| true, Some(reason));
            } else {
                others.extend(&search.members);
                self.issue_tickets(leader);
            }
        }
        self.push(others, Push::MatchCancelled { queue: reference });
        for &culprit in culprits.iter().filter(|_| !penalty.is_zero()) {
            let alarm = self.alarms.set(self.now + penalty, Alarm::PenaltyEnded(culprit));
            let old = self.matchmaking.penalties.insert(culprit, (self.clock + penalty, alarm));
            self.alarms.cancel(old.map(|(_, alarm)| alarm));
        }
    }

    fn start_match(&mut self, check: &ReadyCheck) {
        let mut seats = Vec::new();
        for (team, leaders) in (0..=u8::MAX).zip(&check.teams) {
            for &leader in leaders {
                let search = self.matchmaking.search_mut(leader);
                let wait = search.entry(check.queue).map(|entry| self.now - entry.since);
                let people = search.members.iter().map(|&id| self.presence.user(id).person.clone());
                seats.extend(people.map(|person| RoomSeat { person, team }));
                self.matchmaking.queues[check.queue].note_wait(wait.unwrap_or_default());
                self.leave_entries(leader, |_| true, None);
            }
        }
        let queue = &self.matchmaking.queues[check.queue];
        let map = queue.rules.maps.choose(&mut self.random).map_or_else(Arc::default, Arc::clone);
        match queue.rules.host {
            MatchHost::Relay => self.open_room(queue.reference(), map, seats),
        }
    }

    fn check_of(&self, user: UserId) -> Result<CheckId, Refusal> {
        self.matchmaking
            .search_of(user)
            .and_then(|search| search.check)
            .ok_or(Refusal::NoReadyCheck)
    }

    fn take_check(&mut self, id: CheckId) -> ReadyCheck {
        let check = self.matchmaking.checks.remove(&id).expect("a search's check exists");
        self.alarms.cancel(check.alarm);
        check
    }
}
