//! Changing the queues while players wait in them.

use std::sync::Arc;

use super::pools::PoolAction;
use super::queues::Queue;
use super::searches::Leaving;
use crate::ids::UserId;
use crate::output::QueueExit;
use crate::rules::QueueRules;
use crate::world::World;

impl QueueRules {
    /// Whoever has joined one could play in the other.
    fn is_same_kind(&self, other: &Self) -> bool {
        let kind = |own: &Self| (own.id, own.game, own.host, own.shape, own.challenge);
        kind(self) == kind(other)
    }
}

impl World {
    /// A queue of the same id and kind keeps its players. One that is gone keeps its index, since
    /// matches under way still name it.
    pub(crate) fn set_queues(&mut self, queues: &[Arc<QueueRules>]) {
        let old = std::mem::take(&mut self.matchmaking.listed);
        for &index in &old {
            if !queues.iter().any(|new| new.is_same_kind(&self.matchmaking.queues[index].rules)) {
                self.close_queue(index);
            }
        }
        for rules in queues {
            let kept = old
                .iter()
                .find(|&&index| rules.is_same_kind(&self.matchmaking.queues[index].rules));
            let index = kept.copied().unwrap_or(self.matchmaking.queues.len());
            match kept {
                Some(_) => self.change_queue(index, rules),
                None => {
                    // The home is on the first shard, so the first pool goes elsewhere.
                    let shard = (index + 1) % self.rules.node.shard_count;
                    self.matchmaking.queues.push(Queue::new(rules.clone(), shard));
                    self.order_pool(index, PoolAction::Open(rules.shape, rules.tuning.clone()));
                }
            }
            self.matchmaking.listed.push(index);
        }
    }

    fn change_queue(&mut self, index: usize, new: &Arc<QueueRules>) {
        let old = std::mem::replace(&mut self.matchmaking.queues[index].rules, new.clone());
        let pairing = |own: &QueueRules| {
            (own.tuning.clone(), own.ladder.clone(), own.regions.clone(), own.ping_max)
        };
        if pairing(&old) != pairing(new) {
            let leaders = self.leaders_in(index);
            leaders
                .iter()
                .for_each(|&leader| self.withdraw_tickets(leader, |queue| queue == index));
            self.order_pool(index, PoolAction::Open(new.shape, new.tuning.clone()));
            leaders.into_iter().for_each(|leader| self.issue_tickets(leader));
        }
    }

    fn close_queue(&mut self, index: usize) {
        self.cancel_ready_checks(|queue| queue == index);
        for leader in self.leaders_in(index) {
            self.leave_entries(
                leader,
                |queue| queue == index,
                Leaving::Early(QueueExit::Withdrawn),
            );
        }
        self.order_pool(index, PoolAction::Close);
    }

    fn leaders_in(&self, queue: usize) -> Vec<UserId> {
        let searches = self.matchmaking.searches.iter();
        searches.filter_map(|(&leader, search)| search.entry(queue).map(|_| leader)).collect()
    }
}
