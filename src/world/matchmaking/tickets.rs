//! Keeps the pools in step with the searches. A ticket is one stay of a search in one pool.

use std::time::Duration;

use muster_model::pairing::{Entrant, Ticket};
use muster_model::{PoolAction, TicketId, UserId};

use super::searches::{Entry, Search};
use super::{Scope, challenge, preferences, queues};

pub fn draft(
    cx: &mut impl Scope,
    queue: usize,
    members: &[UserId],
    waited: Option<Duration>,
) -> Ticket {
    let (id, state) = (TicketId(cx.next_serial()), cx.matchmaking());
    let players = || members.iter().map(|&member| state.player(member));
    let preferences = Vec::from_iter(players().map(|player| &player.preferences));
    let sorted = |mut users: Vec<UserId>| {
        users.sort_unstable();
        users.dedup();
        users
    };
    let entrant = |&user| Entrant { user, points: queues::points_in(cx, queue, user) };
    let ignored = members.iter().flat_map(|&member| &cx.presence().user(member).ignored);
    Ticket {
        id,
        players: members.iter().map(entrant).collect(),
        waited,
        version: preferences[0].version,
        regions: preferences::suitable_regions(&state.queues[queue].rules, &preferences),
        blocked: sorted(ignored.copied().collect()),
        last_opponents: sorted(players().flat_map(|one| &one.last_opponents).copied().collect()),
    }
}

/// Puts the search into each of its pools that lacks it, unless the search is frozen.
pub fn issue(cx: &mut impl Scope, leader: UserId) {
    let Search { members, entries, check: None, .. } = &cx.matchmaking().searches[&leader] else {
        return;
    };
    let members = members.clone();
    for index in 0..entries.len() {
        let entry = &cx.matchmaking().searches[&leader].entries[index];
        let Entry { queue, position, since, ticket: None, was_issued } = *entry else { continue };
        let ticket = draft(cx, queue, &members, was_issued.then(|| cx.now() - since));
        let state = cx.matchmaking_mut();
        let entry = &mut state.edit_search(leader).entries[index];
        (entry.ticket, entry.was_issued) = (Some(ticket.id), true);
        state.tickets.insert(ticket.id, leader);
        match &mut state.queues[queue].line {
            Some(line) => {
                line.waiting.insert(position, (leader, ticket.version));
                challenge::plan_review(cx, queue);
            }
            None => queues::order_pool(cx, queue, PoolAction::Add(ticket)),
        }
    }
}

/// Takes the search's tickets out of the queues that `is_chosen` picks.
pub fn withdraw(cx: &mut impl Scope, leader: UserId, is_chosen: impl Fn(usize) -> bool) {
    let Some(search) = cx.matchmaking_mut().searches.get_mut(&leader) else { return };
    let chosen = search.entries.iter_mut().filter(|entry| is_chosen(entry.queue));
    let issued =
        chosen.filter_map(|entry| Some((entry.queue, entry.position, entry.ticket.take()?)));
    for (queue, position, ticket) in Vec::from_iter(issued) {
        cx.matchmaking_mut().tickets.remove(&ticket);
        match &mut cx.matchmaking_mut().queues[queue].line {
            Some(line) => _ = line.waiting.remove(&position),
            None => queues::order_pool(cx, queue, PoolAction::Withdraw(ticket)),
        }
    }
}

/// For the end of a time in which proposals were ignored.
pub fn refill_pools(cx: &mut impl Scope) {
    let leaders = Vec::from_iter(cx.matchmaking().searches.keys().copied());
    leaders.into_iter().for_each(|leader| renew_tickets(cx, leader));
}

/// For a player of whom the pools must learn something new. Their search keeps its places.
pub fn renew_tickets(cx: &mut impl Scope, member: UserId) {
    if let Some(&leader) = cx.matchmaking().leaders.get(&member) {
        withdraw(cx, leader, |_| true);
        issue(cx, leader);
    }
}
