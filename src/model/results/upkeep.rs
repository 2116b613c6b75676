//! Has the store settle claims, close report windows and re-rate, one small step at a time.
//!
//! Its deadlines count elapsed time. All that are open start again after any time in which the
//! server could not take reports.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::alarms::{Alarm, AlarmKey};
use crate::records::Request;
use crate::timestamp::Timestamp;
use crate::world::World;

const RETRY: Duration = Duration::from_secs(1);
/// An alarm that rings later than this shows that the process has stood still.
const STALL: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct UpkeepStep {
    pub now: Timestamp,
    /// Since the world began. Deadlines are on this clock.
    pub uptime: Duration,
    pub claim_wait: Duration,
    pub interruption: Option<Interruption>,
}

/// Why reports could not be taken since the last step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Interruption {
    Outage,
    /// The stored deadlines are those of an earlier world, whose rooms are gone.
    Restart,
}

impl UpkeepStep {
    /// The window of a player who never leaves the match closes this long after the claim.
    pub const STAY_MAX: Duration = Duration::from_hours(6);
}

#[derive(Debug)]
pub(crate) struct Upkeep {
    began_at: Instant,
    alarm: Option<(AlarmKey, Instant)>,
    is_running: bool,
    /// The alarm rang while a step was running.
    is_overdue: bool,
    interruption: Option<Interruption>,
}

impl Upkeep {
    pub fn new(now: Instant) -> Self {
        let interruption = Some(Interruption::Restart);
        Self { began_at: now, alarm: None, is_running: false, is_overdue: false, interruption }
    }
}

impl World {
    /// Unless a step is planned sooner.
    pub(crate) fn plan_upkeep(&mut self, wait: Duration) {
        let time = self.now + wait;
        if self.upkeep.alarm.is_none_or(|(_, planned)| time < planned) {
            let old = self.upkeep.alarm.replace((self.alarms.set(time, Alarm::UpkeepDue), time));
            self.alarms.cancel(old.map(|(alarm, _)| alarm));
        }
    }

    pub(super) fn plan_upkeep_at(&mut self, uptime: Duration) {
        self.plan_upkeep(uptime.saturating_sub(self.now - self.upkeep.began_at));
    }

    pub(crate) fn note_outage(&mut self) {
        self.upkeep.interruption.get_or_insert(Interruption::Outage);
        self.plan_upkeep(RETRY);
    }

    pub(crate) fn run_upkeep(&mut self) {
        if self.upkeep.alarm.take().is_some_and(|(_, planned)| planned + STALL < self.now) {
            self.upkeep.interruption.get_or_insert(Interruption::Outage);
        }
        if self.is_paused {
            return self.note_outage();
        } else if std::mem::replace(&mut self.upkeep.is_running, true) {
            self.upkeep.is_overdue = true;
            return;
        }
        let step = UpkeepStep {
            now: self.clock,
            uptime: self.now - self.upkeep.began_at,
            claim_wait: self.rules.claim_wait,
            interruption: self.upkeep.interruption.take(),
        };
        self.submit(Request::Upkeep(step), move |world, result| {
            world.upkeep.is_running = false;
            let is_overdue = std::mem::take(&mut world.upkeep.is_overdue);
            let Ok(response) = result else {
                world.upkeep.interruption = world.upkeep.interruption.max(step.interruption);
                return world.note_outage();
            };
            world.follow(response.into());
            if step.interruption == Some(Interruption::Restart) {
                world.record_seated_players();
            }
            if world.retry_unsaved() {
                world.plan_upkeep(RETRY);
            }
            if is_overdue {
                world.plan_upkeep(Duration::ZERO);
            }
        });
    }
}
