//! Has the store delete, once an hour, what is kept only for a time.

use std::time::Duration;

use muster_model::query;

use crate::bans::{self, Scope};
use crate::context::Timer;
use crate::store;

/// Leaves the store to the logins that follow a start.
const FIRST_DELAY: Duration = Duration::from_mins(5);
const INTERVAL: Duration = Duration::from_hours(1);
const PAUSE_BETWEEN_STEPS: Duration = Duration::from_millis(250);

pub fn start(cx: &mut impl Scope) {
    cx.after(FIRST_DELAY, Timer::ExpireStoredData);
}

pub fn run_step(cx: &mut impl Scope) {
    bans::forget_ended(cx);
    let step = query::Expire { now: cx.clock(), origin_memory: cx.rules().accounts.origin_memory };
    store::submit(cx, step, |cx, is_behind| {
        let delay = if is_behind == Ok(true) { PAUSE_BETWEEN_STEPS } else { INTERVAL };
        cx.after(delay, Timer::ExpireStoredData);
    });
}
