//! Searches that outlast the world that took them.

use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::searches::Position;
use crate::domain::ids::{QueueId, UserId};
use crate::domain::input::QueueKey;
use crate::domain::output::Push;
use crate::domain::parties::PartyView;
use crate::domain::world::World;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SearchRecord {
    /// The first leads.
    pub members: Vec<UserId>,
    /// Each queue with the place in it, and the Unix time of joining.
    entries: Vec<(QueueId, Position, Duration)>,
}

impl World {
    pub(in crate::domain) fn pack_search(&self, leader: UserId) -> Option<SearchRecord> {
        let Some(search) = self.matchmaking.searches.get(&leader) else {
            return self.matchmaking.parked.get(&leader).map(|record| SearchRecord::clone(record));
        };
        let entries = search.entries.iter().map(|entry| {
            let since = self.unix_time.saturating_sub(self.now - entry.since);
            (self.matchmaking.queues[entry.queue].rules.id, entry.position, since)
        });
        Some(SearchRecord { members: search.members.clone(), entries: entries.collect() })
    }

    /// The leader of the user's search, even if that waits for a member to return.
    pub(in crate::domain) fn any_leader_of(&self, user: UserId) -> Option<UserId> {
        let parked = || Some(self.matchmaking.parked.get(&user)?.members[0]);
        self.matchmaking.leader_of(user).or_else(parked)
    }

    pub(in crate::domain) fn park_search(&mut self, record: SearchRecord) {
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
    pub(in crate::domain) fn resume_search(&mut self, member: UserId) {
        let parked = self.matchmaking.parked.get(&member);
        let is_whole =
            parked.is_some_and(|one| one.members.iter().all(|&id| self.presence.is_reachable(id)));
        let Some(record) = is_whole.then(|| self.unpark_search(member)).flatten() else { return };
        let leader = record.members[0];
        if self.party_of(leader).map_or_else(|_| vec![leader], PartyView::member_ids)
            != record.members
        {
            return;
        }
        for &(id, position, since) in &record.entries {
            let since =
                self.now.checked_sub(self.unix_time.saturating_sub(since)).unwrap_or(self.now);
            if let Ok(queue) = self.matchmaking.find_queue(&QueueKey::Id(id))
                && let Ok(members) = self.enter_queue(leader, queue, position, since, true)
            {
                self.push(members, Push::Requeued(self.matchmaking.queues[queue].reference()));
            }
        }
    }
}
