//! Deletes personal data and other rows that are kept only for a time.

use std::time::Duration;

use super::origins::AUDIT_WITH_ORIGINS;
use crate::store::sql::{Result, Sql};
use muster_model::{CodePurpose, Complaint, Timestamp};

/// One step deletes no more than this span of a large table, so that it holds up nobody for long.
const SECONDS_PER_STEP: i64 = 3600;

impl Sql<'_> {
    /// Returns whether more is due.
    pub fn expire(self, now: Timestamp, origin_memory: Duration) -> Result<bool> {
        self.run("DELETE FROM name_skeletons WHERE held_until <= ?", [now.0])?;
        self.run("DELETE FROM origin_bans WHERE until <= ?", [now.0])?;
        let audit = format!("UPDATE audit SET details = '' WHERE {AUDIT_WITH_ORIGINS} AND at <= ?");
        self.run(&audit, [(now - origin_memory).0])?;
        let mut is_behind = false;
        for (table, column, life) in [
            ("sightings", "last_at", origin_memory),
            ("complaint_lines", "at", Complaint::CHAT_LIFE),
            ("codes", "issued_at", CodePurpose::ResetByStaff.life()),
        ] {
            let oldest =
                self.number(&format!("SELECT coalesce(min({column}), ?) FROM {table}"), [now.0])?;
            let (due, reach) = ((now - life).0, oldest + SECONDS_PER_STEP);
            self.run(&format!("DELETE FROM {table} WHERE {column} <= ?"), [due.min(reach)])?;
            is_behind |= reach < due;
        }
        Ok(is_behind)
    }
}
