//! Saves searches, and restores them in another world. A restored search is *parked* until all its
//! members are connected.

use std::rc::Rc;
use std::time::Duration;

use muster_model::{Cancellation, Push, QueueExit, QueueId, QueueKey, QueueRef, Timestamp, UserId};
use serde::{Deserialize, Serialize};

use super::searches::{Entry, Leaving, Position};
use super::{Matchmaking, Player, Scope, allocations, conditions, searches};
use crate::{parties, presence};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SearchRecord {
    /// The first leads.
    pub members: Vec<UserId>,
    /// Each queue with the search's place in it, and the Unix time of joining.
    entries: Vec<(QueueId, Position, Duration)>,
    /// The queue whose ready check the search is in.
    #[serde(default)]
    checked_in: Option<QueueRef>,
}

impl Matchmaking {
    /// The leader of the user's search, even if that is parked.
    pub fn leader_of(&self, user: UserId) -> Option<UserId> {
        self.leaders.get(&user).or_else(|| self.parked.get(&user)?.members.first()).copied()
    }

    pub(super) fn unpark(&mut self, member: UserId) -> Option<Rc<SearchRecord>> {
        let record = self.parked.get(&member)?.clone();
        record.members.iter().for_each(|member| _ = self.parked.remove(member));
        Some(record)
    }
}

pub fn record(cx: &impl Scope, leader: UserId) -> Option<SearchRecord> {
    let Matchmaking { searches, parked, queues, checks, .. } = cx.matchmaking();
    let Some(search) = searches.get(&leader) else {
        return parked.get(&leader).map(|record| SearchRecord::clone(record));
    };
    // A chosen match has no queue to wait in. The new world calls it off.
    let entries = search.entries.iter().filter(|_| !search.is_ordered).map(|entry| {
        let since = cx.unix_time().saturating_sub(cx.now() - entry.since);
        (queues[entry.queue].rules.id, entry.position, since)
    });
    let checked_in =
        search.check.filter(|_| !search.is_ordered).map(|id| queues[checks[&id].queue].reference());
    Some(SearchRecord { members: search.members.clone(), entries: entries.collect(), checked_in })
}

pub fn restore_player(cx: &mut impl Scope, user: UserId, player: Player) {
    cx.matchmaking_mut().players.insert(user, player);
}

pub fn park(cx: &mut impl Scope, record: SearchRecord) {
    for &(_, Position::Winner(serial) | Position::Challenger(serial), _) in &record.entries {
        cx.skip_serial(serial);
    }
    let record = Rc::new(record);
    for &member in &record.members {
        cx.matchmaking_mut().parked.insert(member, record.clone());
    }
}

/// Parks the search of a member who is expected back. A ready check goes on without them.
pub fn suspend_search(cx: &mut impl Scope, member: UserId) {
    let state = cx.matchmaking_mut();
    if let Ok(check) = state.check_of(member) {
        let interrupted = &mut state.edit_check(check).interrupted;
        interrupted.extend(Some(member).filter(|member| !interrupted.contains(member)));
    } else if let Some(record) =
        state.leaders.get(&member).copied().and_then(|leader| record(cx, leader))
    {
        searches::leave_entries(cx, record.members[0], |_| true, Leaving::Parked);
        park(cx, record);
    }
}

/// For a member who has logged in. If that ends a parked search's wait, the members are told
/// which queues they are still in.
pub fn resume_search(cx: &mut impl Scope, member: UserId) {
    let state = cx.matchmaking();
    // They have come back with a client for another game.
    if let Ok(check) = state.check_of(member)
        && state.checks[&check].interrupted.contains(&member)
        && conditions::check_can_play(cx, member, state.checks[&check].queue).is_err()
    {
        return searches::drop_search(cx, member);
    }
    let Some((record, kept, _)) = reenter(cx, member) else { return };
    for queue in kept {
        presence::push(cx, record.members.iter().copied(), Push::Requeued(queue));
    }
}

/// For a member who stayed connected through a failover. The members are told only what they lose.
pub fn continue_search(cx: &mut impl Scope, member: UserId) {
    let Some(record) = cx.matchmaking().parked.get(&member).cloned() else { return };
    let (remaining, left) = match reenter(cx, member) {
        Some((_, remaining, left)) => (remaining, left),
        // The ready check was waiting for a member to return. Now the search does.
        None if record.checked_in.is_some() => {
            park(cx, SearchRecord { checked_in: None, ..SearchRecord::clone(&record) });
            (Vec::new(), record.entries.iter().map(|entry| reference(cx, entry.0)).collect())
        }
        None => return,
    };
    let members = || record.members.iter().copied();
    if let Some(queue) = record.checked_in.clone() {
        presence::push(cx, members(), Push::MatchCancelled { queue, reason: Cancellation::Server });
        let since = record.entries.iter().map(|entry| entry.2.as_secs() as i64).min();
        since
            .into_iter()
            .for_each(|since| allocations::recover(cx, record.members.clone(), Timestamp(since)));
    }
    if !left.is_empty() {
        let reason = QueueExit::Withdrawn;
        presence::push(cx, members(), Push::QueuesLeft { left, remaining, reason });
    }
}

/// Puts a parked search back in its queues with the time that it has waited, if all its members are
/// back. Returns the search, the queues that have taken it, and those that have not.
fn reenter(
    cx: &mut impl Scope,
    member: UserId,
) -> Option<(Rc<SearchRecord>, Vec<QueueRef>, Vec<QueueRef>)> {
    let members = &cx.matchmaking().parked.get(&member)?.members;
    let are_all_back = members.iter().all(|&id| cx.presence().is_reachable(id));
    let record = are_all_back.then(|| cx.matchmaking_mut().unpark(member))??;
    let (leader, mut kept, mut lost) = (record.members[0], Vec::new(), Vec::new());
    let is_same_party = parties::members_with(cx, leader) == record.members;
    for &(id, position, since) in &record.entries {
        let since = cx.now().checked_sub(cx.unix_time().saturating_sub(since)).unwrap_or(cx.now());
        let is_kept = cx.matchmaking().find_queue(&QueueKey::Id(id)).is_ok_and(|queue| {
            let entry = Entry { queue, position, since, ticket: None, was_issued: true };
            is_same_party && searches::enter(cx, leader, entry).is_ok()
        });
        if is_kept { &mut kept } else { &mut lost }.push(reference(cx, id));
    }
    Some((record, kept, lost))
}

/// A queue that no longer exists is named by its id.
fn reference(cx: &impl Scope, id: QueueId) -> QueueRef {
    match cx.matchmaking().find_queue(&QueueKey::Id(id)) {
        Ok(queue) => cx.matchmaking().queues[queue].reference(),
        Err(_) => QueueRef { id, name: id.to_string().into() },
    }
}
