//! Queries on the accounts that a studio's service knows by its own ids.

use uuid::Uuid;

use super::Verdict;
use super::accounts::{read_id, read_person};
use super::personal_data::external_ban_key;
use crate::store::sql::{Error, Result, Row, Sql};
use muster_model::{
    Account, ExternalLogin, ExternalPlayer, Refusal, Secret, StoredToken, Timestamp, UserId,
    UserKey,
};

pub(super) const EXTERNAL_PLAYER: &str = "id, uuid, name, external_id";

/// Reads a row that starts with the columns of `EXTERNAL_PLAYER`.
pub(super) fn read_external_player(row: &Row) -> Result<ExternalPlayer> {
    Ok(ExternalPlayer { person: read_person(row)?, external_id: row.get(3)? })
}

impl Sql<'_> {
    /// Gives the token to the id's account, which it makes if need be.
    pub fn open_external(
        self,
        login: &ExternalLogin,
        uuid: Uuid,
        token: &StoredToken,
        now: Timestamp,
    ) -> Verdict<Account> {
        let known =
            self.first("SELECT id FROM accounts WHERE external_id = ?", [&login.id], read_id)?;
        let user =
            match known.map_or_else(|| self.create_external(login, uuid, now), |id| Ok(Ok(id)))? {
                Ok(user) => user,
                Err(refusal) => return Ok(Err(refusal)),
            };
        let account = self.account(&UserKey::Id(user))?.ok_or(Error::NoRow)?;
        let verdict = account.check_ban(now);
        if verdict.is_ok() {
            self.create_token(user, account.password_hash.as_ref(), token, "service")?;
        }
        Ok(verdict.map(|()| account))
    }

    fn create_external(self, login: &ExternalLogin, uuid: Uuid, now: Timestamp) -> Verdict<UserId> {
        let name = match login.new_name(uuid) {
            _ if self.is_erased_and_banned(&external_ban_key(&login.id), now)? => {
                return Ok(Err(Refusal::Banned));
            }
            Ok(name) => name,
            Err(refusal) => return Ok(Err(refusal)),
        };
        // No password matches an empty hash.
        let created = self.create_account(uuid, &name, None, Some(&Secret::default()), now)?;
        if let Ok(person) = &created {
            self.run("UPDATE accounts SET external_id = ? WHERE id = ?", (&login.id, person.id.0))?;
        }
        Ok(created.map(|person| person.id).map_err(Refusal::taken))
    }

    /// Skips users who do not exist.
    pub fn external_players(self, users: &[UserId]) -> Result<Vec<ExternalPlayer>> {
        let sql = format!("SELECT {EXTERNAL_PLAYER} FROM accounts WHERE id = ?");
        let found =
            self.first_of_each(&sql, users.iter().map(|user| [user.0]), read_external_player)?;
        Ok(found.into_iter().flatten().collect())
    }
}
