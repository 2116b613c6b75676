//! Queries on accounts and their settings.

use std::mem::discriminant;
use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use super::Verdict;
use super::feed::FeedEntry;
use crate::store::sql::{Parameters, Result, Row, Sql, Value, parse_column};
use muster_model::{
    Account, CodeHash, Dodges, EmailTrust, Field, Identity, JsonObject, Moderation, Person,
    Refusal, Roles, Secret, Timestamp, UserId, UserKey, fold_case, merge_settings,
};

const PERSON: &str = "id, uuid, name";

type Named = std::result::Result<Person, Vec<Field>>;

pub(super) fn read_id(row: &Row) -> Result<UserId> {
    row.get(0).map(UserId)
}

/// Reads a row that starts with the columns of `PERSON`.
pub(super) fn read_person(row: &Row) -> Result<Person> {
    Ok(Arc::new(Identity { id: UserId(row.get(0)?), uuid: row.get(1)?, name: row.get(2)? }))
}

fn select_by(columns: &str, key: &UserKey) -> String {
    let column = match key {
        UserKey::Id(_) => "id",
        UserKey::Uuid(_) => "uuid",
        UserKey::Name(_) => "name_key",
        UserKey::Email(_) => "email_key",
    };
    format!("SELECT {columns} FROM accounts WHERE {column} = ?")
}

impl Parameters for &UserKey {
    fn with_values<R>(self, use_values: impl FnOnce(&[Value]) -> R) -> R {
        match self {
            UserKey::Id(id) => [id.0].with_values(use_values),
            UserKey::Uuid(uuid) => [uuid].with_values(use_values),
            UserKey::Name(text) | UserKey::Email(text) => [fold_case(text)].with_values(use_values),
        }
    }
}

