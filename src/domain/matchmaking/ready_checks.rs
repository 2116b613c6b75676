//! From a pool's proposal to a match that everyone has accepted.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rand::seq::IndexedRandom;

use super::pool::Proposal;
use crate::domain::alarms::{Alarm, AlarmKey};
use crate::domain::ids::{ConnectionId, UserId};
use crate::domain::input::QueueKey;
use crate::domain::output::{Push, QueueExit, RoomSeat};
use crate::domain::records::Request;
use crate::domain::refusal::Refusal;
use crate::domain::rules::MatchHost;
use crate::domain::timestamp::Timestamp;
use crate::domain::world::{DONE, Outcome, World};

const AUTOHOST_RETRY: Duration = Duration::from_secs(1);
const AUTOHOST_PATIENCE: Duration = Duration::from_secs(30);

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
        let (reference, timeout) = (
            self.matchmaking.queues[queue].reference(),
            self.matchmaking.queues[queue].rules.ready_check,
        );
        let mut check =
            ReadyCheck { queue, teams, undecided: Vec::new(), deadline: self.now, alarm: None };
        if let Some(timeout) = timeout {
            self.push(undecided.iter().copied(), Push::MatchFound { queue: reference, timeout });
            (check.undecided, check.deadline) = (undecided, self.now + timeout);
            check.alarm = Some(self.alarms.set(check.deadline, Alarm::ReadyCheckExpired(id)));
        }
        self.matchmaking.checks.insert(id, check);
        self.start_if_all_ready(id);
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
        if check.undecided.extract_if(.., |other| *other == user).count() > 0 {
            self.start_if_all_ready(id);
        }
        DONE
    }

    pub(in crate::domain) fn decline_match(&mut self, user: UserId) -> Outcome {
        self.fail_ready_check(self.check_of(user)?, &[user], &[user], QueueExit::Withdrawn);
        DONE
    }

    pub(in crate::domain) fn expire_ready_check(&mut self, id: CheckId) {
        let late = self.matchmaking.checks[&id].undecided.clone();
        self.fail_ready_check(id, &late, &late, QueueExit::TimedOut);
    }

    /// The searches of the `leavers` end, and the `dodgers` are penalised. The rest keep their places.
    pub(super) fn fail_ready_check(
        &mut self,
        id: CheckId,
        leavers: &[UserId],
        dodgers: &[UserId],
        reason: QueueExit,
    ) {
        let check = self.take_check(id);
        let queue = &self.matchmaking.queues[check.queue];
        let (reference, until) = (queue.reference(), self.clock + queue.rules.dodge_penalty);
        let mut others = Vec::new();
        for leader in check.teams.concat() {
            let search = self.matchmaking.search_mut(leader);
            search.check = None;
            if search.members.iter().any(|member| leavers.contains(member)) {
                self.leave_entries(leader, |_| true, Some(reason));
            } else {
                others.extend(&search.members);
                self.issue_tickets(leader);
            }
        }
        self.push(others, Push::MatchCancelled { queue: reference });
        for &user in dodgers {
            if self.hold_penalty(user, until) {
                self.save(Request::SetPenalty { user, until });
            }
        }
    }

    /// Returns false if that time has passed.
    pub(in crate::domain) fn hold_penalty(&mut self, user: UserId, until: Timestamp) -> bool {
        let Ok(seconds @ 1..) = u32::try_from(until.0.saturating_sub(self.clock.0)) else {
            return false;
        };
        let alarm = self
            .alarms
            .set(self.now + Duration::from_secs(seconds.into()), Alarm::PenaltyEnded(user));
        let old = self.matchmaking.penalties.insert(user, (until, alarm));
        self.alarms.cancel(old.map(|(_, alarm)| alarm));
        true
    }

    fn start_if_all_ready(&mut self, id: CheckId) {
        if let Some(check) =
            self.matchmaking.checks.get_mut(&id).filter(|check| check.undecided.is_empty())
        {
            self.alarms.cancel(check.alarm.take());
            check.deadline = self.now + AUTOHOST_PATIENCE;
            self.seek_host(id);
        }
    }

    /// Starts the match, unless it needs an autohost and none is free.
    pub(in crate::domain) fn seek_host(&mut self, id: CheckId) {
        let check = &self.matchmaking.checks[&id];
        let queue = &self.matchmaking.queues[check.queue];
        let (seats, rules, reference) =
            (self.seats_of(check), queue.rules.clone(), queue.reference());
        let mut autohost = None;
        if rules.host == MatchHost::Autohost {
            autohost = self.find_autohost(&Vec::from_iter(seats.iter().map(|seat| seat.person.id)));
            if autohost.is_none() && check.deadline <= self.now {
                return self.fail_ready_check(id, &[], &[], QueueExit::TimedOut);
            } else if autohost.is_none() {
                let alarm = self.alarms.set(self.now + AUTOHOST_RETRY, Alarm::AutohostDue(id));
                self.matchmaking.checks.entry(id).and_modify(|check| check.alarm = Some(alarm));
                return;
            }
        }
        let check = self.take_check(id);
        for leader in check.teams.concat() {
            let since = self
                .matchmaking
                .search_mut(leader)
                .entry(check.queue)
                .map_or(self.now, |entry| entry.since);
            self.matchmaking.queues[check.queue].note_wait(self.now - since);
            self.leave_entries(leader, |_| true, None);
        }
        seats.iter().for_each(|seat| self.forfeit_seat(seat.person.id));
        let map = rules.maps.choose(&mut self.random).map_or_else(Arc::default, Arc::clone);
        match (autohost, rules.host) {
            (Some(lobby), _) => self.send_to_autohost(lobby, rules.id, map, &seats),
            (None, MatchHost::Player) => self.start_player_hosted_match(&reference, &map, &seats),
            (None, _) => self.open_room(reference, map, seats),
        }
    }

    fn seats_of(&self, check: &ReadyCheck) -> Vec<RoomSeat> {
        let mut seats = Vec::new();
        for (team, leaders) in (0..=u8::MAX).zip(&check.teams) {
            let members =
                leaders.iter().flat_map(|leader| &self.matchmaking.searches[leader].members);
            seats.extend(members.map(|&id| RoomSeat { person: self.presence.person(id), team }));
        }
        seats
    }

    pub(super) fn check_of(&self, user: UserId) -> Result<CheckId, Refusal> {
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
