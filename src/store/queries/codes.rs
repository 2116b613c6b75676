//! Issues and checks one-time codes.

use std::time::Duration;

use super::Verdict;
use crate::store::sql::{Result, Sql};
use muster_model::query::EmailCodeVerdict;
use muster_model::{
    Account, CodeHash, CodePurpose, Field, Person, Refusal, StoredCode, Timestamp, UserId, UserKey,
    fold_case,
};

impl Sql<'_> {
    /// A code from staff replaces their last one. Emailed codes add up, so that a stranger who asks
    /// for one cannot void the owner's.
    pub fn issue_reset_code(self, user: &UserKey, code: &StoredCode) -> Result<Option<Account>> {
        let account = self.account(user)?.filter(|own| own.check_may_have_credentials().is_ok());
        let Some(user) = account.as_ref().map(|own| own.person.id) else { return Ok(None) };
        if code.purpose == CodePurpose::ResetByStaff {
            self.run(
                "DELETE FROM codes WHERE user_id = ? AND purpose = ?",
                (user.0, code.purpose as u8),
            )?;
        }
        Ok(self.add_code(user, None, code)?.then_some(account).flatten())
    }

    pub fn find_reset_code(
        self,
        user: &UserKey,
        code: &CodeHash,
        now: Timestamp,
    ) -> Result<Option<(Account, bool)>> {
        let sql =
            "SELECT user_id, is_spent FROM codes WHERE hash = ? AND purpose > 0 AND expires_at > ?";
        let found = self.first(sql, (code, now.0), |row| Ok((UserId(row.get(0)?), row.get(1)?)))?;
        let Some((owner, is_spent)) = found else { return Ok(None) };
        Ok(self.account(user)?.filter(|own| own.person.id == owner).map(|own| (own, is_spent)))
    }

    pub fn spend_reset_code(self, code: &CodeHash) -> Result<()> {
        self.run("UPDATE codes SET is_spent = 1 WHERE hash = ?", [code])
    }

    /// The code is stored even if the address is taken, since the limits count stored codes.
    pub fn issue_email_code(
        self,
        user: UserId,
        email: &str,
        code: &StoredCode,
    ) -> Result<EmailCodeVerdict> {
        // An earlier address may have been mistyped, and its reader a stranger.
        self.run(
            "UPDATE codes SET expires_at = 0 WHERE user_id = ? AND purpose = 0 AND email_key <> ?",
            (user.0, fold_case(email)),
        )?;
        if !self.add_code(user, Some(email), code)? {
            return Ok(EmailCodeVerdict::TooMany);
        }
        let owner = self.other_owner(email, user)?;
        Ok(owner.map_or(EmailCodeVerdict::Issued, EmailCodeVerdict::Taken))
    }

    pub fn verify_email(
        self,
        caller: Option<UserId>,
        code: &CodeHash,
        now: Timestamp,
    ) -> Verdict<String> {
        let sql =
            "SELECT user_id, email FROM codes WHERE hash = ? AND purpose = 0 AND expires_at > ?";
        let found =
            self.first(sql, (code, now.0), |row| Ok((UserId(row.get(0)?), row.get::<String>(1)?)))?;
        let found = found.filter(|(owner, _)| caller.is_none_or(|caller| caller == *owner));
        let Some((user, email)) = found else { return Ok(Err(Refusal::WrongCode)) };
        // Whoever has the code reads that address's mail, and so may know this.
        if self.other_owner(&email, user)?.is_some() {
            return Ok(Err(Refusal::taken(vec![Field::Email])));
        }
        self.set_email(user, &email)?;
        Ok(Ok(email))
    }

    /// The rows stay for a while, so that this does not reset the limits.
    pub fn void_codes(self, user: UserId) -> Result<()> {
        self.run("UPDATE codes SET expires_at = 0 WHERE user_id = ?", [user.0])
    }

    fn other_owner(self, email: &str, user: UserId) -> Result<Option<Person>> {
        Ok(self.person(&UserKey::Email(email.to_owned()))?.filter(|owner| owner.id != user))
    }

    /// Returns false if the account or the address has had too many.
    fn add_code(self, user: UserId, email: Option<&str>, code: &StoredCode) -> Result<bool> {
        let (purpose, key) = (code.purpose as u8, email.map(fold_case));
        let since = (code.issued_at - Duration::from_hours(1)).0;
        let of_user =
            "SELECT count(*) FROM codes WHERE user_id = ? AND purpose = ? AND issued_at > ?";
        let of_address = "SELECT count(*) FROM codes WHERE email_key = ? AND issued_at > ?";
        let is_allowed = self.number(of_user, (user.0, purpose, since))? < StoredCode::PER_HOUR_MAX
            && self.number(of_address, (&key, since))? < StoredCode::PER_ADDRESS_AND_HOUR_MAX;
        if is_allowed {
            self.run(
                "INSERT INTO codes (hash, user_id, purpose, email, email_key, issued_at, expires_at)
                 VALUES (?, ?, ?, ?, ?, ?, ?)",
                (code.hash, user.0, purpose, email, key, code.issued_at.0, code.expires_at().0),
            )?;
        }
        Ok(is_allowed)
    }
}
