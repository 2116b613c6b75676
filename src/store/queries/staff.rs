//! Queries for staff: player search, a player's history, past matches, and the accuracy of ratings' predictions.

use super::accounts::read_id;
use super::ladders::{STANDING, read_standing};
use crate::store::sql::{Error, Result, Row, Sql, parse_column};
use muster_model::{
    Account, Case, Incident, MatchOutcome, MatchQuery, PlayerHistory, PlayerSummary, Prediction,
    ProfileQuery, Timestamp, UserId, UserKey, fold_case,
};

const ACCOUNTS_PER_PAGE: u32 = 500;
/// Bounds how long a query for predictions holds up the store.
const PREDICTED_PLAYERS_MAX: usize = 8000;

impl Sql<'_> {
    pub fn summarise(self, users: &[UserId]) -> Result<Vec<PlayerSummary>> {
        let mut found = Vec::new();
        for &user in users {
            let alias =
                self.first("SELECT alias FROM profiles WHERE user_id = ?", [user.0], |row| {
                    row.get(0)
                })?;
            found.extend(self.account(&UserKey::Id(user))?.map(|account| PlayerSummary {
                account,
                alias,
                is_online: false,
            }));
        }
        Ok(found)
    }

    /// Returns exact matches, then prefixes of names, then parts of aliases and names.
    pub fn search_accounts(self, text: &str) -> Result<Vec<PlayerSummary>> {
        let keys = [
            text.parse().ok().map(|id| UserKey::Id(UserId(id))),
            text.parse().ok().map(UserKey::Uuid),
            Some(UserKey::Email(text.to_owned())),
        ];
        let mut users = Vec::from_iter(
            self.people(&Vec::from_iter(keys.into_iter().flatten()))?.iter().map(|one| one.id),
        );
        if let Ok(origin) = text.parse() {
            users.extend(self.users_of(&origin)?);
        }
        let (key, limit) = (fold_case(text), PlayerSummary::FOUND_MAX);
        let sql = "SELECT id FROM accounts WHERE name_key >= ? AND name_key < ? ORDER BY name_key LIMIT ?";
        users.extend(self.all(
            sql,
            (&key, format!("{key}{}", char::MAX), limit as i64),
            read_id,
        )?);
        users.extend(
            self.find_profiles(&ProfileQuery::AliasPart(key.clone()))?.iter().map(|one| one.user),
        );
        if users.len() < limit {
            let sql =
                "SELECT id FROM accounts WHERE instr(name_key, ?) > 1 ORDER BY name_key LIMIT ?";
            users.extend(self.all(sql, (&key, limit as i64), read_id)?);
        }
        let mut seen = std::collections::HashSet::new();
        users.retain(|&user| seen.len() < limit && seen.insert(user));
        self.summarise(&users)
    }

    pub fn player_history(self, user: UserId) -> Result<PlayerHistory> {
        let account = self.account(&UserKey::Id(user))?.ok_or(Error::NoRow)?;
        let sql = "SELECT match_id, kind, at FROM incidents WHERE user_id = ? ORDER BY match_id DESC, kind LIMIT ?";
        let incidents = self.all(sql, (user.0, PlayerHistory::ROWS_MAX), |row| {
            let stored: u8 = row.get(1)?;
            let kind = Incident::ALL.into_iter().find(|&kind| kind as u8 == stored);
            Ok((row.get(0)?, kind.ok_or(Error::NoRow)?, Timestamp(row.get(2)?)))
        })?;
        Ok(PlayerHistory {
            account,
            former_names: self.former_names(user)?,
            sightings: self.sightings(user)?,
            sanctions: self.audit_of(user)?,
            complaints: self.complaints_involving(user)?,
            incidents,
        })
    }

    pub fn accounts_after(self, id: u32) -> Result<Vec<Account>> {
        let sql = "SELECT id FROM accounts WHERE id > ? AND is_erased = 0 ORDER BY id LIMIT ?";
        let users = self.all(sql, (id, ACCOUNTS_PER_PAGE), read_id)?;
        users.into_iter().filter_map(|user| self.account(&UserKey::Id(user)).transpose()).collect()
    }

    pub fn list_matches(
        self,
        MatchQuery { before, player, ladder }: &MatchQuery,
    ) -> Result<Vec<Case>> {
        let ladder = ladder.as_ref().map(|name| self.ladder(name)).transpose()?.map(|one| one.id);
        let (before, limit) = (before.unwrap_or(u32::MAX), MatchQuery::PER_PAGE);
        let read = |row: &Row| self.case(row.get(0)?);
        match (player, ladder) {
            (Some(user), _) => self.all(
                "SELECT id FROM match_players JOIN matches ON id = match_id
                 WHERE user_id = ?1 AND match_id < ?2 AND (?3 = 0 OR ladder_id = ?3)
                 ORDER BY match_id DESC LIMIT ?4",
                (user.0, before, ladder.unwrap_or(0), limit),
                read,
            ),
            (None, Some(ladder)) => {
                let sql = "SELECT id FROM matches WHERE ladder_id = ? AND id < ? ORDER BY id DESC LIMIT ?";
                self.all(sql, (ladder, before, limit), read)
            }
            (None, None) => self.all(
                "SELECT id FROM matches WHERE id < ? ORDER BY id DESC LIMIT ?",
                (before, limit),
                read,
            ),
        }
    }

    /// The prediction for the first team in each of the ladder's latest rated two-team matches.
    pub fn predictions(self, name: &str) -> Result<Vec<Prediction>> {
        let ladder = self.ladder(name)?;
        let matches: Vec<(u32, i64, u32, MatchOutcome)> = self.all(
            "SELECT id, position, season, outcome FROM matches
             WHERE ladder_id = ? AND position IS NOT NULL AND state IN (2, 4) ORDER BY position DESC LIMIT ?",
            (ladder.id, Prediction::MATCHES_MAX),
            |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?, parse_column(row, 3, str::parse)?)),
        )?;
        let sql = format!(
            "SELECT {STANDING}, team, position FROM match_players AS own LEFT JOIN rating_history AS past
               ON ladder_id = ?1 AND past.user_id = own.user_id AND position = (
                 SELECT max(position) FROM rating_history WHERE ladder_id = ?1 AND user_id = own.user_id AND position < ?2)
             WHERE match_id = ?3 AND team IS NOT NULL ORDER BY team, own.user_id"
        );
        let (mut predictions, mut player_count) = (Vec::new(), 0);
        for (number, position, season, outcome) in matches {
            let players = self.all(&sql, (ladder.id, position, number), |row| {
                let last = row.get::<Option<i64>>(11)?.map(|_| read_standing(row)).transpose()?;
                Ok((row.get::<i32>(10)?, ladder.formula.standing_in(season, last)))
            })?;
            if let [first, second] = Vec::from_iter(players.chunk_by(|a, b| a.0 == b.0))[..]
                && let Some((own, other)) =
                    outcome.place_of(first[0].0).zip(outcome.place_of(second[0].0))
            {
                let [first, second] =
                    [first, second].map(|team| Vec::from_iter(team.iter().map(|one| one.1)));
                let score = f64::from(other.cmp(&own) as i8 + 1) / 2.0;
                predictions
                    .push(Prediction { chance: ladder.formula.chance([&first, &second]), score });
            }
            player_count += players.len();
            if player_count >= PREDICTED_PLAYERS_MAX {
                break;
            }
        }
        Ok(predictions)
    }
}
