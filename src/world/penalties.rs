//! Keeps players who dodge matches out of the queues. Each dodge that follows soon on another costs
//! more.

use std::time::{Duration, Instant};

use muster_model::{Age, Dodges, Push, QueueId, Timestamp, UserId, query};
use serde::{Deserialize, Serialize};
use serde_with::As;

use crate::context::{Changes, Event, Timer, TimerKey, TrackedMap};
use crate::{presence, store};

pub trait Scope: presence::Scope {
    fn penalties(&self) -> &Penalties;
    fn penalties_mut(&mut self) -> &mut Penalties;
}

/// An entry outlives its user's logout, since the store may lag behind it.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Penalties(TrackedMap<UserId, Penalty>);

#[derive(Debug, Serialize, Deserialize)]
struct Penalty {
    dodges: Dodges,
    /// Unlike `dodges.until`, it does not move with a step of the wall clock.
    #[serde(with = "As::<Age>")]
    ends_at: Instant,
    expiry: TimerKey,
}

impl Penalties {
    pub fn take_changes(&mut self, changes: &mut Changes) {
        changes.users.extend(self.0.take_changed());
    }
}

pub fn dodges_of(cx: &impl Scope, user: UserId) -> Dodges {
    let dodges = cx.penalties().0.get(&user).map(|own| own.dodges).unwrap_or_default();
    Dodges { until: penalised_until(cx, user).unwrap_or(dodges.until.min(cx.clock())), ..dodges }
}

pub fn penalised_until(cx: &impl Scope, user: UserId) -> Option<Timestamp> {
    let left = cx.penalties().0.get(&user)?.ends_at.saturating_duration_since(cx.now());
    let whole_seconds = Duration::from_secs(left.as_nanos().div_ceil(1_000_000_000) as u64);
    (!left.is_zero()).then(|| cx.clock() + whole_seconds)
}

/// The last of the `penalties` holds for every further dodge.
pub fn penalise(cx: &mut impl Scope, user: UserId, penalties: &[Duration]) {
    if penalties.iter().all(Duration::is_zero) {
        return;
    }
    let earlier = dodges_of(cx, user).count;
    let penalty = penalties[(earlier as usize).min(penalties.len() - 1)];
    let dodges = Dodges { count: earlier.saturating_add(1), until: cx.clock() + penalty };
    remember(cx, user, dodges);
    store::save(cx, query::SetDodges { user, dodges });
    if !penalty.is_zero() {
        presence::push(cx, [user], Push::Penalised(penalty));
    }
}

/// For a dodge after the ready check is over. The player may be waiting in a queue again.
pub fn penalise_late_dodge(cx: &mut impl Scope, queue: QueueId, user: UserId) {
    let Some(rules) = cx.rules().queue(queue) else { return };
    penalise(cx, user, &rules.dodge_penalties);
    if penalised_until(cx, user).is_some() {
        cx.emit(Event::Penalised(user));
    }
}

pub fn penalise_leave(cx: &mut impl Scope, queue: QueueId, user: UserId) {
    if cx.rules().queue(queue).is_some_and(|rules| rules.leaving_is_dodge) {
        penalise_late_dodge(cx, queue, user);
    }
}

/// Takes over the dodges that were stored, unless newer ones are in memory.
pub fn restore(cx: &mut impl Scope, user: UserId, stored: Dodges) {
    if !cx.penalties().0.contains_key(&user) && stored.count > 0 {
        // The wall clock may have gone back since they were stored.
        let penalties = cx.rules().queues.iter().flat_map(|queue| &queue.dodge_penalties);
        let latest = cx.clock() + penalties.max().copied().unwrap_or_default();
        remember(cx, user, Dodges { until: stored.until.min(latest), ..stored });
    }
}

fn remember(cx: &mut impl Scope, user: UserId, dodges: Dodges) {
    let life = (dodges.until + cx.rules().dodge_memory).since(cx.clock());
    let expiry = cx.after(life, Timer::ForgetPenalty(user));
    let ends_at = cx.now() + dodges.until.since(cx.clock());
    let old = cx.penalties_mut().0.insert(user, Penalty { dodges, ends_at, expiry });
    cx.cancel(old.map(|penalty| penalty.expiry));
}

pub fn forget(cx: &mut impl Scope, user: UserId) {
    cx.penalties_mut().0.remove(&user);
}
