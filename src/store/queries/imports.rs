//! Imports accounts and ratings. Every row is checked before any is written.

use std::collections::BTreeSet;

use super::Verdict;
use super::feed::FeedEntry;
use crate::store::sql::Sql;
use muster_model::{
    Field, ImportedAccount, ImportedRating, Problem, Refusal, ResultChanges, RowProblem, Rows,
    Secret, Timestamp, UserKey, fold_case, normalise_name,
};

/// An imported rating precedes every match, so that re-rating starts from it.
const IMPORTED_POSITION: i64 = 0;

impl Sql<'_> {
    pub fn import_accounts(
        self,
        rows: &Rows<ImportedAccount>,
        at: Timestamp,
    ) -> Verdict<ResultChanges> {
        let names = Vec::from_iter(rows.iter().map(|(_, own)| UserKey::Name(own.name.clone())));
        let emails = rows.iter().filter_map(|(_, own)| own.email.clone().map(UserKey::Email));
        let mut email_holders = self.each_person(&Vec::from_iter(emails))?.into_iter();
        let texts = Vec::from_iter(rows.iter().map(|(_, own)| own.name.as_str()));
        let rivals = self.each_person(&names)?.into_iter().zip(self.lookalikes(&texts, None)?);
        let mut problems = Vec::new();
        for ((row, own), (namesake, lookalike)) in rows.iter().zip(rivals) {
            if let Some(other) = lookalike.filter(|_| namesake.is_none() && !own.may_look_alike) {
                let problem = ImportedAccount::lookalike_problem(&format!("the account {other:?}"));
                problems.push(RowProblem { row: *row, problem });
            }
            let holder = own.email.as_ref().and_then(|_| email_holders.next().flatten());
            let taken = [namesake.map(|_| Field::Name), holder.map(|_| Field::Email)];
            let problem =
                |field| RowProblem { row: *row, problem: format!("{field}: {}", Problem::Taken) };
            problems.extend(taken.into_iter().flatten().map(problem));
        }
        if !problems.is_empty() {
            return Ok(Err(Refusal::BadRows(problems)));
        }
        for (_, own) in rows {
            let hash = own.stored_hash();
            self.run(
                "INSERT INTO accounts (uuid, name, name_key, email, email_key, password_hash,
                     created_at, roles, clan, banned_until)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (
                    own.uuid,
                    &own.name,
                    fold_case(&own.name),
                    &own.email,
                    own.email.as_deref().map(fold_case),
                    hash.as_ref().map(Secret::text),
                    at.0,
                    own.roles.0,
                    &own.clan,
                    own.banned_until.0,
                ),
            )?;
            self.add_skeletons(own.uuid, &own.name)?;
            if own.banned_until > at
                && let Some(person) = self.person(&UserKey::Uuid(own.uuid))?
            {
                self.add_to_feed(at, &FeedEntry::Ban { user: person.id, until: own.banned_until })?;
            }
        }
        self.with_next_upkeep(ResultChanges::default()).map(Ok)
    }

    pub fn import_ratings(
        self,
        rows: &Rows<ImportedRating>,
        at: Timestamp,
    ) -> Verdict<ResultChanges> {
        let (mut problems, mut accepted) = (Vec::new(), Vec::new());
        for (row, own) in rows {
            let ladder = self.ladder(&own.ladder)?;
            let person = match self.person(&UserKey::Name(own.name.clone()))? {
                None => self.person(&UserKey::Name(normalise_name(&own.name)))?,
                found => found,
            };
            let sql = "SELECT count(*) FROM rating_history WHERE ladder_id = ? AND user_id = ? AND position > ?";
            let problem = match person {
                None => format!("no account is named {:?}", own.name),
                Some(one) if self.number(sql, (ladder.id, one.id.0, IMPORTED_POSITION))? > 0 => {
                    format!("{:?} has rated matches on this ladder already", own.name)
                }
                Some(one) => {
                    accepted.push((one.id, own.standing(&ladder.formula, ladder.season), ladder));
                    continue;
                }
            };
            problems.push(RowProblem { row: *row, problem });
        }
        if !problems.is_empty() {
            return Ok(Err(Refusal::BadRows(problems)));
        }
        let mut changes = ResultChanges::default();
        for (user, standing, ladder) in accepted {
            // An earlier import may have been for another season.
            self.run(
                "DELETE FROM standings WHERE ladder_id = ? AND user_id = ?",
                (ladder.id, user.0),
            )?;
            self.forget_season_ranks(ladder.id, 0)?;
            self.write_history(
                &ladder,
                user,
                IMPORTED_POSITION,
                Some((standing.rating, standing)),
            )?;
            self.publish_standing(&ladder, user, standing.season, &mut changes)?;
        }
        for ladder in BTreeSet::from_iter(rows.iter().map(|(_, own)| &*own.ladder)) {
            self.add_to_feed(at, &FeedEntry::Rerating { ladder: ladder.to_owned() })?;
        }
        self.with_next_upkeep(changes).map(Ok)
    }
}
