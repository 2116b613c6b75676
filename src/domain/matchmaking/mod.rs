//! From joining a queue to a confirmed match.
//!
//! Pools live on other shards and only propose. The world confirms a proposal if all its tickets
//! are still current, so nobody is ever in two matches.

mod pool;
mod queues;
mod ready_checks;
mod searches;

use rustc_hash::FxHashMap;

pub use self::pool::{Pool, PoolOrder, Proposal};
use self::queues::Queue;
pub(super) use self::ready_checks::CheckId;
use self::ready_checks::ReadyCheck;
use self::searches::Search;
use super::alarms::AlarmKey;
use super::ids::{TicketId, UserId};
use super::rules::Rules;
use super::timestamp::Timestamp;

#[derive(Debug, Default)]
pub(super) struct Matchmaking {
    queues: Vec<Queue>,
    /// By leader. A solo player leads their own search.
    searches: FxHashMap<UserId, Search>,
    /// The leader of each searching player.
    leaders: FxHashMap<UserId, UserId>,
    /// The leader of each ticket that is current.
    tickets: FxHashMap<TicketId, UserId>,
    checks: FxHashMap<CheckId, ReadyCheck>,
    penalties: FxHashMap<UserId, (Timestamp, AlarmKey)>,
}

impl Matchmaking {
    pub fn new(rules: &Rules) -> Self {
        let queues = rules.queues.iter().enumerate().map(|(index, queue)| {
            // The home is on shard 0, so the first pool goes elsewhere.
            Queue::new(queue.clone(), (index + 1) % rules.shard_count)
        });
        Self { queues: queues.collect(), ..Self::default() }
    }

    pub fn end_penalty(&mut self, user: UserId) {
        self.penalties.remove(&user);
    }
}
