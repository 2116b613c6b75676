//! Renames accounts, and indexes names by their UTS 39 skeletons to find those that look alike.

use super::Verdict;
use super::accounts::read_person;
use crate::store::sql::{Error, Result, Sql};
use muster_model::{
    Field, OLD_NAME_HOLD, Person, Platform, PlayerHistory, RENAMES_MAX, Refusal, Timestamp, UserId,
    UserKey, fold_case, look_alike, name_skeletons, query,
};

const ACCOUNTS_PER_FILL: u32 = 10_000;

/// A platform's account needs no skeletons, since no chosen name may resemble its name.
fn stored_skeletons(name: &str) -> Vec<String> {
    if Platform::is_account_name(name) { Vec::new() } else { name_skeletons(name) }
}

impl Sql<'_> {
    pub fn is_name_taken(self, name: &str, owner: Option<UserId>) -> Result<bool> {
        Ok(match self.person(&UserKey::Name(name.to_owned()))? {
            Some(holder) if Some(holder.id) != owner => true,
            // An owner may keep their name, even if another account's looks the same.
            Some(holder) if holder.name == name => false,
            _ => self.lookalikes(&[name], owner)?[0].is_some(),
        })
    }

    pub fn rename(self, change: &query::Rename) -> Verdict<Person> {
        let query::Rename { user, ref name, is_by_staff, now } = *change;
        let old = self.person(&UserKey::Id(user))?.ok_or(Error::NoRow)?;
        let recent =
            "SELECT count(*) FROM former_names WHERE user_id = ? AND at > ? AND is_by_staff = 0";
        if old.name == *name {
            return Ok(Ok(old));
        } else if old.is_platform_account() {
            // An erasure has come first.
            return Ok(Err(Refusal::NoUser));
        } else if self.is_name_taken(name, Some(user))?
            || !is_by_staff && self.was_taken_away(user, name, now)?
        {
            return Ok(Err(Refusal::taken(vec![Field::Name])));
        } else if !is_by_staff
            && self.number(recent, (user.0, (now - OLD_NAME_HOLD).0))? >= RENAMES_MAX
        {
            return Ok(Err(Refusal::TooManyRenames));
        }
        self.note_former_name(user, &old.name, is_by_staff, now)?;
        self.run(
            "UPDATE accounts SET name = ?, name_key = ? WHERE id = ?",
            (name, fold_case(name), user.0),
        )?;
        self.run(
            "UPDATE name_skeletons SET held_until = ? WHERE user_id = ? AND held_until IS NULL",
            ((now + OLD_NAME_HOLD).0, user.0),
        )?;
        self.add_skeletons(old.uuid, name)?;
        self.person(&UserKey::Id(user))?.ok_or(Error::NoRow).map(Ok)
    }

    pub fn note_former_name(
        self,
        user: UserId,
        name: &str,
        is_by_staff: bool,
        now: Timestamp,
    ) -> Result<()> {
        self.run(
            "INSERT INTO former_names (user_id, name, is_by_staff, at) VALUES (?, ?, ?, ?)",
            (user.0, name, is_by_staff, now.0),
        )?;
        self.run(
            "DELETE FROM former_names WHERE id IN (
                 SELECT id FROM former_names WHERE user_id = ?1 ORDER BY id DESC LIMIT ?2 OFFSET ?2)",
            (user.0, PlayerHistory::ROWS_MAX),
        )
    }

    /// Whether staff have lately taken this name, or one like it, from the user.
    fn was_taken_away(self, user: UserId, name: &str, now: Timestamp) -> Result<bool> {
        let sql = "SELECT name FROM former_names WHERE user_id = ? AND at > ? AND is_by_staff = 1";
        let names: Vec<String> =
            self.all(sql, (user.0, (now - OLD_NAME_HOLD).0), |row| row.get(0))?;
        Ok(names.iter().any(|old| look_alike(old, name)))
    }

    /// Newest first.
    pub fn former_names(self, user: UserId) -> Result<Vec<(String, Timestamp)>> {
        let sql = "SELECT name, at FROM former_names WHERE user_id = ? ORDER BY id DESC LIMIT ?";
        self.all(sql, (user.0, PlayerHistory::ROWS_MAX), |row| {
            Ok((row.get(0)?, Timestamp(row.get(1)?)))
        })
    }

    /// For each name, a lookalike name of an account other than `owner`, if there is one.
    pub fn lookalikes(self, names: &[&str], owner: Option<UserId>) -> Result<Vec<Option<String>>> {
        let sql = "SELECT name FROM name_skeletons JOIN accounts ON id = user_id
                   WHERE skeleton IN (?, ?) AND user_id <> ? LIMIT 1";
        let parameters = names.iter().map(|name| {
            let mut skeletons = stored_skeletons(name);
            (skeletons.pop(), skeletons.pop(), owner.map_or(0, |user| user.0))
        });
        self.first_of_each(sql, parameters, |row| row.get(0))
    }

    /// Takes the account's UUID, so that an import need not wait for each new id.
    pub fn add_skeletons(self, account: uuid::Uuid, name: &str) -> Result<()> {
        let sql = "INSERT INTO name_skeletons (skeleton, user_id) SELECT ?, id FROM accounts WHERE uuid = ?
                   ON CONFLICT (skeleton, user_id) DO UPDATE SET held_until = NULL";
        stored_skeletons(name).iter().try_for_each(|skeleton| self.run(sql, (skeleton, account)))
    }

    pub fn delete_skeletons(self, user: UserId) -> Result<()> {
        self.run("DELETE FROM name_skeletons WHERE user_id = ?", [user.0])
    }

    /// Fills a batch of the skeletons that a migration left empty. Returns true if more may remain.
    pub fn fill_skeletons(self) -> Result<bool> {
        let sql = "SELECT id, uuid, name FROM name_skeletons JOIN accounts ON id = user_id
                   WHERE skeleton = '' LIMIT ?";
        let accounts = self.all(sql, [ACCOUNTS_PER_FILL], read_person)?;
        for person in &accounts {
            self.delete_skeletons(person.id)?;
            self.add_skeletons(person.uuid, &person.name)?;
        }
        Ok(accounts.len() == ACCOUNTS_PER_FILL as usize)
    }
}
