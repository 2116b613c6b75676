//! Imports accounts, with their ids and sanctions.

use std::collections::HashSet;

use crate::store::queries::accounts::read_id;
use crate::store::queries::feed::FeedEntry;
use crate::store::queries::personal_data::{ban_key, name_hash};
use crate::store::sql::{Error, Result, Sql};
use muster_model::{
    AuditAction, CodeHash, ImportedAccount, Moderation, Problem, RowProblem, Rows, Secret,
    Timestamp, UserId, UserKey, fold_case,
};

impl Sql<'_> {
    pub(super) fn check_accounts(
        self,
        rows: &Rows<ImportedAccount>,
        at: Timestamp,
        problems: &mut Vec<RowProblem>,
    ) -> Result<()> {
        let holders = |column: &str, key: fn(&ImportedAccount) -> Option<String>| {
            let sql = format!("SELECT id FROM accounts WHERE {column} = ?");
            let keys = rows.iter().filter_map(|(row, own)| Some((*row, key(own)?)));
            let (numbers, keys): (Vec<u32>, Vec<String>) = keys.unzip();
            let found = self.first_of_each(&sql, keys.iter().map(|key| [key]), read_id)?;
            Result::Ok(numbers.into_iter().zip(found).filter_map(|(row, id)| id.and(Some(row))))
        };
        let mut add = |row, problem| problems.push(RowProblem { row, problem });
        for row in holders("email_key", |own| own.email.as_deref().map(fold_case))? {
            add(row, format!("email: {}", Problem::Taken));
        }
        for row in holders("external_id", |own| own.external_id.clone())? {
            add(row, format!("external_id: {}", Problem::Taken));
        }

        let sql = "SELECT banned_name_hash FROM accounts WHERE banned_name_hash IS NOT NULL AND banned_until > ?";
        let banned = HashSet::<CodeHash>::from_iter(self.all(sql, [at.0], |row| row.get(0))?);
        for (row, own) in rows {
            let key = ban_key(&own.name, own.external_id.as_deref());
            if key.is_some_and(|key| banned.contains(&name_hash(&key))) {
                add(*row, "this player's account was erased while it was banned".to_owned());
            }
        }

        let (numbers, ids): (Vec<u32>, Vec<UserKey>) =
            rows.iter().filter_map(|(row, own)| Some((*row, UserKey::Id(own.id?)))).unzip();
        for (row, holder) in numbers.into_iter().zip(self.each_person(&ids)?) {
            if let Some(holder) = holder {
                let advice = "import into a new data directory, or empty the cell for a new id";
                add(row, format!("id: the account {:?} has it; {advice}", holder.name));
            }
        }

        let names = Vec::from_iter(rows.iter().map(|(_, own)| UserKey::Name(own.name.clone())));
        let texts = Vec::from_iter(rows.iter().map(|(_, own)| own.name.as_str()));
        let rivals = self.each_person(&names)?.into_iter().zip(self.lookalikes(&texts, None)?);
        for ((row, own), rivals) in rows.iter().zip(rivals) {
            match rivals {
                (Some(_), _) => add(*row, format!("name: {}", Problem::Taken)),
                (None, Some(other)) if !own.may_look_alike => {
                    add(*row, ImportedAccount::lookalike_problem(&format!("the account {other:?}")))
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Returns those who are banned for good.
    pub(super) fn write_accounts(
        self,
        rows: &Rows<ImportedAccount>,
        at: Timestamp,
    ) -> Result<Vec<UserId>> {
        let mut banned = Vec::new();
        let accounts = || rows.iter().map(|(_, own)| own);
        let highest = self.number("SELECT coalesce(max(id), 0) FROM accounts", ())? as u32;
        let mut last_id = accounts().filter_map(|own| own.id).fold(highest, |a, b| a.max(b.0));
        for own in accounts() {
            let user = own.id.unwrap_or_else(|| {
                last_id += 1;
                UserId(last_id)
            });
            self.write_account(user, own, at)?;
            self.note_sanctions(user, own, at)?;
            banned.extend((own.ban.until == Timestamp::NEVER).then_some(user));
        }
        // SQLite does this by itself.
        if matches!(self, Self::Postgres(_)) && last_id > highest {
            let sql = "SELECT setval(pg_get_serial_sequence('accounts', 'id'), ?)";
            self.first(sql, [last_id], read_id)?.ok_or(Error::NoRow)?;
        }
        Ok(banned)
    }

    fn write_account(self, user: UserId, own: &ImportedAccount, at: Timestamp) -> Result<()> {
        let hash = own.stored_hash();
        self.run(
            "INSERT INTO accounts (id, uuid, name, name_key, email, email_key, password_hash,
                 external_id, created_at, seconds_played, roles, clan, banned_until, muted_until)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                user.0,
                own.uuid,
                &own.name,
                fold_case(&own.name),
                &own.email,
                own.email.as_deref().map(fold_case),
                hash.as_ref().map(Secret::text),
                &own.external_id,
                own.created_at.unwrap_or(at).0,
                own.played.as_secs() as i64,
                own.roles.0,
                &own.clan,
                own.ban.until.0,
                own.mute.until.0,
            ),
        )?;
        self.add_skeletons(own.uuid, &own.name)
    }

    /// Gives each sanction that still lasts an audit entry, which holds its reason.
    fn note_sanctions(self, user: UserId, own: &ImportedAccount, at: Timestamp) -> Result<()> {
        let orders = [Moderation::BanUntil(own.ban.until), Moderation::MuteUntil(own.mute.until)];
        for (sanction, order) in [&own.ban, &own.mute].into_iter().zip(orders) {
            if sanction.until > at {
                let (action, details) = order.audit_action(at);
                self.audit(&AuditAction {
                    at,
                    by: None,
                    action: action.to_owned(),
                    subject: Some(user),
                    details: format!("{details}, imported"),
                    reason: AuditAction::shorten(&sanction.reason),
                })?;
            }
        }
        if own.ban.until > at {
            self.add_to_feed(at, &FeedEntry::Ban { user, until: own.ban.until })?;
        }
        Ok(())
    }
}
