//! Stores who plays in each match, and their coming and going. Play goes on if the store fails, so
//! what it has refused waits in memory and is tried again.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::ids::{MatchId, QueueId, UserId};
use crate::lobbies::MatchRecord;
use crate::records::{Request, StoreError};
use crate::timestamp::Timestamp;
use crate::world::World;

const UNSAVED_MAX: usize = 65_536;
const RETRIES_PER_STEP: usize = 1024;
/// Departures within this time share the step of upkeep that starts their windows.
const UPKEEP_DELAY: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Attendance {
    /// Has come back, or has come late.
    Present,
    Left,
    /// While an opponent played on. It is a leave if the match has no report yet.
    LeftEarly,
    NoShow,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct AttendanceChange {
    pub match_id: MatchId,
    pub user: UserId,
    pub attendance: Attendance,
    pub at: Timestamp,
}

/// The latest of each, by match number.
#[derive(Debug, Default)]
pub(crate) struct Unsaved {
    records: BTreeMap<u32, MatchRecord>,
    attendance: BTreeMap<(u32, UserId), AttendanceChange>,
}

impl Unsaved {
    pub fn record(&self, number: u32) -> Option<MatchRecord> {
        self.records.get(&number).cloned()
    }

    /// For a match of which a newer record has been stored.
    pub fn forget_record(&mut self, number: u32) {
        self.records.remove(&number);
    }
}

impl World {
    /// `then` runs once the record is on disk, or has been refused and waits in memory.
    pub(crate) fn save_record(
        &mut self,
        record: MatchRecord,
        then: impl FnOnce(&mut World) + 'static,
    ) {
        self.submit(Request::SaveMatch(record.clone()), move |world, result| {
            let (records, number) = (&mut world.unsaved.records, record.id.number());
            let has_ended = record.end.is_some();
            // A retry must not replace the end that has come since.
            if has_ended || records.get(&number).is_none_or(|held| held.end.is_none()) {
                records.remove(&number);
                if matches!(result, Err(StoreError::Failed)) && records.len() < UNSAVED_MAX {
                    records.insert(number, record);
                }
            }
            if has_ended {
                world.plan_upkeep(UPKEEP_DELAY);
            }
            then(world);
        });
    }

    pub(crate) fn record_attendance(
        &mut self,
        match_id: MatchId,
        user: UserId,
        attendance: Attendance,
    ) {
        let change = AttendanceChange { match_id, user, attendance, at: self.clock };
        self.save_attendance(change, |_| {});
    }

    /// `on_leave` runs if the store finds that the player has abandoned the match.
    pub(crate) fn record_departure(
        &mut self,
        match_id: MatchId,
        user: UserId,
        is_early: bool,
        on_leave: impl FnOnce(&mut World) + 'static,
    ) {
        let attendance = if is_early { Attendance::LeftEarly } else { Attendance::Left };
        let change = AttendanceChange { match_id, user, attendance, at: self.clock };
        self.save_attendance(change, on_leave);
    }

    /// For a player who leaves the lobby or the advert of a match that goes on. `stays` tells who
    /// is still in it.
    pub(crate) fn record_lobby_departure(
        &mut self,
        record: &MatchRecord,
        user: UserId,
        stays: impl Fn(UserId) -> bool,
    ) {
        let Some(&(.., team)) = record.players.iter().find(|own| own.0 == user) else { return };
        let is_early = record.players.iter().any(|other| other.2 != team && stays(other.0));
        let queue = record.queue;
        self.record_departure(record.id, user, is_early, move |world| {
            queue.into_iter().for_each(|queue| world.penalise_leave(queue, user));
        });
    }

    pub(crate) fn record_no_show(&mut self, match_id: MatchId, queue: QueueId, user: UserId) {
        self.record_attendance(match_id, user, Attendance::NoShow);
        self.penalise_in(queue, user);
    }

    fn save_attendance(
        &mut self,
        change: AttendanceChange,
        on_leave: impl FnOnce(&mut World) + 'static,
    ) {
        self.submit(Request::SetAttendance(change), move |world, result| {
            let (unsaved, key) = (&mut world.unsaved, (change.match_id.number(), change.user));
            unsaved.attendance.remove(&key);
            let must_wait =
                matches!(result, Err(StoreError::Failed)) || unsaved.records.contains_key(&key.0);
            if must_wait && unsaved.attendance.len() < UNSAVED_MAX {
                // The player's report may have been refused too, so it is no leave.
                let attendance = match change.attendance {
                    Attendance::LeftEarly => Attendance::Left,
                    other => other,
                };
                unsaved.attendance.insert(key, AttendanceChange { attendance, ..change });
            }
            world.plan_upkeep(UPKEEP_DELAY);
            if result.is_ok_and(bool::from) {
                on_leave(world);
            }
        });
    }

    /// Returns whether there was anything to try.
    pub(super) fn retry_unsaved(&mut self) -> bool {
        let records = Vec::from_iter(self.unsaved.records.values().take(RETRIES_PER_STEP).cloned());
        let changes = self.unsaved.attendance.values().take(RETRIES_PER_STEP - records.len());
        let changes = Vec::from_iter(changes.copied());
        let has_any = !records.is_empty() || !changes.is_empty();
        records.into_iter().for_each(|record| self.save_record(record, |_| {}));
        changes.into_iter().for_each(|change| self.save_attendance(change, |_| {}));
        has_any
    }
}
