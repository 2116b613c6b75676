//! A player or a party waiting in one or more queues.

use std::time::Instant;

use super::Matchmaking;
use super::pool::PoolOrder;
use super::ready_checks::CheckId;
use crate::domain::ids::{TicketId, UserId};
use crate::domain::input::QueueKey;
use crate::domain::output::{Output, Push, QueueExit, Reply};
use crate::domain::parties::PartyView;
use crate::domain::refusal::Refusal;
use crate::domain::rules::Game;
use crate::domain::world::{DONE, Outcome, World};

#[derive(Debug)]
pub(super) struct Search {
    pub members: Vec<UserId>,
    entries: Vec<Entry>,
    /// While this is set the search is frozen: it has no ticket in any pool.
    pub check: Option<CheckId>,
}

#[derive(Debug)]
pub(super) struct Entry {
    queue: usize,
    /// Orders the pool. It survives a cancelled match, as `since` does.
    position: u64,
    pub since: Instant,
    ticket: Option<TicketId>,
}

impl Search {
    pub fn entry(&self, queue: usize) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.queue == queue)
    }
}

impl Matchmaking {
    pub(super) fn search_of(&self, user: UserId) -> Option<&Search> {
        self.searches.get(self.leaders.get(&user)?)
    }

    pub(super) fn search_mut(&mut self, leader: UserId) -> &mut Search {
        self.searches.get_mut(&leader).expect("tickets and checks end with their search")
    }
}

impl World {
    /// A leader queues the whole party, or nobody.
    pub(in crate::domain) fn join_queue(
        &mut self,
        leader: UserId,
        game: Game,
        key: &QueueKey,
    ) -> Outcome {
        let queue = self.matchmaking.find_playable_queue(game, key)?;
        let members = self.party_of(leader).map_or_else(|_| vec![leader], PartyView::member_ids);
        let rules = &self.matchmaking.queues[queue].rules;
        Refusal::NotLeader.unless(members[0] == leader)?;
        Refusal::PartyTooLarge.unless(members.len() <= usize::from(rules.team_size))?;
        for &member in &members {
            let person = self.presence.person(member);
            if let Some(&(until, _)) = self.matchmaking.penalties.get(&member) {
                return Err(Refusal::Penalised { person, until });
            }
            Refusal::Hosting(person.clone()).unless(!self.is_hosting_match(member))?;
            Refusal::CannotPlay(person)
                .unless(self.presence.user(member).can_play(rules.host.game()))?;
        }

        let position = self.next_serial();
        let matchmaking = &mut self.matchmaking;
        matchmaking.leaders.extend(members.iter().map(|&member| (member, leader)));
        let new_search = || Search { members, entries: Vec::new(), check: None };
        let search = matchmaking.searches.entry(leader).or_insert_with(new_search);
        if search.entry(queue).is_none() {
            search.entries.push(Entry { queue, position, since: self.now, ticket: None });
            matchmaking.queues[queue].players += search.members.len() as u32;
            self.issue_tickets(leader);
        }
        Ok(Reply::Queue(self.matchmaking.view(queue, leader)).into())
    }

    /// Any member takes the whole search out. Leaving the queue of a ready check declines it.
    pub(in crate::domain) fn leave_queue(
        &mut self,
        user: UserId,
        key: Option<&QueueKey>,
    ) -> Outcome {
        let queue = key.map(|key| self.matchmaking.find_queue(key)).transpose()?;
        self.withdraw(
            user,
            user,
            |other| queue.is_none_or(|queue| queue == other),
            QueueExit::Withdrawn,
        );
        DONE
    }

    /// For a player who can no longer take part, by their own doing.
    pub(in crate::domain) fn abandon_search(&mut self, user: UserId) {
        self.withdraw(user, user, |_| true, QueueExit::Withdrawn);
    }

    pub(in crate::domain) fn leave_queues_of(&mut self, user: UserId, game: Game) {
        let is_left =
            Vec::from_iter(self.matchmaking.queues.iter().map(|queue| queue.game() == game));
        self.withdraw(user, user, |queue| is_left[queue], QueueExit::Withdrawn);
    }

