use std::sync::Arc;

use rusqlite::types::{Type, Value};
use rusqlite::{Error, Result, Row};
use uuid::Uuid;

use super::Sql;
use crate::domain::{
    Account, Field, Identity, Json, Moderation, Person, Refusal, Roles, Secret, Timestamp, UserId,
    UserKey, fold_case, merge_settings,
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
                 penalty_until, EXISTS (SELECT 1 FROM mail WHERE recipient_id = accounts.id)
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
                penalty_until: Timestamp(row.get(9)?),
                has_mail: row.get(10)?,
                ignored: self.ignored(person.id)?,
                person,
            })
        })
    }

    pub fn people(self, keys: &[UserKey]) -> Result<Vec<Person>> {
        keys.iter().filter_map(|key| self.person(key).transpose()).collect()
    }

    fn person(self, key: &UserKey) -> Result<Option<Person>> {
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
        let taken = self.conflicts(name, email, None)?;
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

    pub fn moderate(self, name: &str, action: Moderation) -> Result<Option<Account>> {
        let Some(mut account) = self.account(&UserKey::Name(name.to_owned()))? else {
            return Ok(None);
        };
        action.apply(&mut account);
        self.run(
            "UPDATE accounts SET roles = ?, banned_until = ?, muted_until = ? WHERE id = ?",
            (account.roles.0, account.banned_until.0, account.muted_until.0, account.person.id.0),
        )?;
        Ok(Some(account))
    }

    pub fn set_penalty(self, user: UserId, until: Timestamp) -> Result<()> {
        self.run("UPDATE accounts SET penalty_until = ? WHERE id = ?", (until.0, user.0))
    }

    pub fn settings(
        self,
        user: UserId,
        patch: Option<&Json>,
    ) -> Result<std::result::Result<Json, Refusal>> {
        let parse = |row: &Row| {
            let parsed = serde_json::from_str::<Json>(&row.get::<_, String>(0)?);
            parsed.map_err(|error| Error::FromSqlConversionFailure(0, Type::Text, error.into()))
        };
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
