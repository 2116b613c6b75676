//! Queries on ladders, seasons and the rankings of past seasons.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Verdict;
use super::accounts::read_id;
use crate::store::sql::{Error, Result, Row, Sql, Value, parse_column};
use muster_model::{
    Formula, LadderRules, OpenedLadder, PAST_RANKS_MAX, Person, Ranked, Refusal, Standing,
    Timestamp, UserId, UserKey,
};

/// The columns that `standings` and `rating_history` share.
pub(super) const STANDING: &str =
    "season, rating, uncertainty, peak, wins, losses, draws, streak, best_streak, played_at";

/// The `SET` clause that updates the columns of `STANDING` in an upsert.
pub(super) const SET_STANDING: &str = "season = excluded.season, rating = excluded.rating,
    uncertainty = excluded.uncertainty, peak = excluded.peak, wins = excluded.wins,
    losses = excluded.losses, draws = excluded.draws, streak = excluded.streak,
    best_streak = excluded.best_streak, played_at = excluded.played_at";

/// A partial index has this same condition.
const BANNED_FOR_GOOD: &str = "SELECT id FROM accounts WHERE banned_until = 9223372036854775807";

pub struct StoredLadder {
    pub id: i64,
    pub name: Arc<str>,
    pub formula: Formula,
    pub season: u32,
}

/// Reads a row that starts with the columns of `STANDING`.
pub(super) fn read_standing(row: &Row) -> Result<Standing> {
    read_standing_at(row, 0)
}

pub(super) fn read_standing_at(row: &Row, first: usize) -> Result<Standing> {
    Ok(Standing {
        season: row.get(first)?,
        rating: row.get(first + 1)?,
        uncertainty: row.get(first + 2)?,
        peak: row.get(first + 3)?,
        wins: row.get(first + 4)?,
        losses: row.get(first + 5)?,
        draws: row.get(first + 6)?,
        streak: row.get(first + 7)?,
        best_streak: row.get(first + 8)?,
        played_at: Timestamp(row.get(first + 9)?),
    })
}

/// The values for the columns of `STANDING`, in order.
pub(super) fn standing_values(own: Standing) -> [Value<'static>; 10] {
    let (whole, real) =
        (|number: i64| Value::Integer(Some(number)), |number| Value::Real(Some(number)));
    [
        whole(own.season.into()),
        real(own.rating),
        real(own.uncertainty),
        real(own.peak),
        whole(own.wins.into()),
        whole(own.losses.into()),
        whole(own.draws.into()),
        whole(own.streak.into()),
        whole(own.best_streak.into()),
        whole(own.played_at.0),
    ]
}

fn read_row(row: &Row) -> Result<(UserId, Standing)> {
    Ok((UserId(row.get(10)?), read_standing(row)?))
}

