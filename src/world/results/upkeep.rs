//! Has the store settle claims, close report windows and re-rate, one small step at a time.
//!
//! The store's deadlines count this world's uptime. All that are open start again after any time in
//! which the server could not take reports.

use std::time::Duration;

use muster_model::{Interruption, UpkeepStep, query};
use serde::{Deserialize, Serialize};

use super::{Scope, apply, rosters};
use crate::context::{Event, Timer, TimerKey};
use crate::store;

const RETRY: Duration = Duration::from_secs(1);
/// A timer that fires later than this shows that the process has stood still.
const STALL: Duration = Duration::from_secs(2);

#[derive(Debug, Serialize, Deserialize)]
pub struct Upkeep {
    timer: Option<TimerKey>,
    is_running: bool,
    /// The timer fired while a step was running.
    is_overdue: bool,
    interruption: Option<Interruption>,
}

impl Default for Upkeep {
    fn default() -> Self {
        let interruption = Some(Interruption::Restart);
        Self { timer: None, is_running: false, is_overdue: false, interruption }
    }
}

/// Runs a step after `delay`, unless one is planned sooner.
pub fn plan_upkeep(cx: &mut impl Scope, delay: Duration) {
    let planned = cx.results().upkeep.timer;
    if planned.is_none_or(|timer| cx.now() + delay < timer.due_at()) {
        cx.cancel(planned);
        cx.results_mut().upkeep.timer = Some(cx.after(delay, Timer::UpkeepResults));
    }
}

/// For any time in which reports could not be taken.
pub fn note_outage(cx: &mut impl Scope) {
    cx.results_mut().upkeep.interruption.get_or_insert(Interruption::Outage);
    plan_upkeep(cx, RETRY);
}

pub fn run_upkeep(cx: &mut impl Scope) {
    let (now, is_paused) = (cx.now(), cx.nodes().is_paused());
    let upkeep = &mut cx.results_mut().upkeep;
    if upkeep.timer.take().is_some_and(|timer| timer.due_at() + STALL < now) {
        upkeep.interruption.get_or_insert(Interruption::Outage);
    }
    if is_paused {
        return note_outage(cx);
    } else if std::mem::replace(&mut upkeep.is_running, true) {
        upkeep.is_overdue = true;
        return;
    }
    let (interruption, claim_wait) = (upkeep.interruption.take(), cx.rules().claim_wait);
    let step = UpkeepStep { now: cx.clock(), uptime: cx.uptime(), claim_wait, interruption };
    store::submit(cx, query::Upkeep(step), move |cx, result| {
        let upkeep = &mut cx.results_mut().upkeep;
        upkeep.is_running = false;
        let is_overdue = std::mem::take(&mut upkeep.is_overdue);
        let Ok(changes) = result else {
            upkeep.interruption = upkeep.interruption.max(interruption);
            return note_outage(cx);
        };
        apply(cx, changes);
        if interruption == Some(Interruption::Restart) {
            cx.emit(Event::AttendanceReset);
        }
        if rosters::retry_unsaved(cx) {
            plan_upkeep(cx, RETRY);
        }
        if is_overdue {
            plan_upkeep(cx, Duration::ZERO);
        }
    });
}
