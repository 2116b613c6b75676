//! The profiles of platform accounts, with their aliases and counters.

use std::sync::Arc;

use super::Verdict;
use super::accounts::read_id;
use crate::store::sql::{Error, Result, Row, Sql};
use muster_model::{
    Account, AvatarStat, CodeHash, Ladder, OpenedProfile, Platform, Profile, ProfileQuery, Refusal,
    Timestamp, UserId, UserKey, fold_case, query,
};

const PROFILE: &str =
    "SELECT id, name, platform, platform_id, alias, metadata, country, coalesce(clan, '')
                       FROM profiles JOIN accounts ON id = user_id";

fn read_profile(row: &Row) -> Result<Arc<Profile>> {
    let text = |column| row.get::<String>(column).map(Into::into);
    Ok(Arc::new(Profile {
        user: UserId(row.get(0)?),
        name: text(1)?,
        platform: if row.get::<u8>(2)? == Platform::Xbox as u8 {
            Platform::Xbox
        } else {
            Platform::Steam
        },
        platform_id: text(3)?,
        alias: text(4)?,
        metadata: text(5)?,
        country: text(6)?,
        clan: text(7)?,
    }))
}

/// The alias's lower-case suffixes, each with whether it is shorter than the whole alias.
fn suffixes(alias: &str) -> Vec<(String, bool)> {
    let key = fold_case(alias);
    key.char_indices().map(|(start, _)| (key[start..].to_owned(), start > 0)).collect()
}

