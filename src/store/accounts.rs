use std::sync::Arc;

use rusqlite::types::Value;
use rusqlite::{Error, Result, Row};
use uuid::Uuid;

use super::{Sql, parse_column};
use crate::domain::{
    Account, Dodges, Field, Identity, Json, Moderation, Person, Refusal, Roles, Secret, Timestamp,
    UserId, UserKey, fold_case, merge_settings,
};

type Named = std::result::Result<Person, Vec<Field>>;

/// From a row that starts with `id, uuid, name`.
pub(super) fn read_person(row: &Row) -> Result<Person> {
    Ok(Arc::new(Identity { id: UserId(row.get(0)?), uuid: row.get(1)?, name: row.get(2)? }))
}

fn column_and_value(key: &UserKey) -> (&'static str, Value) {
    match key {
        UserKey::Id(id) => ("id", id.0.into()),
        UserKey::Uuid(uuid) => ("uuid", (*uuid).into()),
        UserKey::Name(name) => ("name_key", fold_case(name).into()),
        UserKey::Email(email) => ("email_key", fold_case(email).into()),
    }
}

impl Sql<'_> {
    pub fn account(self, key: &UserKey) -> Result<Option<Account>> {
        let (column, value) = column_and_value(key);
        let sql = format!(
            "SELECT id, uuid, name, email, password_hash, roles, created_at, banned_until, muted_until,
                 penalty_until, EXISTS (SELECT 1 FROM mail WHERE recipient_id = accounts.id),
                 dodge_count, clan
             FROM accounts WHERE {column} = ?"
        );
        self.first(&sql, [value], |row| {
            let person = read_person(row)?;
            Ok(Account {
                email: row.get(3)?,
                password_hash: row.get::<_, Option<String>>(4)?.map(Secret::new),
                roles: Roles(row.get(5)?),
                created_at: Timestamp(row.get(6)?),
                banned_until: Timestamp(row.get(7)?),
                muted_until: Timestamp(row.get(8)?),
                dodges: Dodges { until: Timestamp(row.get(9)?), count: row.get(11)? },
                clan: row.get(12)?,
                has_mail: row.get(10)?,
                ignored: self.ignored(person.id)?,
                person,
            })
        })
    }

    pub fn people(self, keys: &[UserKey]) -> Result<Vec<Person>> {
        keys.iter().filter_map(|key| self.person(key).transpose()).collect()
    }

    pub fn person(self, key: &UserKey) -> Result<Option<Person>> {
        let (column, value) = column_and_value(key);
        self.first(
            &format!("SELECT id, uuid, name FROM accounts WHERE {column} = ?"),
            [value],
            read_person,
        )
    }

    pub fn conflicts(
        self,
        name: &str,
        email: Option<&str>,
        owner: Option<UserId>,
    ) -> Result<Vec<Field>> {
        let email = email.map(|email| (Field::Email, UserKey::Email(email.to_owned())));
        let mut taken = Vec::new();
        for (field, key) in [(Field::Name, UserKey::Name(name.to_owned()))].into_iter().chain(email)
        {
            taken.extend(
                self.person(&key)?.filter(|holder| Some(holder.id) != owner).map(|_| field),
            );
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
        self.run(
            "INSERT INTO accounts (uuid, name, name_key, email, email_key, password_hash, created_at)
             VALUES (?, ?, ?, ?, ?, ?, ?)",
            (uuid, name, fold_case(name), email, email.map(fold_case), hash.map(Secret::text), at.0),
        )?;
        Ok(Ok(Arc::new(Identity {
            id: UserId(self.0.last_insert_rowid() as u32),
            uuid,
            name: name.to_owned(),
        })))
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
        self.person(&UserKey::Id(user))?.map(Ok).ok_or(Error::QueryReturnedNoRows)
    }

    pub fn moderate(self, name: &str, action: &Moderation) -> Result<Option<Account>> {
        let Some(mut account) = self.account(&UserKey::Name(name.to_owned()))? else {
            return Ok(None);
        };
        action.apply(&mut account);
        self.run(
            "UPDATE accounts SET roles = ?, banned_until = ?, muted_until = ?, clan = ? WHERE id = ?",
            (account.roles.0, account.banned_until.0, account.muted_until.0, &account.clan, account.person.id.0),
        )?;
        Ok(Some(account))
    }

    pub fn set_dodges(self, user: UserId, Dodges { count, until }: Dodges) -> Result<()> {
        let sql = "UPDATE accounts SET dodge_count = ?, penalty_until = ? WHERE id = ?";
        self.run(sql, (count, until.0, user.0))
    }

    pub fn settings(
        self,
        user: UserId,
        patch: Option<&Json>,
    ) -> Result<std::result::Result<Json, Refusal>> {
        let parse = |row: &Row| parse_column(row, 0, |text| serde_json::from_str::<Json>(text));
        let stored = self
            .first("SELECT json FROM settings WHERE user_id = ?", [user.0], parse)?
            .unwrap_or_default();
        let Some(patch) = patch else { return Ok(Ok(stored)) };
        let merged = merge_settings(stored, patch);
        if let Ok(settings) = &merged {
            let text = serde_json::Value::from(settings.clone()).to_string();
            self.run(
                "INSERT OR REPLACE INTO settings (user_id, json) VALUES (?, ?)",
                (user.0, text),
            )?;
        }
        Ok(merged)
    }
}
