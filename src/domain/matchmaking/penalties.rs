//! Each dodge that follows soon on another costs more.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::domain::alarms::Alarm;
use crate::domain::ids::UserId;
use crate::domain::output::Push;
use crate::domain::records::Request;
use crate::domain::timestamp::Timestamp;
use crate::domain::world::World;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Dodges {
    pub count: u32,
    /// When the last one's penalty ends. The count is forgotten some time after that.
    pub until: Timestamp,
}

impl World {
    pub(in crate::domain) fn dodges_of(&self, user: UserId) -> Dodges {
        self.matchmaking.dodges.get(&user).map(|own| own.0).unwrap_or_default()
    }

    pub(super) fn penalty_of(&self, user: UserId) -> Option<Timestamp> {
        let (Dodges { until, .. }, _) = self.matchmaking.dodges.get(&user)?;
        Some(*until).filter(|&until| self.clock < until)
    }

    /// The last of the `penalties` holds for every further dodge.
    pub(in crate::domain) fn penalise(&mut self, user: UserId, penalties: &[Duration]) {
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

    pub(in crate::domain) fn recall_dodges(&mut self, user: UserId, stored: Dodges) {
        if !self.matchmaking.dodges.contains_key(&user) && stored.count > 0 {
            self.hold_dodges(user, stored);
        }
    }

    fn hold_dodges(&mut self, user: UserId, dodges: Dodges) {
        let life = (dodges.until + self.rules.dodge_memory).since(self.clock);
        let alarm = self.alarms.set(self.now + life, Alarm::DodgesForgotten(user));
        let old = self.matchmaking.dodges.insert(user, (dodges, alarm));
        self.alarms.cancel(old.map(|(_, alarm)| alarm));
    }

    pub(in crate::domain) fn forget_dodges(&mut self, user: UserId) {
        self.matchmaking.dodges.remove(&user);
    }
}
