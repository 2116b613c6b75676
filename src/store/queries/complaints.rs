//! Stores players' complaints about each other.

use super::Verdict;
use super::feed::FeedEntry;
use crate::store::sql::{Error, Result, Sql};
use muster_model::{Complaint, FiledComplaint, Refusal, Timestamp, UserId};

const COMPLAINTS_PER_PAGE: u32 = 100;
const DAY_SECONDS: i64 = 86_400;

impl Sql<'_> {
    /// Returns the complaint's number.
    pub fn complain(self, complaint: &Complaint) -> Verdict<u32> {
        let Complaint { by, about, reason, comment, at } = complaint;
        let sql = "SELECT count(*) FROM complaints WHERE by_id = ? AND at > ?";
        if self.number(sql, (by.0, at.0 - DAY_SECONDS))? >= Complaint::PER_USER_PER_DAY_MAX.into() {
            return Ok(Err(Refusal::TooMany));
        } else if self.profile(*about)?.is_none() {
            return Ok(Err(Refusal::NoUser));
        }
        let sql =
            "INSERT INTO complaints (by_id, about_id, reason, comment, at) VALUES (?, ?, ?, ?, ?)";
        let number = self.insert(sql, (by.0, about.0, reason, comment, at.0))?;
        self.run("DELETE FROM complaints WHERE id <= ?", [number - Complaint::KEPT_MAX])?;
        let (number, by, about, reason) = (number as u32, *by, *about, *reason);
        self.add_to_feed(*at, &FeedEntry::Report { number, by, about, reason })?;
        Ok(Ok(number))
    }

    pub fn close_complaint(self, number: u32) -> Result<bool> {
        Ok(self.change("UPDATE complaints SET is_closed = 1 WHERE id = ?", [number])? > 0)
    }

    pub fn complaints(
        self,
        before: Option<u32>,
        includes_closed: bool,
    ) -> Result<Vec<FiledComplaint>> {
        let sql = "SELECT by_id, about_id, reason, comment, at, id, is_closed FROM complaints
                   WHERE id < ? AND is_closed <= ? ORDER BY id DESC LIMIT ?";
        self.all(sql, (before.unwrap_or(u32::MAX), includes_closed, COMPLAINTS_PER_PAGE), |row| {
            let (by, about) = (UserId(row.get(0)?), UserId(row.get(1)?));
            let profile = |user| self.profile(user)?.ok_or(Error::NoRow);
            let complaint = Complaint {
                by,
                about,
                reason: row.get(2)?,
                comment: row.get(3)?,
                at: Timestamp(row.get(4)?),
            };
            let profiles = [profile(by)?, profile(about)?];
            Ok(FiledComplaint { number: row.get(5)?, complaint, profiles, is_closed: row.get(6)? })
        })
    }
}
