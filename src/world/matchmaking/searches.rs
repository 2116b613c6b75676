//! A search is a player or a party waiting in one or more queues.

use std::time::Instant;

use muster_model::{Age, CheckId, Game, Push, QueueExit, QueueKey, Refusal, TicketId, UserId};
use serde::{Deserialize, Serialize};
use serde_with::As;

use super::{Matchmaking, Scope, challenge, conditions, ready_checks, statistics, tickets};
use crate::context::{DONE, Outcome};

#[derive(Debug, Serialize, Deserialize)]
pub struct Search {
    pub members: Vec<UserId>,
    pub entries: Vec<Entry>,
    /// While this is set the search is frozen: it has no ticket in any pool.
    pub check: Option<CheckId>,
    /// A host has failed the search. Until it is sent to another, its members may leave at no cost.
    pub is_excused: bool,
    /// The search exists only for a match between chosen players, and ends with its check.
    pub is_ordered: bool,
}

/// A search's place in one queue. The position and the time survive a cancelled match.
#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    pub queue: usize,
    pub position: Position,
    #[serde(with = "As::<Age>")]
    pub since: Instant,
    pub ticket: Option<TicketId>,
    pub was_issued: bool,
}

/// Orders a winner-stays line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Position {
    Winner(u64),
    Challenger(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leaving {
    /// The members are told this reason.
    Early(QueueExit),
    MatchedIn(usize),
    /// The members are told that the search is withdrawn, but its wait may go on.
    Parked,
}

impl Leaving {
    pub const WITHDRAWN: Self = Self::Early(QueueExit::Withdrawn);
}

impl Search {
    pub fn entry(&self, queue: usize) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.queue == queue)
    }
}

impl Matchmaking {
    pub fn is_searching(&self, user: UserId) -> bool {
        self.leaders.contains_key(&user)
    }

    pub(super) fn search_of(&self, user: UserId) -> Option<&Search> {
        self.searches.get(self.leaders.get(&user)?)
    }

    pub(super) fn edit_search(&mut self, leader: UserId) -> &mut Search {
        self.searches.get_mut(&leader).expect("tickets and checks end with their search")
    }
}

/// Returns the members of the search. A winner goes to the front of a winner-stays line.
pub fn join(
    cx: &mut impl Scope,
    leader: UserId,
    queue: usize,
    has_won: bool,
) -> Result<Vec<UserId>, Refusal> {
    let position = if has_won { Position::Winner } else { Position::Challenger }(cx.next_serial());
    enter(cx, leader, Entry { queue, position, since: cx.now(), ticket: None, was_issued: false })
}

/// A search that is in the queue already keeps its place.
pub fn enter(cx: &mut impl Scope, leader: UserId, entry: Entry) -> Result<Vec<UserId>, Refusal> {
    Refusal::NoQueue.unless(cx.matchmaking().listed.contains(&entry.queue))?;
    let members = conditions::admit_party(cx, leader, entry.queue)?;
    let state = cx.matchmaking_mut();
    if !state.searches.contains_key(&leader) {
        members.iter().for_each(|&member| _ = state.leaders.insert(member, leader));
        let (members, entries) = (members.clone(), Vec::new());
        state.searches.insert(
            leader,
            Search { members, entries, check: None, is_excused: false, is_ordered: false },
        );
    }
    if state.searches[&leader].entry(entry.queue).is_none() {
        state.queues[entry.queue].players += state.searches[&leader].members.len() as u32;
        state.edit_search(leader).entries.push(entry);
        tickets::issue(cx, leader);
    }
    Ok(members)
}

/// For a user who has no search. The caller must put it in a check at once.
pub fn begin_ordered(cx: &mut impl Scope, user: UserId, queue: usize) {
    let position = Position::Challenger(cx.next_serial());
    let entries = vec![Entry { queue, position, since: cx.now(), ticket: None, was_issued: false }];
    let search =
        Search { members: vec![user], entries, check: None, is_excused: false, is_ordered: true };
    let state = cx.matchmaking_mut();
    state.leaders.insert(user, user);
    state.searches.insert(user, search);
    state.queues[queue].players += 1;
}

