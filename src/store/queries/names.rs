//! Indexes names by their UTS 39 skeletons, to find names that look alike.

use super::accounts::read_person;
use crate::store::sql::{Result, Sql};
use muster_model::{Platform, UserId, name_skeletons};

const ACCOUNTS_PER_FILL: u32 = 10_000;

/// A platform's account needs no skeletons, since no chosen name may resemble its name.
fn stored_skeletons(name: &str) -> Vec<String> {
    if Platform::is_account_name(name) { Vec::new() } else { name_skeletons(name) }
}

impl Sql<'_> {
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
        let sql = "INSERT INTO name_skeletons SELECT ?, id FROM accounts WHERE uuid = ?";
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