impl Sql<'_> {
    /// Finds or creates a login's account and profile. Nothing is written if nothing has changed.
    pub fn open_profile(
        self,
        opening: &query::OpenProfile,
    ) -> Verdict<Box<(Account, OpenedProfile)>> {
        let query::OpenProfile { ref login, uuid, binds_devices, is_registration_open, at } =
            *opening;
        let name = login.platform.account_name(login.platform_id);
        let sql = "SELECT id, alias, device_hash, CASE WHEN muted_until > banned_until THEN muted_until ELSE banned_until END
                   FROM profiles JOIN accounts ON id = user_id WHERE name_key = ?";
        let known: Option<(u32, String, Option<CodeHash>, i64)> =
            self.first(sql, [fold_case(&name)], |row| {
                Ok((row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?))
            })?;
        let bound = known.as_ref().and_then(|known| known.2);
        if let Err(refusal) = login.check_device(bound, binds_devices) {
            return Ok(Err(refusal));
        }
        if known.is_none() && self.is_erased_and_banned(&name, at)? {
            return Ok(Err(Refusal::Banned));
        }
        let (user, old_alias) = match &known {
            Some((id, alias, ..)) => (UserId(*id), &**alias),
            // An imported account has no profile until its first login.
            None if let Some(person) = self.person(&UserKey::Name(name.clone()))? => {
                (person.id, "")
            }
            None if !is_registration_open => return Ok(Err(Refusal::NotAllowed)),
            None if !login.may_create => return Ok(Err(Refusal::TooManyAttempts)),
            None => match self.create_account(uuid, &name, None, None, at)? {
                Ok(person) => (person.id, ""),
                Err(_) => return Ok(Err(Refusal::NotAllowed)),
            },
        };
        // Others read an alias, so a muted or banned player keeps the old one.
        let is_silenced = known.as_ref().is_some_and(|known| known.3 > at.0);
        let alias = if is_silenced { old_alias } else { &login.alias };
        self.run(
            "INSERT INTO profiles (user_id, platform, platform_id, alias, country, device_hash)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6)
             ON CONFLICT (user_id) DO UPDATE SET alias = ?4, country = ?5, device_hash = ?6
             WHERE (profiles.alias, profiles.country, profiles.device_hash) IS DISTINCT FROM (?4, ?5, ?6)",
            (
                user.0,
                login.platform as u8,
                login.platform_id.to_string(),
                alias,
                &login.country,
                bound.or(login.device),
            ),
        )?;
        if old_alias != alias {
            if known.is_some() {
                self.note_former_name(user, old_alias, false, at)?;
            }
            for (suffix, is_part) in suffixes(old_alias) {
                let sql =
                    "DELETE FROM alias_suffixes WHERE suffix = ? AND is_part = ? AND user_id = ?";
                self.run(sql, (suffix, is_part, user.0))?;
            }
            for (suffix, is_part) in suffixes(alias) {
                let sql = "INSERT INTO alias_suffixes (suffix, is_part, user_id) VALUES (?, ?, ?)";
                self.run(sql, (suffix, is_part, user.0))?;
            }
        }
        let (account, profile) =
            self.account(&UserKey::Id(user))?.zip(self.profile(user)?).ok_or(Error::NoRow)?;
        let opened =
            OpenedProfile { profile, stats: self.avatar_stats(&[user])?, is_new: known.is_none() };
        Ok(Ok(Box::new((account, opened))))
    }

    pub fn profile(self, user: UserId) -> Result<Option<Arc<Profile>>> {
        self.first(&format!("{PROFILE} WHERE user_id = ?"), [user.0], read_profile)
    }

    pub fn find_profiles(self, query: &ProfileQuery) -> Result<Vec<Arc<Profile>>> {
        let limit = Profile::FOUND_MAX;
        let mut users = Vec::new();
        match query {
            ProfileQuery::Ids(ids) => users.extend(ids),
            ProfileQuery::Names(names) => {
                for name in names.iter().take(ProfileQuery::NAMES_MAX) {
                    users
                        .extend(self.person(&UserKey::Name(name.clone()))?.map(|person| person.id));
                }
            }
            ProfileQuery::Aliases(aliases) => {
                for alias in aliases.iter().take(limit) {
                    let sql = "SELECT user_id FROM alias_suffixes WHERE suffix = ? AND is_part = 0
                               ORDER BY user_id LIMIT ?";
                    users.extend(self.all(
                        sql,
                        (fold_case(alias), (limit - users.len()) as i64),
                        read_id,
                    )?);
                }
            }
            ProfileQuery::AliasPart(part) => users = self.by_alias(&fold_case(part), limit)?,
        }
        let (sql, ids) =
            (format!("{PROFILE} WHERE user_id = ?"), users.iter().map(|user| [user.0]));
        Ok(self.first_of_each(&sql, ids, read_profile)?.into_iter().flatten().collect())
    }

    pub fn profiles_on(self, ladders: &[Ladder]) -> Result<Vec<Arc<Profile>>> {
        let mut profiles = Vec::new();
        self.stream(PROFILE, (), |row| {
            let user = UserId(row.get(0)?);
            if ladders.iter().any(|ladder| ladder.has_played(user)) {
                profiles.push(read_profile(row)?);
            }
            Ok(())
        })?;
        Ok(profiles)
    }

    /// The users whose alias has a suffix that starts with `part`. Exact matches sort first.
    fn by_alias(self, part: &str, limit: usize) -> Result<Vec<UserId>> {
        let sql = "SELECT suffix, is_part, user_id FROM alias_suffixes
                   WHERE (suffix, is_part, user_id) > (?, ?, ?) AND suffix < ?
                   ORDER BY suffix, is_part, user_id LIMIT ?";
        let (mut users, end) = (Vec::new(), format!("{part}{}", char::MAX));
        let mut after = Some((part.to_owned(), false, 0));
        while let Some((suffix, is_part, user)) = after.filter(|_| users.len() < limit) {
            let mut page = self.all(sql, (suffix, is_part, user, &end, limit as i64), |row| {
                Ok((row.get(0)?, row.get(1)?, row.get(2)?))
            })?;
            for &(_, _, user) in &page {
                if users.len() < limit && !users.contains(&UserId(user)) {
                    users.push(UserId(user));
                }
            }
            after = page.pop().filter(|_| page.len() + 1 == limit);
        }
        Ok(users)
    }

    pub fn set_metadata(self, user: UserId, metadata: &str) -> Result<Vec<Arc<Profile>>> {
        self.run("UPDATE profiles SET metadata = ? WHERE user_id = ?", (metadata, user.0))?;
        Ok(Vec::from_iter(self.profile(user)?))
    }

    /// Returns whether there is such a profile.
    pub fn reset_device(self, name: &str) -> Result<bool> {
        let sql = "UPDATE profiles SET device_hash = NULL
                   WHERE user_id = (SELECT id FROM accounts WHERE name_key = ?)";
        Ok(self.change(sql, [fold_case(name)])? > 0)
    }

    pub fn avatar_stats(self, users: &[UserId]) -> Result<Vec<AvatarStat>> {
        let mut stats = Vec::new();
        for &user in users {
            let read = |row: &Row| {
                Ok(AvatarStat {
                    user,
                    id: row.get(0)?,
                    value: row.get(1)?,
                    at: Timestamp(row.get(2)?),
                })
            };
            stats.extend(self.all(
                "SELECT id, value, at FROM avatar_stats WHERE user_id = ? ORDER BY id",
                [user.0],
                read,
            )?);
        }
        Ok(stats)
    }

    /// Returns false, and stores nothing, if the user would have too many stats.
    pub fn set_avatar_stats(self, user: UserId, stats: &[AvatarStat]) -> Result<bool> {
        let old = self.avatar_stats(&[user])?;
        let ids = std::collections::HashSet::<i32>::from_iter(
            old.iter().chain(stats).map(|stat| stat.id),
        );
        let fits = ids.len() <= AvatarStat::PER_USER_MAX;
        for stat in stats.iter().filter(|_| fits) {
            let sql = "INSERT INTO avatar_stats (user_id, id, value, at) VALUES (?1, ?2, ?3, ?4)
                       ON CONFLICT (user_id, id) DO UPDATE SET value = ?3, at = ?4";
            self.run(sql, (user.0, stat.id, stat.value, stat.at.0))?;
        }
        Ok(fits)
    }
}
