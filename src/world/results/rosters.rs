//! Stores who plays in each match, and their coming and going. Play goes on if the store fails, so
//! what it has refused waits in memory and is tried again.

use std::collections::BTreeMap;
use std::time::Duration;

use muster_model::{
    Attendance, AttendanceChange, MatchEnd, MatchId, MatchRecord, QueueId, StoreError, UserId,
    query,
};
use serde::{Deserialize, Serialize};

use super::{Scope, upkeep};
use crate::{penalties, store};

const UNSAVED_MAX: usize = 65_536;
const RETRIES_PER_STEP: usize = 1024;
/// Departures within this time share one step of upkeep, which starts their report windows.
const UPKEEP_DELAY: Duration = Duration::from_millis(250);

/// The latest of each thing that the store has refused, by match number.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Unsaved {
    records: BTreeMap<u32, MatchRecord>,
    attendance: BTreeMap<(u32, UserId), AttendanceChange>,
}

impl Unsaved {
    pub fn record(&self, number: u32) -> Option<MatchRecord> {
        self.records.get(&number).cloned()
    }
}

/// `then` runs once the record is on disk, or has been refused and waits in memory.
pub fn save_record<W: Scope>(cx: &mut W, record: MatchRecord, then: impl FnOnce(&mut W) + 'static) {
    store::submit(cx, query::SaveMatch(record.clone()), move |cx, result| {
        let (records, number) = (&mut cx.results_mut().unsaved.records, record.id.number());
        let has_ended = record.end.is_some();
        // A retry must not replace a record whose match has ended since.
        if has_ended || records.get(&number).is_none_or(|waiting| waiting.end.is_none()) {
            records.remove(&number);
            if result == Err(StoreError::Failed) && records.len() < UNSAVED_MAX {
                records.insert(number, record);
            }
        }
        if has_ended {
            upkeep::plan_upkeep(cx, UPKEEP_DELAY);
        }
        then(cx);
    });
}

/// Stores that a match has ended with no word from its host.
pub fn save_end(cx: &mut impl Scope, record: MatchRecord) {
    let end = Some(MatchEnd { at: cx.clock(), result: None });
    save_record(cx, MatchRecord { end, ..record }, |_| {});
}

/// For a match of which a newer record has been stored.
pub fn forget_unsaved(cx: &mut impl Scope, id: MatchId) {
    cx.results_mut().unsaved.records.remove(&id.number());
}

pub fn record_attendance(cx: &mut impl Scope, match_id: MatchId, user: UserId, how: Attendance) {
    let change = AttendanceChange { match_id, user, attendance: how, at: cx.clock() };
    save_attendance(cx, change, |_| {});
}

/// `on_abandon` runs if the store finds that the player has abandoned the match.
pub fn record_departure<W: Scope>(
    cx: &mut W,
    match_id: MatchId,
    user: UserId,
    is_early: bool,
    on_abandon: impl FnOnce(&mut W) + 'static,
) {
    let attendance = if is_early { Attendance::LeftEarly } else { Attendance::Left };
    let change = AttendanceChange { match_id, user, attendance, at: cx.clock() };
    save_attendance(cx, change, on_abandon);
}

/// For a player who leaves the lobby or the advert of a match that goes on. `stays` tells who is
/// still in it.
pub fn record_lobby_departure(
    cx: &mut impl Scope,
    record: &MatchRecord,
    user: UserId,
    stays: impl Fn(UserId) -> bool,
) {
    let Some(&(.., team)) = record.players.iter().find(|own| own.0 == user) else { return };
    let is_early = record.players.iter().any(|other| other.2 != team && stays(other.0));
    let queue = record.queue;
    record_departure(cx, record.id, user, is_early, move |cx| {
        queue.into_iter().for_each(|queue| penalties::penalise_leave(cx, queue, user));
    });
}

pub fn record_no_show(cx: &mut impl Scope, match_id: MatchId, queue: QueueId, user: UserId) {
    record_attendance(cx, match_id, user, Attendance::NoShow);
    penalties::penalise_late_dodge(cx, queue, user);
}

fn save_attendance<W: Scope>(
    cx: &mut W,
    mut change: AttendanceChange,
    on_abandon: impl FnOnce(&mut W) + 'static,
) {
    store::submit(cx, query::SetAttendance(change), move |cx, result| {
        let (unsaved, key) =
            (&mut cx.results_mut().unsaved, (change.match_id.number(), change.user));
        unsaved.attendance.remove(&key);
        let must_wait = result == Err(StoreError::Failed) || unsaved.records.contains_key(&key.0);
        if must_wait && unsaved.attendance.len() < UNSAVED_MAX {
            // The player's report may have been refused too, so they are not blamed for leaving.
            if change.attendance == Attendance::LeftEarly {
                change.attendance = Attendance::Left;
            }
            unsaved.attendance.insert(key, change);
        }
        upkeep::plan_upkeep(cx, UPKEEP_DELAY);
        if result == Ok(true) {
            on_abandon(cx);
        }
    });
}

/// Returns whether there was anything to try.
pub fn retry_unsaved(cx: &mut impl Scope) -> bool {
    let Unsaved { records, attendance } = &cx.results().unsaved;
    let records = Vec::from_iter(records.values().take(RETRIES_PER_STEP).cloned());
    let changes =
        Vec::from_iter(attendance.values().take(RETRIES_PER_STEP - records.len()).copied());
    let has_any = !records.is_empty() || !changes.is_empty();
    records.into_iter().for_each(|record| save_record(cx, record, |_| {}));
    changes.into_iter().for_each(|change| save_attendance(cx, change, |_| {}));
    has_any
}
