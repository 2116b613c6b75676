//! The addresses and machines that accounts have logged in from, and the bans of those.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::Verdict;
use super::accounts::read_person;
use crate::store::sql::{Result, Row, Sql, parse_column};
use muster_model::{
    Origin, OriginBan, PlayerSummary, Refusal, Sighting, Timestamp, UserId, UserKey, query,
};

/// Selects the audit entries whose details start with an origin. A partial index has this condition.
pub(super) const AUDIT_WITH_ORIGINS: &str =
    "action IN ('ban-address', 'unban-address', 'ban-machine', 'unban-machine') AND details <> ''";
/// Of an origin's accounts, only this many recent ones are searched for those that are banned.
const SHARERS_READ_MAX: u32 = 2000;

fn read_origin(row: &Row) -> Result<Origin> {
    parse_column(row, 0, str::parse)
}

impl Sql<'_> {
    pub fn note_login(self, user: UserId, origins: &[Origin], at: Timestamp) -> Result<()> {
        for origin in origins {
            self.run(
                "INSERT INTO sightings (user_id, origin, first_at, last_at)
                 SELECT id, ?2, ?3, ?3 FROM accounts WHERE id = ?1 AND is_erased = 0
                 ON CONFLICT (user_id, origin) DO UPDATE SET last_at = ?3",
                (user.0, origin.to_string(), at.0),
            )?;
        }
        // A client can make up machine ids, and must not be able to push out its earlier ones.
        for (kind, order) in [("NOT LIKE", "last_at DESC"), ("LIKE", "first_at")] {
            let sql = format!(
                "DELETE FROM sightings WHERE user_id = ?1 AND origin IN (
                     SELECT origin FROM sightings WHERE user_id = ?1 AND origin {kind} 'machine:%'
                     ORDER BY {order}, origin LIMIT ?2 OFFSET ?2)"
            );
            self.run(&sql, (user.0, Sighting::PER_USER_MAX))?;
        }
        Ok(())
    }

    /// Most recent first. The world fills in the bans of the origins.
    pub fn sightings(self, user: UserId) -> Result<Vec<Sighting>> {
        let sharers = "SELECT id, uuid, name, banned_until FROM accounts JOIN (
                 SELECT user_id, last_at FROM sightings WHERE origin = ? AND user_id <> ?
                 ORDER BY last_at DESC LIMIT ?) AS recent ON id = user_id
             ORDER BY banned_until DESC, last_at DESC, id LIMIT ?";
        let sql = "SELECT origin, first_at, last_at FROM sightings WHERE user_id = ? ORDER BY last_at DESC, origin";
        self.all(sql, [user.0], |row| {
            let parameters =
                (row.get::<String>(0)?, user.0, SHARERS_READ_MAX, Sighting::SHARERS_MAX);
            Ok(Sighting {
                origin: read_origin(row)?,
                first_at: Timestamp(row.get(1)?),
                last_at: Timestamp(row.get(2)?),
                banned_until: Timestamp::default(),
                shared_with: self.all(sharers, parameters, |row| {
                    Ok((read_person(row)?, Timestamp(row.get(3)?)))
                })?,
            })
        })
    }

    /// Those who have logged in from the origin, or from within it. The most recent come first.
    pub fn users_of(self, origin: &Origin) -> Result<Vec<UserId>> {
        let (text, mut found) = (origin.to_string(), Vec::new());
        // The addresses of even the widest range share their first group of digits.
        let start = text.find(['.', ':']).filter(|_| origin.is_range()).map(|end| &text[..=end]);
        let bounds = start.map_or((&*text, text.clone()), |start| (start, format!("{start}~")));
        let sql =
            "SELECT origin, user_id, last_at FROM sightings WHERE origin >= ? AND origin <= ?";
        self.stream(sql, bounds, |row| {
            if read_origin(row)?.widened_to(origin.prefix_length()).as_ref() == Some(origin) {
                found.push((Reverse(row.get::<i64>(2)?), UserId(row.get(1)?)));
            }
            Ok(())
        })?;
        found.sort_unstable();
        let (users, mut seen) = (found.into_iter().map(|(_, user)| user), FxHashSet::default());
        Ok(users.filter(|&user| seen.insert(user)).take(PlayerSummary::FOUND_MAX).collect())
    }

    pub fn ban_origin(self, ban: &query::BanOrigin) -> Verdict<()> {
        let sql = "SELECT until FROM origin_bans WHERE origin = ?";
        let old = self.first(sql, [ban.origin.to_string()], |row| row.get(0).map(Timestamp))?;
        match old {
            _ if ban.until <= ban.now => self
                .run("DELETE FROM origin_bans WHERE origin = ?", [ban.origin.to_string()])
                .map(Ok),
            Some(old) if old > ban.until => Ok(Err(Refusal::LongerSanction(old))),
            None if !self.has_room_for_bans(1)? => Ok(Err(Refusal::TooMany)),
            _ => self.extend_origin_ban(ban).map(Ok),
        }
    }

    pub fn has_room_for_bans(self, count: usize) -> Result<bool> {
        Ok(self.number("SELECT count(*) FROM origin_bans", ())? as usize + count
            <= OriginBan::COUNT_MAX)
    }

    /// A longer ban that is in force stays.
    pub fn extend_origin_ban(self, ban: &query::BanOrigin) -> Result<()> {
        self.run(
            "INSERT INTO origin_bans (origin, until, at, by_id, reason) VALUES (?1, ?2, ?3, ?4, ?5)
             ON CONFLICT (origin) DO UPDATE SET until = ?2, at = ?3, by_id = ?4, reason = ?5
             WHERE origin_bans.until < ?2",
            (
                ban.origin.to_string(),
                ban.until.0,
                ban.now.0,
                ban.by.map(|user| user.0),
                &ban.reason,
            ),
        )
    }

    pub fn origin_bans(self, skipped: usize, now: Timestamp) -> Result<(Vec<OriginBan>, usize)> {
        let sql = "SELECT origin, until, at, by_id, reason FROM origin_bans WHERE until > ?
                   ORDER BY at DESC, origin DESC LIMIT ? OFFSET ?";
        let skipped = skipped.min(OriginBan::COUNT_MAX) as i64;
        let page = self.all(sql, (now.0, OriginBan::PER_PAGE as i64, skipped), |row| {
            let by = row.get::<Option<u32>>(3)?.map(|id| self.person(&UserKey::Id(UserId(id))));
            Ok(OriginBan {
                origin: read_origin(row)?,
                until: Timestamp(row.get(1)?),
                at: Timestamp(row.get(2)?),
                by: by.transpose()?.flatten(),
                reason: row.get(4)?,
            })
        })?;
        Ok((
            page,
            self.number("SELECT count(*) FROM origin_bans WHERE until > ?", [now.0])? as usize,
        ))
    }

    pub fn all_origin_bans(self) -> Result<Vec<(Origin, Timestamp)>> {
        self.all("SELECT origin, until FROM origin_bans", (), |row| {
            Ok((read_origin(row)?, Timestamp(row.get(1)?)))
        })
    }

    /// Takes the user's origins out of the audit log too. A ban of one stays in force.
    pub fn erase_sightings(self, user: UserId) -> Result<()> {
        self.run(
            &format!(
                "UPDATE audit SET details = '' WHERE {AUDIT_WITH_ORIGINS} AND EXISTS (
                     SELECT 1 FROM sightings WHERE user_id = ? AND instr(details || ' ', origin || ' ') = 1)"
            ),
            [user.0],
        )?;
        self.run("DELETE FROM sightings WHERE user_id = ?", [user.0])
    }
}
