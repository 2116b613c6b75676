//! Stores players' complaints about each other, with the chat that they quote.

use std::sync::Arc;
use std::time::Duration;

use super::Verdict;
use super::accounts::read_person;
use super::feed::FeedEntry;
use crate::store::sql::{Result, Row, Sql};
use muster_model::{
    Complaint, FiledComplaint, Identity, Person, PlayerHistory, QuotedLine, Refusal, Timestamp,
    UserId,
};

const COMPLAINTS_PER_PAGE: u32 = 100;
const COMPLAINT: &str = "SELECT author.id, author.uuid, author.name, subject.id, subject.uuid, subject.name,
        complaints.id, reason, comment, at, is_closed,
        (SELECT count(*) FROM complaint_lines WHERE complaint_id = complaints.id)
    FROM complaints JOIN accounts AS author ON author.id = by_id JOIN accounts AS subject ON subject.id = about_id";

fn read_complaint(row: &Row) -> Result<FiledComplaint> {
    let complaint = Complaint {
        by: read_person(row)?,
        about: Arc::new(Identity { id: UserId(row.get(3)?), uuid: row.get(4)?, name: row.get(5)? }),
        reason: row.get(7)?,
        comment: row.get(8)?,
        at: Timestamp(row.get(9)?),
    };
    Ok(FiledComplaint {
        number: row.get(6)?,
        complaint,
        is_closed: row.get(10)?,
        line_count: row.get(11)?,
    })
}

impl Sql<'_> {
    /// Returns the complaint's number.
    pub fn complain(self, complaint: &Complaint, chat: &[QuotedLine]) -> Verdict<u32> {
        let Complaint { by, about, reason, ref comment, at } = *complaint;
        let sql = "SELECT count(*) FROM complaints WHERE by_id = ? AND at > ?";
        if self.number(sql, (by.0, (at - Duration::from_hours(24)).0))?
            >= Complaint::PER_USER_PER_DAY_MAX.into()
        {
            return Ok(Err(Refusal::TooMany));
        }
        let sql =
            "INSERT INTO complaints (by_id, about_id, reason, comment, at) VALUES (?, ?, ?, ?, ?)";
        let number = self.insert(sql, (by.0, about.0, reason, comment, at.0))?;
        for line in chat {
            self.run(
                "INSERT INTO complaint_lines (complaint_id, sender_id, place, text, at)
                 SELECT ?, id, ?, ?, ? FROM accounts WHERE id = ? AND is_erased = 0",
                (number, &line.place, &line.text, line.at.0, line.sender.0),
            )?;
        }
        self.run(
            "DELETE FROM complaint_lines WHERE complaint_id <= ?",
            [number - Complaint::KEPT_WITH_CHAT_MAX],
        )?;
        self.run("DELETE FROM complaints WHERE id <= ?", [number - Complaint::KEPT_MAX])?;
        let number = number as u32;
        self.add_to_feed(at, &FeedEntry::Report { number, by, about, reason })?;
        Ok(Ok(number))
    }

    pub fn close_complaint(self, number: u32) -> Result<bool> {
        Ok(self.change("UPDATE complaints SET is_closed = 1 WHERE id = ?", [number])? > 0)
    }

    pub fn complaints(
        self,
        before: Option<u32>,
        includes_closed: bool,
        hidden: Option<UserId>,
    ) -> Result<Vec<FiledComplaint>> {
        let sql = format!(
            "{COMPLAINT} WHERE complaints.id < ? AND is_closed <= ? AND about_id <> ? ORDER BY complaints.id DESC LIMIT ?"
        );
        self.all(
            &sql,
            (
                before.unwrap_or(u32::MAX),
                includes_closed,
                hidden.map_or(0, |user| user.0),
                COMPLAINTS_PER_PAGE,
            ),
            read_complaint,
        )
    }

    /// The newest about the user, and then the newest by them. Making many cannot hide the first kind.
    pub fn complaints_involving(self, user: UserId) -> Result<Vec<FiledComplaint>> {
        let mut found = Vec::new();
        for column in ["about_id", "by_id"] {
            let sql = format!("{COMPLAINT} WHERE {column} = ? ORDER BY complaints.id DESC LIMIT ?");
            found.extend(self.all(&sql, (user.0, PlayerHistory::ROWS_MAX), read_complaint)?);
        }
        Ok(found)
    }

    pub fn complaint_with_chat(
        self,
        number: u32,
    ) -> Result<Option<(FiledComplaint, Vec<QuotedLine<Person>>)>> {
        let complaint =
            self.first(&format!("{COMPLAINT} WHERE complaints.id = ?"), [number], read_complaint)?;
        let sql = "SELECT accounts.id, uuid, name, place, text, at
                   FROM complaint_lines JOIN accounts ON accounts.id = sender_id
                   WHERE complaint_id = ? ORDER BY complaint_lines.id";
        let chat = self.all(sql, [number], |row| {
            let (place, text, at) = (row.get(3)?, row.get(4)?, Timestamp(row.get(5)?));
            Ok(QuotedLine { sender: read_person(row)?, place, text, at })
        })?;
        Ok(complaint.map(|complaint| (complaint, chat)))
    }
}
