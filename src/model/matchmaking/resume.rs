//! Searches that outlast the world that took them.

use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::queues::QueueRef;
use super::searches::Position;
use crate::ids::{QueueId, UserId};
use crate::input::QueueKey;
use crate::output::{Cancellation, Push, QueueExit};
use crate::world::World;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SearchRecord {
    /// The first leads.
    pub members: Vec<UserId>,
    /// Each queue with the place in it, and the Unix time of joining.
    entries: Vec<(QueueId, Position, Duration)>,
    /// That of its ready check.
    #[serde(default)]
    checked_in: Option<QueueRef>,
}

impl World {
    pub(crate) fn pack_search(&self, leader: UserId) -> Option<SearchRecord> {
        let Some(search) = self.matchmaking.searches.get(&leader) else {
            return self.matchmaking.parked.get(&leader).map(|record| SearchRecord::clone(record));
        };
        let entries = search.entries.iter().map(|entry| {
            let since = self.unix_time.saturating_sub(self.now - entry.since);
            (self.matchmaking.queues[entry.queue].rules.id, entry.position, since)
        });
        let checked_in = search
            .check
            .map(|id| self.matchmaking.queues[self.matchmaking.checks[&id].queue].reference());
        Some(SearchRecord {
            members: search.members.clone(),
            entries: entries.collect(),
            checked_in,
        })
    }

    /// The leader of the user's search, even if that waits for a member to return.
    pub(crate) fn any_leader_of(&self, user: UserId) -> Option<UserId> {
        let parked = || Some(self.matchmaking.parked.get(&user)?.members[0]);
        self.matchmaking.leader_of(user).or_else(parked)
    }

    pub(crate) fn park_search(&mut self, record: SearchRecord) {
        for &(_, Position::Winner(serial) | Position::Challenger(serial), _) in &record.entries {
            self.serial = self.serial.max(serial);
        }
        let record = Rc::new(record);
        self.matchmaking
            .parked
            .extend(record.members.iter().map(|&member| (member, record.clone())));
    }

    pub(super) fn unpark_search(&mut self, member: UserId) -> Option<Rc<SearchRecord>> {
        let record = self.matchmaking.parked.remove(&member)?;
        record.members.iter().for_each(|member| _ = self.matchmaking.parked.remove(member));
        Some(record)
    }

    /// Once all its members are back, a parked search goes on with the time that it has waited.
    pub(crate) fn resume_search(&mut self, member: UserId) {
        let Some((record, kept, _)) = self.reenter(member) else { return };
        kept.into_iter()
            .for_each(|queue| self.push(record.members.iter().copied(), Push::Requeued(queue)));
    }

    /// Likewise for members who never left, and so are told only of what they lose.
    pub(crate) fn continue_search(&mut self, member: UserId) {
        let Some((record, remaining, left)) = self.reenter(member) else { return };
        let cancellation = record
            .checked_in
            .clone()
            .map(|queue| Push::MatchCancelled { queue, reason: Cancellation::Server });
        let loss = (!left.is_empty()).then_some(Push::QueuesLeft {
            left,
            remaining,
            reason: QueueExit::Withdrawn,
        });
        cancellation
            .into_iter()
            .chain(loss)
            .for_each(|push| self.push(record.members.iter().copied(), push));
    }

    /// Returns the search, the queues that have taken it, and those that have not.
    fn reenter(
        &mut self,
        member: UserId,
    ) -> Option<(Rc<SearchRecord>, Vec<QueueRef>, Vec<QueueRef>)> {
        self.matchmaking
            .parked
            .get(&member)
            .filter(|one| one.members.iter().all(|&id| self.presence.is_reachable(id)))?;
        let record = self.unpark_search(member)?;
        let (leader, mut kept, mut lost) = (record.members[0], Vec::new(), Vec::new());
        let is_same_party = self.searchers_with(leader) == record.members;
        for &(id, position, since) in &record.entries {
            let since =
                self.now.checked_sub(self.unix_time.saturating_sub(since)).unwrap_or(self.now);
            let Ok(queue) = self.matchmaking.find_queue(&QueueKey::Id(id)) else {
                lost.push(QueueRef { id, name: id.to_string().into() });
                continue;
            };
            let is_kept =
                is_same_party && self.enter_queue(leader, queue, position, since, true).is_ok();
            if is_kept { &mut kept } else { &mut lost }
                .push(self.matchmaking.queues[queue].reference());
        }
        Some((record, kept, lost))
    }
}