/// Any member takes the whole search out. Leaving the queue of a ready check declines it.
pub fn leave(cx: &mut impl Scope, user: UserId, key: Option<&QueueKey>) -> Outcome {
    let queue = key.map(|key| cx.matchmaking().find_queue(key)).transpose()?;
    let is_left = |other| queue.is_none_or(|queue| queue == other);
    challenge::leave_tables(cx, user, is_left);
    withdraw(cx, user, Some(user), is_left, QueueExit::Withdrawn);
    DONE
}

/// For a player who can no longer take part, by their own doing.
pub fn abandon_search(cx: &mut impl Scope, user: UserId) {
    withdraw(cx, user, Some(user), |_| true, QueueExit::Withdrawn);
}

pub fn leave_queues_of(cx: &mut impl Scope, user: UserId, game: Game, is_excused: bool) {
    let is_left = Vec::from_iter(cx.matchmaking().queues.iter().map(|one| one.rules.game == game));
    let actor = (!is_excused).then_some(user);
    withdraw(cx, user, actor, |queue| is_left[queue], QueueExit::Withdrawn);
}

/// For a search that something `actor` has done makes pointless. All its members are told.
pub fn end_search(cx: &mut impl Scope, member: UserId, actor: UserId) {
    withdraw(cx, member, Some(actor), |_| true, QueueExit::PartyChanged);
}

/// For a search that ends through nobody's fault.
pub fn drop_search(cx: &mut impl Scope, member: UserId) {
    withdraw(cx, member, None, |_| true, QueueExit::Withdrawn);
}

/// A penalty ends the user's search, unless that is in a ready check already.
pub fn note_penalty(cx: &mut impl Scope, user: UserId) {
    if cx.matchmaking().check_of(user).is_err() {
        drop_search(cx, user);
    }
}

/// If this ends a ready check that `actor` is in, they have dodged it.
fn withdraw(
    cx: &mut impl Scope,
    member: UserId,
    actor: Option<UserId>,
    is_left: impl Fn(usize) -> bool,
    reason: QueueExit,
) {
    let state = cx.matchmaking_mut();
    state.unpark(member);
    let Some(&leader) = state.leaders.get(&member) else { return };
    match state.searches[&leader].check {
        Some(check) if is_left(state.checks[&check].queue) => {
            let dodger = actor.filter(|&actor| state.check_of(actor) == Ok(check));
            ready_checks::fail(cx, check, &[member], dodger.as_slice(), reason);
        }
        _ => leave_entries(cx, leader, is_left, Leaving::Early(reason)),
    }
}

/// Takes a search out of some queues, and ends it if none remains.
pub fn leave_entries(
    cx: &mut impl Scope,
    leader: UserId,
    is_left: impl Fn(usize) -> bool,
    leaving: Leaving,
) {
    tickets::withdraw(cx, leader, &is_left);
    let Matchmaking { searches, queues, leaders, .. } = cx.matchmaking_mut();
    let Some(search) = searches.get_mut(&leader) else { return };
    let ended = Vec::from_iter(search.entries.extract_if(.., |entry| is_left(entry.queue)));
    let [left, remaining] = [&ended, &search.entries]
        .map(|entries| Vec::from_iter(entries.iter().map(|entry| queues[entry.queue].reference())));
    let (members, is_ordered) = (search.members.clone(), search.is_ordered);
    if remaining.is_empty() {
        searches.remove(&leader);
        members.iter().for_each(|member| _ = leaders.remove(member));
    }
    for entry in ended {
        cx.matchmaking_mut().queues[entry.queue].players -= members.len() as u32;
        if !is_ordered && leaving != Leaving::Parked {
            statistics::record_arrival(
                cx,
                &entry,
                &members,
                leaving == Leaving::MatchedIn(entry.queue),
            );
        }
    }
    let reason = match leaving {
        Leaving::Early(reason) => reason,
        Leaving::Parked => QueueExit::Withdrawn,
        Leaving::MatchedIn(_) => return,
    };
    if !left.is_empty() && !is_ordered {
        // The connection that asked to leave learns of it from its reply.
        let asker = cx.runtime().caller.filter(|_| reason == QueueExit::Withdrawn);
        let to = members.into_iter().flat_map(|member| cx.presence().connections_of(member));
        let to = to.filter(|&connection| Some(connection) != asker).collect();
        cx.push_to(to, Push::QueuesLeft { left, remaining, reason });
    }
}
