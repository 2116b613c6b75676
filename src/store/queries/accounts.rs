//! Queries on accounts and their settings.

use std::mem::discriminant;
use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use super::Verdict;
use super::feed::FeedEntry;
use crate::store::sql::{Error, Parameters, Result, Row, Sql, Value, parse_column};
use muster_model::{
    Account, Dodges, Field, Identity, JsonObject, Moderation, Person, Refusal, Roles, Secret,
    Timestamp, UserId, UserKey, fold_case, merge_settings,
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
             dodge_count, clan, seconds_played, external_id";
        self.first(&select_by(columns, key), key, |row| {
            let person = read_person(row)?;
            Ok(Account {
                email: row.get(3)?,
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

    pub fn conflicts(
        self,
        name: &str,
        email: Option<&str>,
        owner: Option<UserId>,
    ) -> Result<Vec<Field>> {
        let is_other = |holder: &Person| Some(holder.id) != owner;
        let is_name_taken = match self.person(&UserKey::Name(name.to_owned()))? {
            Some(holder) if is_other(&holder) => true,
            // An owner may keep their name, even if another account's looks the same.
            Some(holder) if holder.name == name => false,
            _ => self.lookalikes(&[name], owner)?[0].is_some(),
        };
        let mut taken = Vec::from_iter(is_name_taken.then_some(Field::Name));
        if let Some(email) = email {
            let holder = self.person(&UserKey::Email(email.to_owned()))?;
            taken.extend(holder.filter(is_other).map(|_| Field::Email));
        }
        Ok(taken)
    }

    pub fn create_account(
        self,
        uuid: Uuid,
        name: &str,
        email: Option<&str>,
        hash: Option<&Secret>,
        at: Timestamp,
    ) -> Result<Named> {
        let mut taken = self.conflicts(name, email, None)?;
        taken.extend(self.person(&UserKey::Uuid(uuid))?.map(|_| Field::Id));
        if !taken.is_empty() {
            return Ok(Err(taken));
        }
        let id = self.insert(
            "INSERT INTO accounts (uuid, name, name_key, email, email_key, password_hash, created_at)
             VALUES (?, ?, ?, ?, ?, ?, ?)",
            (uuid, name, fold_case(name), email, email.map(fold_case), hash.map(Secret::text), at.0),
        )?;
        self.add_skeletons(uuid, name)?;
        Ok(Ok(Arc::new(Identity { id: UserId(id as u32), uuid, name: name.to_owned() })))
    }

    pub fn set_details(self, user: UserId, name: &str, email: Option<&str>) -> Result<Named> {
        let taken = self.conflicts(name, email, Some(user))?;
        if !taken.is_empty() {
            return Ok(Err(taken));
        }
        self.run(
            "UPDATE accounts SET name = ?, name_key = ?, email = ?, email_key = ? WHERE id = ?",
            (name, fold_case(name), email, email.map(fold_case), user.0),
        )?;
        let person = self.person(&UserKey::Id(user))?.ok_or(Error::NoRow)?;
        self.delete_skeletons(user)?;
        self.add_skeletons(person.uuid, name)?;
        Ok(Ok(person))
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
        action.apply(&mut account);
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
