//! Exports and erases everything that is stored about one account.

use rusqlite::types::ValueRef;
use serde_json::Value;
use uuid::Uuid;

use super::erased_names::erased_name;
use crate::store::sql::{Error, Result, Sql};
use muster_model::{
    CodeHash, Json, OLD_NAME_HOLD, Person, Platform, Profile, Secret, Timestamp, UserId, UserKey,
};

/// The export's sections. They omit hashes, and who has reported or ignores the user.
const SECTIONS: &[(&str, &str)] = &[
    (
        "account",
        "SELECT id, uuid, name, email, external_id, roles, created_at, banned_until, muted_until, penalty_until, dodge_count, clan, seconds_played FROM accounts WHERE id = ?1",
    ),
    (
        "profile",
        "SELECT platform, platform_id, alias, country, metadata FROM profiles WHERE user_id = ?1",
    ),
    (
        "tokens",
        "SELECT agent, address, expires_at FROM tokens WHERE user_id = ?1 ORDER BY expires_at, id",
    ),
    ("former_names", "SELECT name, at FROM former_names WHERE user_id = ?1 ORDER BY id"),
    (
        "logins",
        "SELECT origin, first_at, last_at FROM sightings WHERE user_id = ?1 ORDER BY origin",
    ),
    (
        "emails_to_verify",
        "SELECT email, issued_at FROM codes WHERE user_id = ?1 AND purpose = 0 ORDER BY issued_at, email",
    ),
    ("channels_operated", "SELECT room FROM chat_room_operators WHERE user_id = ?1 ORDER BY room"),
    (
        "messages_in_reports",
        "SELECT place, text, at FROM complaint_lines WHERE sender_id = ?1 ORDER BY id",
    ),
    ("settings", "SELECT json FROM settings WHERE user_id = ?1"),
    (
        "relationships",
        "SELECT name, friendship, is_ignoring, ignore_level, ignore_reason FROM bonds JOIN accounts ON id = other_id WHERE user_id = ?1 ORDER BY id",
    ),
    (
        "kept_messages",
        "SELECT sender_id, recipient_id, text, sent_at FROM mail WHERE recipient_id = ?1 OR sender_id = ?1 ORDER BY id",
    ),
    (
        "matches",
        "SELECT id, name, map, started_at, ended_at, outcome, team, left_after_seconds FROM match_players JOIN matches ON id = match_id WHERE user_id = ?1 ORDER BY id",
    ),
    (
        "results_reported",
        "SELECT match_id, outcome, is_late FROM reports WHERE user_id = ?1 ORDER BY match_id",
    ),
    ("conduct", "SELECT is_distrusted FROM accounts WHERE id = ?1"),
    (
        "incidents",
        "SELECT match_id, kind, at FROM incidents WHERE user_id = ?1 ORDER BY match_id, kind",
    ),
    (
        "ratings",
        "SELECT name AS ladder, past.season, rating_before, rating, uncertainty, wins, losses, draws, played_at FROM ladders JOIN rating_history AS past ON ladder_id = id WHERE user_id = ?1 ORDER BY name, position",
    ),
    ("counters", "SELECT id, value, at FROM avatar_stats WHERE user_id = ?1 ORDER BY id"),
    ("events", "SELECT name, details, at, match_id FROM events WHERE user_id = ?1 ORDER BY id"),
    (
        "reports_made",
        "SELECT about_id, reason, comment, at FROM complaints WHERE by_id = ?1 ORDER BY id",
    ),
    ("reports_received", "SELECT reason, at FROM complaints WHERE about_id = ?1 ORDER BY id"),
    (
        "moderation",
        "SELECT at, action, details, reason FROM audit WHERE subject_id = ?1 ORDER BY id",
    ),
    (
        "recordings",
        "SELECT recordings.id FROM match_players JOIN matches ON matches.id = match_id JOIN recordings ON match_uuid = uuid WHERE user_id = ?1 ORDER BY started_millis, recordings.id",
    ),
];

/// What an erasure removes. Matches and rating history stay, since others' ratings depend on them.
const ERASURES: &[&str] = &[
    "DELETE FROM tokens WHERE user_id = ?1",
    "DELETE FROM settings WHERE user_id = ?1",
    "DELETE FROM bonds WHERE user_id = ?1 OR other_id = ?1",
    "DELETE FROM mail WHERE recipient_id = ?1 OR sender_id = ?1",
    "DELETE FROM standings WHERE user_id = ?1 AND ladder_id IN (SELECT id FROM ladders)",
    "DELETE FROM season_ranks WHERE ladder_id IN (SELECT ladder_id FROM season_ranks WHERE user_id = ?1)",
    "DELETE FROM incidents WHERE user_id = ?1",
    "UPDATE accounts SET is_distrusted = 0 WHERE id = ?1",
    "DELETE FROM events WHERE user_id = ?1",
    "DELETE FROM profiles WHERE user_id = ?1",
    "DELETE FROM alias_suffixes WHERE user_id = ?1",
    "DELETE FROM avatar_stats WHERE user_id = ?1",
    "DELETE FROM former_names WHERE user_id = ?1",
    "DELETE FROM codes WHERE user_id = ?1",
    "DELETE FROM chat_room_operators WHERE user_id = ?1",
    "DELETE FROM complaint_lines WHERE sender_id = ?1
         OR complaint_id IN (SELECT id FROM complaints WHERE by_id = ?1 OR about_id = ?1)",
    "DELETE FROM complaints WHERE by_id = ?1 OR about_id = ?1",
    "UPDATE matches SET name = '' WHERE host_id = ?1",
    "UPDATE audit SET details = '', reason = '' WHERE subject_id = ?1 AND action <> 'erase'",
];

