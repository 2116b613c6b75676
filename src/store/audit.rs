//! Who changed what.

use super::sql::{Result, Sql};
use crate::domain::{AuditEntry, Deed, Timestamp, UserId, UserKey};

impl Sql<'_> {
    pub fn audit(self, Deed { at, by, action, subject, details, reason }: &Deed) -> Result<()> {
        self.run(
            "INSERT INTO audit (at, by_id, action, subject_id, details, reason) VALUES (?, ?, ?, ?, ?, ?)",
            (at.0, by.map(|id| id.0), action, subject.map(|id| id.0), details, reason),
        )
    }

    pub fn read_audit(self, before: Option<i64>) -> Result<Vec<AuditEntry>> {
        let sql = "SELECT id, at, by_id, action, subject_id, details, reason FROM audit
                   WHERE id < ? ORDER BY id DESC LIMIT ?";
        let name = |id: Option<UserId>| id.map_or(Ok(None), |id| self.person(&UserKey::Id(id)));
        self.all(sql, (before.unwrap_or(i64::MAX), AuditEntry::PER_PAGE), |row| {
            let deed = Deed {
                at: Timestamp(row.get(1)?),
                by: row.get::<Option<u32>>(2)?.map(UserId),
                action: row.get(3)?,
                subject: row.get::<Option<u32>>(4)?.map(UserId),
                details: row.get(5)?,
                reason: row.get(6)?,
            };
            Ok(AuditEntry {
                id: row.get(0)?,
                by: name(deed.by)?,
                subject: name(deed.subject)?,
                deed,
            })
        })
    }
}
