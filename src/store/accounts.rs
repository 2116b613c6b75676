use std::sync::Arc;

use uuid::Uuid;

use super::sql::{Error, Result, Row, Sql, parse_column};
use crate::domain::{
    Account, Dodges, Field, Identity, Json, Moderation, Person, Refusal, Roles, Secret, Timestamp,
    UserId, UserKey, fold_case, merge_settings,
};

type Named = std::result::Result<Person, Vec<Field>>;

/// From a row that starts with `id, uuid, name`.
pub(super) fn read_person(row: &Row) -> Result<Person> {
    Ok(Arc::new(Identity { id: UserId(row.get(0)?), uuid: row.get(1)?, name: row.get(2)? }))
}

impl Sql<'_> {
    fn by_key<T>(
        self,
        columns: &str,
        key: &UserKey,
        read: impl FnOnce(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        let sql = |column| format!("SELECT {columns} FROM accounts WHERE {column} = ?");
        match key {
            UserKey::Id(id) => self.first(&sql("id"), [id.0], read),
            UserKey::Uuid(uuid) => self.first(&sql("uuid"), [uuid], read),
            UserKey::Name(name) => self.first(&sql("name_key"), [fold_case(name)], read),
            UserKey::Email(email) => self.first(&sql("email_key"), [fold_case(email)], read),
        }
    }

    pub fn account(self, key: &UserKey) -> Result<Option<Account>> {
        let columns = "id, uuid, name, email, password_hash, roles, created_at, banned_until,
             muted_until, penalty_until, EXISTS (SELECT 1 FROM mail WHERE recipient_id = accounts.id),
             dodge_count, clan";
        self.by_key(columns, key, |row| {
            let person = read_person(row)?;
            Ok(Account {
                email: row.get(3)?,
                password_hash: row.get::<Option<String>>(4)?.map(Secret::new),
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
        self.by_key("id, uuid, name", key, read_person)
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
        let id = self.insert(
            "INSERT INTO accounts (uuid, name, name_key, email, email_key, password_hash, created_at)
             VALUES (?, ?, ?, ?, ?, ?, ?)",
            (uuid, name, fold_case(name), email, email.map(fold_case), hash.map(Secret::text), at.0),
        )?;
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
        self.person(&UserKey::Id(user))?.map(Ok).ok_or(Error::NoRow)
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
                "INSERT INTO settings (user_id, json) VALUES (?, ?)
                 ON CONFLICT (user_id) DO UPDATE SET json = excluded.json",
                (user.0, text),
            )?;
        }
        Ok(merged)
    }
}