impl Sql<'_> {
    pub fn open_ladders(self, ladders: &[LadderRules]) -> Result<Vec<OpenedLadder>> {
        ladders.iter().map(|rules| self.open_ladder(rules)).collect()
    }

    fn open_ladder(self, rules: &LadderRules) -> Result<OpenedLadder> {
        let formula = serde_json::to_string(&rules.formula)
            .map_err(|error| Error::Invalid(error.to_string()))?;
        self.run(
            "INSERT INTO ladders (name, formula) VALUES (?1, ?2)
             ON CONFLICT (name) DO UPDATE SET formula = ?2, rerate_from = 0 WHERE ladders.formula != ?2",
            (&*rules.name, formula),
        )?;
        let StoredLadder { id, season, .. } = self.ladder(&rules.name)?;
        // A later season's row replaces an earlier one's.
        let sql = format!(
            "SELECT {STANDING}, user_id FROM standings WHERE ladder_id = ? ORDER BY user_id, season"
        );
        let mut latest = FxHashMap::default();
        self.stream(&sql, [id], |row| read_row(row).map(|own| latest.extend([own])))?;
        Ok(OpenedLadder {
            rules: rules.clone(),
            season,
            latest,
            banned: self.all(BANNED_FOR_GOOD, (), read_id)?,
        })
    }

    pub fn ladder(self, name: &str) -> Result<StoredLadder> {
        let read = |row: &Row| {
            let formula = parse_column(row, 1, |text| serde_json::from_str(text))?;
            Ok(StoredLadder { id: row.get(0)?, name: name.into(), formula, season: row.get(2)? })
        };
        self.first("SELECT id, formula, season FROM ladders WHERE name = ?", [name], read)?
            .ok_or(Error::NoRow)
    }

    pub fn begin_season(self, name: &str, ending: Option<u32>) -> Verdict<u32> {
        let season = self.ladder(name)?.season;
        if ending.is_some_and(|ending| ending != season) {
            return Ok(Err(Refusal::OtherSeason(season)));
        }
        self.run("UPDATE ladders SET season = season + 1 WHERE name = ?", [name])?;
        Ok(Ok(season + 1))
    }

    pub fn past_page(
        self,
        name: &str,
        season: u32,
        skipped: usize,
        count: usize,
    ) -> Result<Vec<Ranked>> {
        let ladder = self.ladder(name)?;
        self.rank_season(&ladder, season)?;
        let sql = format!(
            "SELECT {STANDING}, user_id, rank FROM season_ranks JOIN standings USING (ladder_id, season, user_id)
             WHERE ladder_id = ? AND season = ? AND rank > ? ORDER BY rank LIMIT ?"
        );
        self.all(&sql, (ladder.id, season, skipped as i64, count as i64), |row| {
            let (user, standing) = read_row(row)?;
            Ok(Ranked { user, standing, rank: Some(row.get(11)?) })
        })
    }

    /// Caches a past season's ranking in `season_ranks`. A row of rank 0 marks the cache as filled.
    fn rank_season(self, ladder: &StoredLadder, season: u32) -> Result<()> {
        let sql =
            "SELECT count(*) FROM season_ranks WHERE ladder_id = ? AND season = ? AND rank = 0";
        if self.number(sql, (ladder.id, season))? > 0 {
            return Ok(());
        }
        self.run(
            &format!(
                "INSERT INTO season_ranks (ladder_id, season, rank, user_id)
             SELECT ?1, ?2, row_number() OVER (ORDER BY rating DESC, user_id), user_id FROM (
                 SELECT rating, user_id FROM standings
                 WHERE ladder_id = ?1 AND season = ?2 AND wins + losses + draws >= ?3
                     AND user_id NOT IN ({BANNED_FOR_GOOD})
                 ORDER BY rating DESC, user_id LIMIT ?4) AS top
             UNION ALL SELECT ?1, ?2, 0, NULL"
            ),
            (ladder.id, season, ladder.formula.placement_games, PAST_RANKS_MAX as i64),
        )
    }

    /// Drops the cached rankings of `season` and all later seasons.
    pub fn forget_season_ranks(self, ladder: i64, season: u32) -> Result<()> {
        self.run("DELETE FROM season_ranks WHERE ladder_id = ? AND season >= ?", (ladder, season))
    }

    /// Drops the cached rankings of the ladders on which the user has played.
    pub fn forget_season_ranks_of(self, user: UserId) -> Result<()> {
        self.run(
            "DELETE FROM season_ranks WHERE ladder_id IN (SELECT id FROM ladders
                 WHERE EXISTS (SELECT 1 FROM standings WHERE ladder_id = ladders.id AND user_id = ?))",
            [user.0],
        )
    }

    pub fn name_rows(self, rows: &[Ranked]) -> Result<Vec<(Person, Ranked)>> {
        let keys = Vec::from_iter(rows.iter().map(|row| UserKey::Id(row.user)));
        let named = self.each_person(&keys)?.into_iter().zip(rows);
        Ok(named.filter_map(|(person, row)| Some((person?, *row))).collect())
    }
}
