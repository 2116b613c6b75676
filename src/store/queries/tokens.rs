//! Queries that issue, check, renew and revoke login tokens.

use std::net::IpAddr;

use crate::store::sql::{Result, Sql};
use muster_model::query::PasswordChange;
use muster_model::{Account, CodeHash, Secret, StoredToken, Timestamp, UserId, UserKey};

impl Sql<'_> {
    pub fn create_token(
        self,
        user: UserId,
        password_hash: Option<&Secret>,
        token: &StoredToken,
        agent: &str,
    ) -> Result<bool> {
        let StoredToken { code, renewal, address, expires_at } = token;
        let created = self.change(
            "INSERT INTO tokens (user_id, code_hash, renewal_hash, agent, address, expires_at)
             SELECT id, ?, ?, ?, ?, ? FROM accounts WHERE id = ? AND password_hash IS NOT DISTINCT FROM ?",
            (
                code,
                renewal,
                agent,
                address.to_string(),
                expires_at.0,
                user.0,
                password_hash.map(Secret::text),
            ),
        )?;
        self.run(
            "DELETE FROM tokens WHERE id IN (
                 SELECT id FROM tokens WHERE user_id = ?1 ORDER BY expires_at DESC, id DESC LIMIT ?2 OFFSET ?2)",
            (user.0, StoredToken::PER_USER_MAX),
        )?;
        Ok(created > 0)
    }

    pub fn token_owner(
        self,
        code: &CodeHash,
        renewal: Option<&CodeHash>,
        now: Timestamp,
        address: Option<IpAddr>,
    ) -> Result<Option<Account>> {
        let owner = self.first(
            "SELECT user_id FROM tokens WHERE code_hash = ?1 AND expires_at > ?2
                 AND (?3 IS NULL OR renewal_hash = ?3) AND (?4 IS NULL OR address = ?4)",
            (code, now.0, renewal, address.map(|address| address.to_string())),
            |row| row.get(0),
        )?;
        owner.map_or(Ok(None), |id| self.account(&UserKey::Id(UserId(id))))
    }

    pub fn replace_token(self, old: &CodeHash, new: &StoredToken) -> Result<()> {
        self.run(
            "UPDATE tokens SET code_hash = ?, renewal_hash = ?, address = ?, expires_at = ? WHERE code_hash = ?",
            (new.code, new.renewal, new.address.to_string(), new.expires_at.0, old),
        )
    }

    pub fn delete_token(self, code: &CodeHash) -> Result<()> {
        self.run("DELETE FROM tokens WHERE code_hash = ?", [code])
    }

    pub fn revoke(self, user: UserId, change: Option<&PasswordChange>) -> Result<bool> {
        if let Some(PasswordChange { old, new }) = change {
            let sql = "UPDATE accounts SET password_hash = ?
                       WHERE id = ? AND is_erased = 0 AND password_hash IS NOT DISTINCT FROM ?";
            if self.change(sql, (new.text(), user.0, old.as_ref().map(Secret::text)))? == 0 {
                return Ok(false);
            }
            self.void_codes(user)?;
        }
        self.run("DELETE FROM tokens WHERE user_id = ?", [user.0]).map(|()| true)
    }
}
