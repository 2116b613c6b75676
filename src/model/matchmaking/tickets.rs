//! Keeps the pools in step with the searches.

use std::time::Duration;

use super::pools::PoolAction;
use super::preferences::suitable_regions;
use crate::ids::{TicketId, UserId};
use crate::pairing::{Entrant, Ticket};
use crate::ratings::Formula;
use crate::world::World;

impl World {
    pub(super) fn draft_ticket(
        &mut self,
        queue: usize,
        members: &[UserId],
        waited: Option<Duration>,
    ) -> Ticket {
        let id = TicketId(self.next_serial());
        let rules = &self.matchmaking.queues[queue].rules;
        let users = || members.iter().map(|&member| self.presence.user(member));
        let sorted = |mut users: Vec<UserId>| {
            users.sort_unstable();
            users.dedup();
            users
        };
        let entrant = |&user| Entrant { user, points: self.points_in(queue, user) };
        Ticket {
            id,
            players: members.iter().map(entrant).collect(),
            waited,
            version: self.presence.user(members[0]).preferences.version,
            regions: suitable_regions(
                rules,
                &Vec::from_iter(users().map(|user| &user.preferences)),
            ),
            blocked: sorted(users().flat_map(|user| &user.ignored).copied().collect()),
            last_opponents: sorted(
                users().flat_map(|user| &user.last_opponents).copied().collect(),
            ),
        }
    }

    pub(super) fn points_in(&self, queue: usize, user: UserId) -> f64 {
        self.ladder_of(queue).map_or(Formula::START_POINTS, |ladder| {
            ladder.rules.formula.points(ladder.standing(user).rating)
        })
    }

    /// Puts the search into each of its pools that lacks it, unless it is frozen.
    pub(super) fn issue_tickets(&mut self, leader: UserId) {
        let search = self.matchmaking.search_mut(leader);
        let members = search.members.clone();
        for index in 0..search.entries.len() {
            let search = self.matchmaking.search_mut(leader);
            let entry = &mut search.entries[index];
            if search.check.is_some() || entry.ticket.is_some() {
                continue;
            }
            let waited =
                std::mem::replace(&mut entry.was_issued, true).then(|| self.now - entry.since);
            let (queue, position) = (entry.queue, entry.position);
            let ticket = self.draft_ticket(queue, &members, waited);
            self.matchmaking.search_mut(leader).entries[index].ticket = Some(ticket.id);
            self.matchmaking.tickets.insert(ticket.id, leader);
            match &mut self.matchmaking.queues[queue].line {
                Some(line) => {
                    line.waiting.insert(position, (leader, ticket.version));
                    self.review_line(queue);
                }
                None => self.order_pool(queue, PoolAction::Add(ticket)),
            }
        }
    }

    pub(super) fn withdraw_tickets(&mut self, leader: UserId, is_chosen: impl Fn(usize) -> bool) {
        let search = self.matchmaking.searches.get_mut(&leader);
        let chosen = search
            .into_iter()
            .flat_map(|search| &mut search.entries)
            .filter(|entry| is_chosen(entry.queue));
        let held =
            chosen.filter_map(|entry| Some((entry.queue, entry.position, entry.ticket.take()?)));
        for (queue, position, ticket) in Vec::from_iter(held) {
            self.matchmaking.tickets.remove(&ticket);
            match &mut self.matchmaking.queues[queue].line {
                Some(line) => _ = line.waiting.remove(&position),
                None => self.order_pool(queue, PoolAction::Withdraw(ticket)),
            }
        }
    }

    /// After a time in which proposals were ignored.
    pub(crate) fn refill_pools(&mut self) {
        Vec::from_iter(self.matchmaking.searches.keys().copied())
            .into_iter()
            .for_each(|leader| self.renew_tickets(leader));
    }

    /// For a player of whom the pools must learn something new. Their search keeps its places.
    pub(crate) fn renew_tickets(&mut self, member: UserId) {
        if let Some(&leader) = self.matchmaking.leaders.get(&member) {
            self.withdraw_tickets(leader, |_| true);
            self.issue_tickets(leader);
        }
    }
}