impl Sql<'_> {
    pub fn account(self, key: &UserKey) -> Result<Option<Account>> {
        let columns = "id, uuid, name, email, password_hash, roles, created_at, banned_until,
             muted_until, penalty_until, EXISTS (SELECT 1 FROM mail WHERE recipient_id = accounts.id),
             dodge_count, clan, seconds_played, external_id, email_key IS NOT NULL, must_verify_email,
             accepted_terms, EXISTS (SELECT 1 FROM codes WHERE user_id = accounts.id AND purpose > 0 AND expires_at > 0)";
        self.first(&select_by(columns, key), key, |row| {
            let person = read_person(row)?;
            Ok(Account {
                email: row.get(3)?,
                owns_email: row.get(15)?,
                must_verify_email: row.get(16)?,
                accepted_terms: row.get(17)?,
                has_reset_code: row.get(18)?,
                password_hash: row.get::<Option<String>>(4)?.map(Secret::new),
                external_id: row.get(14)?,
                roles: Roles(row.get(5)?),
                created_at: Timestamp(row.get(6)?),
                banned_until: Timestamp(row.get(7)?),
                muted_until: Timestamp(row.get(8)?),
                dodges: Dodges { until: Timestamp(row.get(9)?), count: row.get(11)? },
                clan: row.get(12)?,
                played: Duration::from_secs(row.get::<i64>(13)?.unsigned_abs()),
                has_mail: row.get(10)?,
                ignored: self.ignored(person.id)?,
                person,
            })
        })
    }

    pub fn people(self, keys: &[UserKey]) -> Result<Vec<Person>> {
        Ok(self.each_person(keys)?.into_iter().flatten().collect())
    }

    pub fn each_person(self, keys: &[UserKey]) -> Result<Vec<Option<Person>>> {
        let mut found = Vec::new();
        for alike in keys.chunk_by(|a, b| discriminant(a) == discriminant(b)) {
            found.extend(self.first_of_each(&select_by(PERSON, &alike[0]), alike, read_person)?);
        }
        Ok(found)
    }

    pub fn person(self, key: &UserKey) -> Result<Option<Person>> {
        self.first(&select_by(PERSON, key), key, read_person)
    }

    /// Fails with the fields whose value another account has. An email is never among them, or a
    /// stranger could learn who has an account.
    pub fn create_account(
        self,
        uuid: Uuid,
        name: &str,
        email: Option<&(String, EmailTrust)>,
        hash: Option<&Secret>,
        at: Timestamp,
    ) -> Result<Named> {
        let mut taken = Vec::from_iter(self.is_name_taken(name, None)?.then_some(Field::Name));
        taken.extend(self.person(&UserKey::Uuid(uuid))?.map(|_| Field::Id));
        if !taken.is_empty() {
            return Ok(Err(taken));
        }
        let (email, trust) = email.map(|(email, trust)| (email, *trust)).unzip();
        let id = self.insert(
            "INSERT INTO accounts (uuid, name, name_key, email, must_verify_email, password_hash, created_at)
             VALUES (?, ?, ?, ?, ?, ?, ?)",
            (uuid, name, fold_case(name), email, trust == Some(EmailTrust::MustVerify), hash.map(Secret::text), at.0),
        )?;
        let id = UserId(id as u32);
        if let (Some(email), Some(EmailTrust::AsGiven)) = (email, trust) {
            self.set_email(id, email)?;
        }
        self.add_skeletons(uuid, name)?;
        Ok(Ok(Arc::new(Identity { id, uuid, name: name.to_owned() })))
    }

    /// The user owns the address unless another account does. Codes that went to the old one are void.
    pub fn set_email(self, user: UserId, email: &str) -> Result<()> {
        self.void_codes(user)?;
        self.run(
            "UPDATE accounts SET email = ?1, must_verify_email = 0, email_key = CASE
                 WHEN NOT EXISTS (SELECT 1 FROM accounts WHERE email_key = ?2 AND id <> ?3) THEN ?2 END
             WHERE id = ?3",
            (email, fold_case(email), user.0),
        )
    }

    pub fn accept_terms(self, user: UserId, terms: &CodeHash) -> Result<()> {
        self.run("UPDATE accounts SET accepted_terms = ? WHERE id = ?", (terms, user.0))
    }

    pub fn count_admins(self, now: Timestamp) -> Result<i64> {
        // The admin's bit is the highest, and a partial index has this same condition.
        self.number("SELECT count(*) FROM accounts WHERE roles >= 8 AND banned_until <= ?", [now.0])
    }

    pub fn moderate(self, name: &str, action: &Moderation, now: Timestamp) -> Verdict<Account> {
        let Some(mut account) = self.account(&UserKey::Name(name.to_owned()))? else {
            return Ok(Err(Refusal::NoUser));
        };
        if let Err(refusal) = action.check_against(&account, now) {
            return Ok(Err(refusal));
        }
        let (user, was_banned) = (account.person.id, account.check_ban(now).is_err());
        match *action {
            Moderation::BanUntil(until) if until > now => {
                self.add_to_feed(now, &FeedEntry::Ban { user, until })?
            }
            Moderation::BanUntil(_) if was_banned => {
                self.add_to_feed(now, &FeedEntry::Unban { user })?
            }
            _ => {}
        }
        let was_banned_for_good = account.banned_until == Timestamp::NEVER;
        action.apply(&mut account);
        // A moderator who has kept a code must not gain the role with it.
        if let Moderation::Grant(_) = action {
            self.void_codes(user)?;
        }
        if was_banned_for_good != (account.banned_until == Timestamp::NEVER) {
            self.forget_season_ranks_of(user)?;
        }
        self.run(
            "UPDATE accounts SET roles = ?, banned_until = ?, muted_until = ?, clan = ? WHERE id = ?",
            (account.roles.0, account.banned_until.0, account.muted_until.0, &account.clan, account.person.id.0),
        )?;
        Ok(Ok(account))
    }

    pub fn set_dodges(self, user: UserId, Dodges { count, until }: Dodges) -> Result<()> {
        let sql = "UPDATE accounts SET dodge_count = ?, penalty_until = ? WHERE id = ?";
        self.run(sql, (count, until.0, user.0))
    }

    pub fn settings(self, user: UserId, patch: Option<&JsonObject>) -> Verdict<JsonObject> {
        let parse =
            |row: &Row| parse_column(row, 0, |text| serde_json::from_str::<JsonObject>(text));
        let stored = self
            .first("SELECT json FROM settings WHERE user_id = ?", [user.0], parse)?
            .unwrap_or_default();
        let Some(patch) = patch else { return Ok(Ok(stored)) };
        let merged = merge_settings(&stored, patch);
        if let Ok(settings) = &merged {
            self.run(
                "INSERT INTO settings (user_id, json) VALUES (?, ?)
                 ON CONFLICT (user_id) DO UPDATE SET json = excluded.json",
                (user.0, settings.text()),
            )?;
        }
        Ok(merged)
    }
}
