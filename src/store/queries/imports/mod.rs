//! Imports tables. Every row is checked before any is written.

mod accounts;
mod ratings;
mod relationships;

use super::Verdict;
use crate::store::sql::{Result, Sql};
use muster_model::query::{self, ImportChanges};
use muster_model::{
    AuditAction, Import, ImportedRows, ImportedSanction, Person, Refusal, RowProblem, Timestamp,
    UserKey, normalise_name,
};

impl Sql<'_> {
    pub fn import(self, import: &Import, at: Timestamp) -> Verdict<ImportChanges> {
        let (mut changes, mut problems) = (ImportChanges::default(), Vec::new());
        let may_write = |problems: &Vec<RowProblem>| problems.is_empty() && !import.is_dry_run;
        match &import.rows {
            ImportedRows::Accounts(rows) => {
                self.check_accounts(rows, at, &mut problems)?;
                if may_write(&problems) {
                    changes.banned_for_good = self.write_accounts(rows, at)?;
                }
            }
            ImportedRows::Relationships(rows) => {
                let checked = self.check_relationships(rows, &mut problems)?;
                if may_write(&problems) {
                    changes.ignores = self.write_relationships(checked)?;
                }
            }
            ImportedRows::Ratings(rows) => {
                let checked = self.check_ratings(rows, &mut problems)?;
                if may_write(&problems) {
                    changes.results = self.write_ratings(checked, at)?;
                }
            }
            ImportedRows::Bans(rows) => {
                let lasting =
                    Vec::from_iter(rows.iter().map(|(_, ban)| ban).filter(|ban| ban.1.until > at));
                if !self.has_room_for_bans(lasting.len())? {
                    return Ok(Err(Refusal::TooMany));
                }
                for (origin, ImportedSanction { until, reason }) in
                    lasting.into_iter().filter(|_| may_write(&problems))
                {
                    let (origin, until, reason) =
                        (origin.clone(), *until, AuditAction::shorten(reason));
                    changes.origin_bans.push((origin.clone(), until));
                    self.extend_origin_ban(&query::BanOrigin {
                        origin,
                        until,
                        by: None,
                        reason,
                        now: at,
                    })?;
                }
            }
        }
        Ok(if problems.is_empty() { Ok(changes) } else { Err(Refusal::BadRows(problems)) })
    }

    /// Finds each name's account, as the name is written or else as a keyboard would type it.
    fn people_named<'a>(self, names: impl Iterator<Item = &'a String>) -> Result<Vec<Found>> {
        let names = Vec::from_iter(names);
        let keys = Vec::from_iter(names.iter().map(|&name| UserKey::Name(name.clone())));
        let find = |(person, name): (Option<Person>, &String)| {
            let typed = Some(normalise_name(name)).filter(|typed| typed != name);
            let person = match (person, typed) {
                (None, Some(typed)) => self.person(&UserKey::Name(typed))?,
                (person, _) => person,
            };
            Ok(person.ok_or_else(|| format!("no account is named {name:?}")))
        };
        self.each_person(&keys)?.into_iter().zip(names).map(find).collect()
    }
}

/// An account, or the problem of the row that names none.
type Found = std::result::Result<Person, String>;
