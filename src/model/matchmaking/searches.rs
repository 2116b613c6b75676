//! A player or a party waiting in one or more queues.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::Matchmaking;
use super::ready_checks::CheckId;
use crate::ids::{TicketId, UserId};
use crate::input::QueueKey;
use crate::output::{Push, QueueExit};
use crate::refusal::Refusal;
use crate::rules::Game;
use crate::world::{DONE, Outcome, World};

#[derive(Debug)]
pub(super) struct Search {
    pub members: Vec<UserId>,
    pub entries: Vec<Entry>,
    /// While this is set the search is frozen: it has no ticket in any pool.
    pub check: Option<CheckId>,
    /// A host has failed it. Until it is sent to another, its members may give up at no cost.
    pub is_excused: bool,
}

#[derive(Debug)]
pub(super) struct Entry {
    pub queue: usize,
    /// It survives a cancelled match, as `since` does.
    pub position: Position,
    pub since: Instant,
    pub ticket: Option<TicketId>,
    pub was_issued: bool,
}

/// Orders a winner-stays line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Position {
    Winner(u64),
    Challenger(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Leaving {
    /// The members are told why.
    Early(QueueExit),
    MatchedIn(usize),
}

impl Search {
    pub fn entry(&self, queue: usize) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.queue == queue)
    }
}

impl Matchmaking {
    pub fn leader_of(&self, user: UserId) -> Option<UserId> {
        self.leaders.get(&user).copied()
    }

    pub(super) fn search_of(&self, user: UserId) -> Option<&Search> {
        self.searches.get(self.leaders.get(&user)?)
    }

    pub(super) fn search_mut(&mut self, leader: UserId) -> &mut Search {
        self.searches.get_mut(&leader).expect("tickets and checks end with their search")
    }
}

impl World {
    /// Returns the members of the search.
    pub(super) fn join_queue(
        &mut self,
        leader: UserId,
        queue: usize,
        has_won: bool,
    ) -> Result<Vec<UserId>, Refusal> {
        let position =
            if has_won { Position::Winner } else { Position::Challenger }(self.next_serial());
        self.enter_queue(leader, queue, position, self.now, false)
    }

    pub(super) fn enter_queue(
        &mut self,
        leader: UserId,
        queue: usize,
        position: Position,
        since: Instant,
        was_issued: bool,
    ) -> Result<Vec<UserId>, Refusal> {
        Refusal::NoQueue.unless(self.matchmaking.listed.contains(&queue))?;
        let members = self.admit_party(leader, queue)?;
        let matchmaking = &mut self.matchmaking;
        matchmaking.leaders.extend(members.iter().map(|&member| (member, leader)));
        let new_search = || Search {
            members: members.clone(),
            entries: Vec::new(),
            check: None,
            is_excused: false,
        };
        let search = matchmaking.searches.entry(leader).or_insert_with(new_search);
        if search.entry(queue).is_none() {
            search.entries.push(Entry { queue, position, since, ticket: None, was_issued });
            matchmaking.queues[queue].players += search.members.len() as u32;
            self.issue_tickets(leader);
        }
        members.iter().for_each(|&member| self.touch(member));
        Ok(members)
    }

    /// Any member takes the whole search out. Leaving the queue of a ready check declines it.
    pub(crate) fn leave_queue(&mut self, user: UserId, key: Option<&QueueKey>) -> Outcome {
        let queue = key.map(|key| self.matchmaking.find_queue(key)).transpose()?;
        let is_left = |other| queue.is_none_or(|queue| queue == other);
        self.leave_tables(user, is_left);
        self.withdraw(user, Some(user), is_left, QueueExit::Withdrawn);
        DONE
    }

    /// For a player who can no longer take part, by their own doing.
    pub(crate) fn abandon_search(&mut self, user: UserId) {
        self.withdraw(user, Some(user), |_| true, QueueExit::Withdrawn);
    }

    pub(crate) fn leave_queues_of(&mut self, user: UserId, game: Game) {
        let is_left =
            Vec::from_iter(self.matchmaking.queues.iter().map(|queue| queue.rules.game == game));
        self.withdraw(user, Some(user), |queue| is_left[queue], QueueExit::Withdrawn);
    }

    /// For a search that a change of circumstances has overtaken. Everyone in it is told.
    pub(crate) fn end_search(&mut self, member: UserId, actor: UserId) {
        self.withdraw(member, Some(actor), |_| true, QueueExit::PartyChanged);
    }

    /// For a search that ends through nobody's fault.
    pub(crate) fn drop_search(&mut self, member: UserId) {
        self.withdraw(member, None, |_| true, QueueExit::Withdrawn);
    }

    /// If this ends a ready check that `actor` is in, they have dodged it.
    fn withdraw(
        &mut self,
        member: UserId,
        actor: Option<UserId>,
        is_left: impl Fn(usize) -> bool,
        reason: QueueExit,
    ) {
        self.unpark_search(member);
        let Some(&leader) = self.matchmaking.leaders.get(&member) else { return };
        match self.matchmaking.searches[&leader].check {
            Some(check) if is_left(self.matchmaking.checks[&check].queue) => {
                let dodger = actor.filter(|&actor| self.check_of(actor) == Ok(check));
                self.fail_ready_check(check, &[member], dodger.as_slice(), reason);
            }
            _ => self.leave_entries(leader, is_left, Leaving::Early(reason)),
        }
    }

    /// Takes a search out of some queues, and ends it if none remains.
    pub(super) fn leave_entries(
        &mut self,
        leader: UserId,
        is_left: impl Fn(usize) -> bool,
        leaving: Leaving,
    ) {
        self.withdraw_tickets(leader, &is_left);
        let Matchmaking { searches, queues, leaders, .. } = &mut self.matchmaking;
        let Some(search) = searches.get_mut(&leader) else { return };
        let ended = Vec::from_iter(search.entries.extract_if(.., |entry| is_left(entry.queue)));
        let references = |entries: &[Entry]| {
            Vec::from_iter(entries.iter().map(|entry| queues[entry.queue].reference()))
        };
        let (left, remaining) = (references(&ended), references(&search.entries));
        let members = search.members.clone();
        if remaining.is_empty() {
            searches.remove(&leader);
            members.iter().for_each(|member| _ = leaders.remove(member));
        }
        members.iter().for_each(|&member| self.touch(member));
        for entry in ended {
            self.matchmaking.queues[entry.queue].players -= members.len() as u32;
            self.record_arrival(&entry, &members, leaving == Leaving::MatchedIn(entry.queue));
        }
        if let Leaving::Early(reason) = leaving
            && !left.is_empty()
        {
            let to = members.into_iter().flat_map(|member| self.presence.connections_of(member));
            let asker = self.caller.filter(|_| reason == QueueExit::Withdrawn);
            let to = to.filter(|&connection| Some(connection) != asker).collect();
            self.push_to_connections(to, Push::QueuesLeft { left, remaining, reason });
        }
    }
}
