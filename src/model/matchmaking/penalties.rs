//! Each dodge that follows soon on another costs more.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::alarms::{Alarm, AlarmKey};
use crate::ids::{QueueId, UserId};
use crate::input::QueueKey;
use crate::output::Push;
use crate::records::Request;
use crate::rules::QueueRules;
use crate::timestamp::Timestamp;
use crate::world::World;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Dodges {
    pub count: u32,
    /// When the last one's penalty ends. The count is forgotten some time after that.
    pub until: Timestamp,
}

#[derive(Debug)]
pub(super) struct HeldDodges {
    dodges: Dodges,
    /// A step of the wall clock does not move it.
    ends_at: Instant,
    alarm: AlarmKey,
}

impl World {
    pub(crate) fn dodges_of(&self, user: UserId) -> Dodges {
        let held = self.matchmaking.dodges.get(&user).map(|own| own.dodges).unwrap_or_default();
        Dodges { until: self.penalty_of(user).unwrap_or(held.until.min(self.clock)), ..held }
    }

    pub(super) fn penalty_of(&self, user: UserId) -> Option<Timestamp> {
        let left = self.matchmaking.dodges.get(&user)?.ends_at.saturating_duration_since(self.now);
        let whole_seconds = Duration::from_secs(left.as_nanos().div_ceil(1_000_000_000) as u64);
        (!left.is_zero()).then(|| self.clock + whole_seconds)
    }

    /// For a dodge after the ready check is over. The player may be waiting in a queue again.
    pub(crate) fn penalise_in(&mut self, queue: QueueId, user: UserId) {
        let Some(rules) = self.rules_of(queue) else { return };
        self.penalise(user, &rules.dodge_penalties);
        if self.penalty_of(user).is_some() && self.check_of(user).is_err() {
            self.drop_search(user);
        }
    }

    pub(crate) fn penalise_leave(&mut self, queue: QueueId, user: UserId) {
        if self.rules_of(queue).is_some_and(|rules| rules.leaving_is_dodge) {
            self.penalise_in(queue, user);
        }
    }

    fn rules_of(&self, queue: QueueId) -> Option<Arc<QueueRules>> {
        let index = self.matchmaking.find_queue(&QueueKey::Id(queue)).ok()?;
        Some(self.matchmaking.queues[index].rules.clone())
    }

    /// The last of the `penalties` holds for every further dodge.
    pub(crate) fn penalise(&mut self, user: UserId, penalties: &[Duration]) {
        let earlier = self.dodges_of(user).count;
        if penalties.iter().all(Duration::is_zero) {
            return;
        }
        let penalty = penalties[(earlier as usize).min(penalties.len() - 1)];
        let dodges = Dodges { count: earlier.saturating_add(1), until: self.clock + penalty };
        self.hold_dodges(user, dodges);
        self.save(Request::SetDodges { user, dodges });
        if !penalty.is_zero() {
            self.push([user], Push::Penalised(penalty));
        }
    }

    pub(crate) fn recall_dodges(&mut self, user: UserId, stored: Dodges) {
        if !self.matchmaking.dodges.contains_key(&user) && stored.count > 0 {
            // The wall clock may have gone back since it was stored.
            let penalties = self.rules.queues.iter().flat_map(|queue| &queue.dodge_penalties);
            let latest = self.clock + penalties.max().copied().unwrap_or_default();
            self.hold_dodges(user, Dodges { until: stored.until.min(latest), ..stored });
        }
    }

    fn hold_dodges(&mut self, user: UserId, dodges: Dodges) {
        let life = (dodges.until + self.rules.dodge_memory).since(self.clock);
        let alarm = self.alarms.set(self.now + life, Alarm::DodgesForgotten(user));
        let ends_at = self.now + dodges.until.since(self.clock);
        let old = self.matchmaking.dodges.insert(user, HeldDodges { dodges, ends_at, alarm });
        self.alarms.cancel(old.map(|held| held.alarm));
    }

    pub(crate) fn forget_dodges(&mut self, user: UserId) {
        self.matchmaking.dodges.remove(&user);
    }
}