/// Stands for an external id where a ban outlasts an erasure. Unlike a name's, its case counts.
pub(super) fn external_ban_key(id: &str) -> String {
    format!("/external/{}", hex::encode(id))
}

/// What an account's ban is kept under after an erasure, if it logs in by an id from elsewhere.
pub(super) fn ban_key(name: &str, external_id: Option<&str>) -> Option<String> {
    external_id.map(external_ban_key).or(Platform::is_account_name(name).then(|| name.to_owned()))
}

pub(super) fn name_hash(name: &str) -> CodeHash {
    Secret::new(name.to_ascii_lowercase()).hash()
}

fn json(value: ValueRef) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(text) => String::from_utf8_lossy(text).into(),
        ValueRef::Blob(bytes) => {
            Uuid::from_slice(bytes).map_or(Value::Null, |id| id.to_string().into())
        }
    }
}

impl Sql<'_> {
    pub fn export_account(self, user: UserId) -> Result<Value> {
        let section = |&(name, sql): &(&str, &str)| {
            let rows = self.all(sql, [user.0], |row| {
                let names = row.column_names().into_iter().enumerate();
                names
                    .map(|(index, name)| Ok((name.to_owned(), row.read(index, json)?)))
                    .collect::<Result<Json>>()
            })?;
            Ok((name.to_owned(), Value::from(rows)))
        };
        SECTIONS.iter().map(section).collect::<Result<Json>>().map(Value::from)
    }

    /// Returns the account's new, anonymous identity.
    pub fn erase(self, user: UserId, uuid: Uuid, now: Timestamp) -> Result<Person> {
        let account = self.account(&UserKey::Id(user))?.ok_or(Error::NoRow)?;
        let (name, new_name, profile) =
            (&*account.person.name, erased_name(user), self.profile(user)?);
        if name == new_name {
            return Ok(account.person);
        }
        let steam_id = name.strip_prefix("/steam/");
        let alias = profile.as_ref().map(|profile| &*profile.alias);
        let former_names = self.former_names(user)?;
        self.delete_skeletons(user)?;
        self.erase_sightings(user)?;
        ERASURES.iter().try_for_each(|sql| self.run(sql, [user.0]))?;
        // Longer words go first, since an email may contain the name, and the name the Steam id.
        let external_id = account.external_id.as_deref();
        // A short id, such as 7, would be found in other players' entries too.
        let long_id = external_id.filter(|id| id.len() >= 8);
        let words = [account.email.as_deref(), long_id, Some(name), steam_id, alias];
        let renamed_at =
            |index: usize| former_names.get(index).map_or(account.created_at, |own| own.1);
        let since = |word| if word == name { renamed_at(0) } else { account.created_at };
        let words = words.into_iter().flatten().map(|word| (word, since(word)..=Timestamp::NEVER));
        let former = former_names.iter().enumerate();
        let former = former
            .map(|(index, (old, end))| (&**old, renamed_at(index + 1)..=*end + OLD_NAME_HOLD));
        let words = words.chain(former).filter(|(word, _)| *word != Profile::NEUTRAL_ALIAS);
        self.erase_from_typed_text(&Vec::from_iter(words), &new_name)?;
        let names = Vec::from_iter(former_names.iter().map(|own| &*own.0).chain([name]));
        self.erase_from_catalogue(user, &names, steam_id)?;

        // Keep the ban, or the id would get a new account at its next login.
        let ban_key = ban_key(name, external_id).filter(|_| account.banned_until > now);
        let banned_until = if ban_key.is_some() { account.banned_until } else { Timestamp::NEVER };
        // No password matches an empty hash.
        self.run(
            "UPDATE accounts SET uuid = ?1, name = ?2, name_key = ?2, email = NULL, email_key = NULL,
               password_hash = '', roles = 0, clan = NULL, banned_until = ?3, muted_until = 0,
               penalty_until = 0, dodge_count = 0, seconds_played = 0, is_erased = 1,
               accepted_terms = NULL, must_verify_email = 0, external_id = NULL, banned_name_hash = ?5
             WHERE id = ?4",
            (uuid, new_name, banned_until.0, user.0, ban_key.as_deref().map(name_hash)),
        )?;
        self.person(&UserKey::Id(user))?.ok_or(Error::NoRow)
    }

    /// Whether an account of this name was erased under a ban that still lasts. The hashes of bans
    /// that have ended are deleted.
    pub fn is_erased_and_banned(self, name: &str, now: Timestamp) -> Result<bool> {
        self.run(
            "UPDATE accounts SET banned_name_hash = NULL
             WHERE banned_name_hash IS NOT NULL AND banned_until <= ?",
            [now.0],
        )?;
        let sql = "SELECT count(*) FROM accounts WHERE banned_name_hash = ?";
        Ok(self.number(sql, [name_hash(name)])? > 0)
    }
}