    /// For a search that a change of circumstances has overtaken. Everyone in it is told.
    pub(in crate::domain) fn end_search(&mut self, member: UserId, actor: UserId) {
        self.withdraw(member, actor, |_| true, QueueExit::PartyChanged);
    }

    /// If this ends a ready check that `actor` is in, they have dodged it.
    fn withdraw(
        &mut self,
        member: UserId,
        actor: UserId,
        is_left: impl Fn(usize) -> bool,
        reason: QueueExit,
    ) {
        let Some(&leader) = self.matchmaking.leaders.get(&member) else { return };
        match self.matchmaking.searches[&leader].check {
            Some(check) if is_left(self.matchmaking.checks[&check].queue) => {
                let has_dodged = self.check_of(actor) == Ok(check);
                self.fail_ready_check(
                    check,
                    &[member],
                    has_dodged.then_some(actor).as_slice(),
                    reason,
                );
            }
            _ => self.leave_entries(leader, is_left, Some(reason)),
        }
    }

    /// Takes a search out of some queues, and ends it if none remains. With a `reason`, its members
    /// are told.
    pub(super) fn leave_entries(
        &mut self,
        leader: UserId,
        is_left: impl Fn(usize) -> bool,
        reason: Option<QueueExit>,
    ) {
        self.withdraw_tickets(leader, &is_left);
        let Matchmaking { searches, queues, leaders, .. } = &mut self.matchmaking;
        let Some(search) = searches.get_mut(&leader) else { return };
        let mut left = Vec::new();
        for entry in search.entries.extract_if(.., |entry| is_left(entry.queue)) {
            queues[entry.queue].players -= search.members.len() as u32;
            left.push(queues[entry.queue].reference());
        }
        let remaining = Vec::from_iter(search.entries.iter().map(|e| queues[e.queue].reference()));
        let members = search.members.clone();
        if remaining.is_empty() {
            searches.remove(&leader);
            members.iter().for_each(|member| _ = leaders.remove(member));
        }
        if let Some(reason) = reason.filter(|_| !left.is_empty()) {
            let to = members.into_iter().flat_map(|member| self.presence.connections_of(member));
            let asker = self.caller.filter(|_| reason == QueueExit::Withdrawn);
            let to = to.filter(|&connection| Some(connection) != asker).collect();
            self.push_to_connections(to, Push::QueuesLeft { left, remaining, reason });
        }
    }

    /// Puts the search into each of its pools that lacks it, unless it is frozen.
    pub(super) fn issue_tickets(&mut self, leader: UserId) {
        for index in 0..self.matchmaking.search_mut(leader).entries.len() {
            let ticket = TicketId(self.next_serial());
            let search = self.matchmaking.search_mut(leader);
            let (size, entry) = (search.members.len() as u8, &mut search.entries[index]);
            if search.check.is_some() || entry.ticket.is_some() {
                continue;
            }
            entry.ticket = Some(ticket);
            let (queue, position) = (entry.queue, entry.position);
            self.matchmaking.tickets.insert(ticket, leader);
            let queue = &self.matchmaking.queues[queue];
            let order = PoolOrder::Add { queue: queue.rules.id, position, ticket, size };
            self.outputs.push(Output::Pool { shard: queue.pool_shard, order });
        }
    }

    pub(super) fn withdraw_tickets(&mut self, leader: UserId, is_chosen: impl Fn(usize) -> bool) {
        let Matchmaking { searches, queues, tickets, .. } = &mut self.matchmaking;
        let entries = searches.get_mut(&leader).into_iter().flat_map(|search| &mut search.entries);
        for entry in entries.filter(|entry| is_chosen(entry.queue)) {
            if let Some(ticket) = entry.ticket.take() {
                tickets.remove(&ticket);
                let queue = &queues[entry.queue];
                let order = PoolOrder::Withdraw { queue: queue.rules.id, position: entry.position };
                self.outputs.push(Output::Pool { shard: queue.pool_shard, order });
            }
        }
    }
}
