//! Ladders, their seasons and their tables.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::sql::{Error, Result, Row, Sql, parse_column};
use crate::domain::{
    Formula, LadderRules, OpenedLadder, Person, Ranked, Standing, Timestamp, UserId, UserKey,
};

/// Both tables that hold standings have these.
pub(super) const STANDING: &str =
    "season, rating, uncertainty, peak, wins, losses, draws, streak, best_streak, played_at";

/// For an upsert into either of them.
pub(super) const SET_STANDING: &str = "season = excluded.season, rating = excluded.rating,
    uncertainty = excluded.uncertainty, peak = excluded.peak, wins = excluded.wins,
    losses = excluded.losses, draws = excluded.draws, streak = excluded.streak,
    best_streak = excluded.best_streak, played_at = excluded.played_at";

pub(super) struct StoredLadder {
    pub id: i64,
    pub name: Arc<str>,
    pub formula: Formula,
    pub season: u32,
}

/// From a row that starts with `STANDING`.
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
        Ok(OpenedLadder { rules: rules.clone(), season, latest })
    }

    pub fn ladder(self, name: &str) -> Result<StoredLadder> {
        let read = |row: &Row| {
            let formula = parse_column(row, 1, |text| serde_json::from_str(text))?;
            Ok(StoredLadder { id: row.get(0)?, name: name.into(), formula, season: row.get(2)? })
        };
        self.first("SELECT id, formula, season FROM ladders WHERE name = ?", [name], read)?
            .ok_or(Error::NoRow)
    }

    pub fn begin_season(self, name: &str) -> Result<u32> {
        self.run("UPDATE ladders SET season = season + 1 WHERE name = ?", [name])?;
        Ok(self.ladder(name)?.season)
    }

    pub fn past_page(
        self,
        name: &str,
        season: u32,
        skipped: usize,
        count: usize,
    ) -> Result<Vec<Ranked>> {
        let ladder = self.ladder(name)?;
        let sql = format!(
            "SELECT {STANDING}, user_id FROM standings
             WHERE ladder_id = ? AND season = ? AND wins + losses + draws >= ?
             ORDER BY rating DESC, user_id LIMIT ? OFFSET ?"
        );
        let parameters =
            (ladder.id, season, ladder.formula.placement_games, count as i64, skipped as i64);
        let rows = self.all(&sql, parameters, read_row)?.into_iter().zip(skipped as u32 + 1..);
        Ok(rows
            .map(|((user, standing), rank)| Ranked { user, standing, rank: Some(rank) })
            .collect())
    }

    pub fn name_rows(self, rows: &[Ranked]) -> Result<Vec<(Person, Ranked)>> {
        let keys = Vec::from_iter(rows.iter().map(|row| UserKey::Id(row.user)));
        let named = self.each_person(&keys)?.into_iter().zip(rows);
        Ok(named.filter_map(|(person, row)| Some((person?, *row))).collect())
    }
}
