//! Writes and reads the audit log.

use super::Verdict;
use super::rerating::Rerating;
use crate::store::sql::{Result, Row, Sql};
use muster_model::{
    AuditAction, AuditEntry, AuditQuery, Refusal, Request, Response, Timestamp, UserId, UserKey,
    fold_case,
};

const ENTRY: &str = "SELECT id, at, by_id, action, subject_id, details, reason FROM audit";

impl Sql<'_> {
    /// Returns the entry's id.
    pub fn audit(
        self,
        AuditAction { at, by, action, subject, details, reason }: &AuditAction,
    ) -> Result<i64> {
        self.insert(
            "INSERT INTO audit (at, by_id, action, subject_id, details, reason) VALUES (?, ?, ?, ?, ?, ?)",
            (at.0, by.map(|id| id.0), action, subject.map(|id| id.0), details, reason),
        )
    }

    /// Answers `request` and logs it. The entry is written first, so that an erasure covers it too.
    pub fn answer_audited(
        self,
        record: &AuditAction,
        request: &Request,
        rerating: &Rerating,
    ) -> Result<Response> {
        let (id, response) = (self.audit(record)?, self.answer(request, rerating)?);
        if response.is_refusal() {
            self.run("DELETE FROM audit WHERE id = ?", [id])?;
        }
        Ok(response)
    }

    pub fn read_audit(self, query: &AuditQuery) -> Verdict<Vec<AuditEntry>> {
        let mut users = [None; 2];
        for (user, name) in users.iter_mut().zip([&query.by, &query.subject]) {
            let Some(name) = name else { continue };
            match self.person(&UserKey::Name(name.clone()))? {
                Some(person) => *user = Some(person.id.0),
                None => return Ok(Err(Refusal::UnknownName(name.clone()))),
            }
        }
        let (before, action) =
            (query.before.unwrap_or(i64::MAX), query.action.as_deref().map(fold_case));
        let sql = format!(
            "{ENTRY} WHERE id < ?1 AND (?2 IS NULL OR by_id = ?2) AND (?3 IS NULL OR subject_id = ?3)
                 AND (?4 IS NULL OR action = ?4) ORDER BY id DESC LIMIT ?5"
        );
        let parameters = (before, users[0], users[1], action, AuditEntry::PER_PAGE);
        self.all(&sql, parameters, |row| self.read_entry(row)).map(Ok)
    }

    /// The newest entries about one account.
    pub fn audit_of(self, user: UserId) -> Result<Vec<AuditEntry>> {
        let sql = format!("{ENTRY} WHERE subject_id = ? ORDER BY id DESC LIMIT ?");
        self.all(&sql, (user.0, AuditEntry::PER_PAGE), |row| self.read_entry(row))
    }

    fn read_entry(self, row: &Row) -> Result<AuditEntry> {
        let name = |id: Option<UserId>| id.map_or(Ok(None), |id| self.person(&UserKey::Id(id)));
        let record = AuditAction {
            at: Timestamp(row.get(1)?),
            by: row.get::<Option<u32>>(2)?.map(UserId),
            action: row.get(3)?,
            subject: row.get::<Option<u32>>(4)?.map(UserId),
            details: row.get(5)?,
            reason: row.get(6)?,
        };
        Ok(AuditEntry {
            id: row.get(0)?,
            by: name(record.by)?,
            subject: name(record.subject)?,
            record,
        })
    }
}
