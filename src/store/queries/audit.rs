//! Writes and reads the audit log.

use super::Verdict;
use super::erased_names::replace_word;
use super::rerating::Rerating;
use crate::store::sql::{Result, Sql};
use muster_model::{
    AuditAction, AuditEntry, AuditQuery, Refusal, Request, Response, Timestamp, UserId, UserKey,
    fold_case,
};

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

    /// Replaces `words` in the text that staff have typed: reasons and announcements.
    pub fn erase_from_audit(self, words: &[&str], replacement: &str) -> Result<()> {
        let erase = |text: &String| {
            words.iter().fold(text.clone(), |text, word| replace_word(&text, word, replacement))
        };
        let mut changes = Vec::new();
        let sql = "SELECT id, action, details, reason FROM audit WHERE reason <> '' OR action = 'announce'";
        self.stream(sql, (), |row| {
            let (action, details, reason): (String, String, String) =
                (row.get(1)?, row.get(2)?, row.get(3)?);
            let new_details = if action == "announce" { erase(&details) } else { details.clone() };
            let new_reason = erase(&reason);
            if new_details != details || new_reason != reason {
                changes.push((new_details, new_reason, row.get::<i64>(0)?));
            }
            Ok(())
        })?;
        let sql = "UPDATE audit SET details = ?, reason = ? WHERE id = ?";
        changes.into_iter().try_for_each(|change| self.run(sql, change))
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
        let sql = "SELECT id, at, by_id, action, subject_id, details, reason FROM audit
                   WHERE id < ?1 AND (?2 IS NULL OR by_id = ?2) AND (?3 IS NULL OR subject_id = ?3)
                       AND (?4 IS NULL OR action = ?4) ORDER BY id DESC LIMIT ?5";
        let name = |id: Option<UserId>| id.map_or(Ok(None), |id| self.person(&UserKey::Id(id)));
        let entries =
            self.all(sql, (before, users[0], users[1], action, AuditEntry::PER_PAGE), |row| {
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
            });
        entries.map(Ok)
    }
}
