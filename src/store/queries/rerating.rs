//! Rates a ladder's matches again from some position on, in steps that let other requests through.
//!
//! A round reads the matches in order and rates them in memory. It then writes the history player
//! by player, which is the table's order, so that each page is written about once. A round that is
//! lost to a restart or a failed commit is run again from its start.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::feed::FeedEntry;
use super::ladders::{STANDING, StoredLadder};
use super::rating::{Slot, history_values, rate_match};
use crate::store::sql::{Result, Sql, parse_column};
use muster_model::{MatchOutcome, ResultChanges, Standing, Timestamp, UserId};

/// Bounds a round's memory. Each row is one player in one match, and takes 72 bytes.
const ROWS_PER_ROUND: usize = 1 << 21;
/// A step reads or writes about this many rows.
const SQLITE_ROWS_PER_STEP: usize = 1500;
const POSTGRES_ROWS_PER_STEP: usize = 300;
/// Publishing a player's standing costs about as much as writing this many rows.
const ROWS_PER_STANDING: usize = 4;

#[derive(Default)]
pub struct Rerating(RefCell<Option<Box<Round>>>);

struct Round {
    ladder: StoredLadder,
    /// The position of the first match that the round has not read.
    next: i64,
    first_season: Option<u32>,
    is_read: bool,
    row_count: usize,
    /// The players whose rows have yet to be written.
    players: BTreeMap<UserId, Player>,
}

struct Player {
    last: Option<Standing>,
    /// The seasons of the player's matches, including void ones.
    seasons: Vec<u32>,
    /// By position, the rating before the match and the standing after it.
    rows: Vec<(i64, (f64, Standing))>,
}

/// One player's part in a match.
struct Entry {
    slot: Slot,
    outcome: MatchOutcome,
    user: UserId,
    team: Option<i32>,
}

impl Rerating {
    pub fn step(&self, sql: Sql, now: Timestamp, changes: &mut ResultChanges) -> Result<()> {
        let mut current = self.0.borrow_mut();
        let Some(mut round) =
            current.take().map_or_else(|| Round::begin(sql), |own| Ok(Some(own)))?
        else {
            return Ok(());
        };
        let budget = match sql {
            Sql::Sqlite(_) => SQLITE_ROWS_PER_STEP,
            Sql::Postgres(_) => POSTGRES_ROWS_PER_STEP,
        };
        if !round.is_read {
            round.read(sql, budget)?;
        }
        // A short round ends in the step that began it, so re-rating catches up with play.
        if round.is_read {
            round.write(sql, budget, changes)?;
            if round.players.is_empty() {
                return round.finish(sql, now);
            }
        }
        *current = Some(round);
        Ok(())
    }

    /// Discards the round in memory. Call this if a step may not have been committed.
    pub fn abandon_round(&self) {
        self.0.take();
    }
}

impl std::fmt::Debug for Rerating {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Rerating").finish_non_exhaustive()
    }
}

impl Round {
    fn begin(sql: Sql) -> Result<Option<Box<Self>>> {
        let behind = sql.first(
            "SELECT name, CASE WHEN round_from < rerate_from THEN round_from
                 ELSE coalesce(rerate_from, round_from) END
             FROM ladders WHERE coalesce(rerate_from, round_from) IS NOT NULL ORDER BY id LIMIT 1",
            (),
            |row| Ok((row.get::<String>(0)?, row.get(1)?)),
        )?;
        let Some((name, next)) = behind else { return Ok(None) };
        let ladder = sql.ladder(&name)?;
        let start = "UPDATE ladders SET round_from = ?, rerate_from = NULL WHERE id = ?";
        sql.run(start, (next, ladder.id))?;
        // A new formula also changes who was placed in a season that has only imported ratings.
        let first_season = (next == 0).then_some(0);
        let players = BTreeMap::new();
        Ok(Some(Box::new(Self {
            ladder,
            next,
            first_season,
            is_read: false,
            row_count: 0,
            players,
        })))
    }

    fn read(&mut self, sql: Sql, budget: usize) -> Result<()> {
        let entries = self.next_entries(sql, budget)?;
        self.is_read = entries.len() < budget;
        let mut newcomers = Vec::from_iter(entries.iter().map(|entry| entry.user));
        newcomers.retain(|user| !self.players.contains_key(user));
        newcomers.sort_unstable();
        newcomers.dedup();
        let lasts = sql.standings_before(&self.ladder, &newcomers, self.next)?;
        for (user, last) in newcomers.into_iter().zip(lasts) {
            self.players.insert(user, Player { last, seasons: Vec::new(), rows: Vec::new() });
        }
        for one_match in entries.chunk_by(|a, b| a.slot.position == b.slot.position) {
            self.rate(sql, one_match)?;
        }
        self.row_count += entries.len();
        self.is_read |= self.row_count >= ROWS_PER_ROUND;
        Ok(())
    }

    /// Reads whole matches, until there are `count` entries or no more matches.
    fn next_entries(&self, sql: Sql, count: usize) -> Result<Vec<Entry>> {
        let last = sql.first(
            "SELECT position FROM matches CROSS JOIN match_players
             WHERE match_id = id AND ladder_id = ? AND position >= ? ORDER BY position LIMIT 1 OFFSET ?",
            (self.ladder.id, self.next, count as i64),
            |row| row.get::<i64>(0),
        )?;
        let mut entries = sql.all(
            "SELECT position, season, started_at, CASE WHEN state IN (2, 4) THEN outcome ELSE 'none' END,
                 user_id, team
             FROM matches CROSS JOIN match_players
             WHERE match_id = id AND ladder_id = ? AND position BETWEEN ? AND ?",
            (self.ladder.id, self.next, last.unwrap_or(i64::MAX)),
            |row| {
                let (position, season, started_at) = (row.get(0)?, row.get(1)?, Timestamp(row.get(2)?));
                Ok(Entry {
                    slot: Slot { position, season, started_at },
                    outcome: parse_column(row, 3, str::parse)?,
                    user: UserId(row.get(4)?),
                    team: row.get(5)?,
                })
            },
        )?;
        entries.sort_by_key(|entry| (entry.slot.position, entry.user));
        Ok(entries)
    }

    fn rate(&mut self, sql: Sql, entries: &[Entry]) -> Result<()> {
        let Entry { slot, ref outcome, .. } = entries[0];
        self.next = slot.position + 1;
        self.first_season.get_or_insert(slot.season);
        let mut players = Vec::new();
        for entry in entries {
            self.players.entry(entry.user).and_modify(|player| {
                player
                    .seasons
                    .extend(Some(slot.season).filter(|new| player.seasons.last() != Some(new)));
                players.push((entry.user, entry.team, player.last));
            });
        }
        let Some(places) = outcome.places(entries.iter().map(|entry| entry.team)) else {
            // Delete now: a later ruling may give the match new rows before this round writes.
            let delete =
                |one: &Entry| sql.write_history(&self.ladder, one.user, slot.position, None);
            return entries.iter().try_for_each(|entry| delete(entry).map(drop));
        };
        for (user, change) in rate_match(&self.ladder.formula, slot, &places, &players) {
            self.players.entry(user).and_modify(|player| {
                player.last = Some(change.1);
                player.rows.push((slot.position, change));
            });
        }
        Ok(())
    }

    /// Only updates existing rows, so a match that was voided after it was read stays void.
    fn write(&mut self, sql: Sql, mut budget: usize, changes: &mut ResultChanges) -> Result<()> {
        let update = format!(
            "UPDATE rating_history SET (rating_before, {STANDING}) = (?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14)
             WHERE ladder_id = ?1 AND user_id = ?2 AND position = ?3"
        );
        while let Some(mut first) = self.players.first_entry().filter(|_| budget > 0) {
            let (user, rows) = (*first.key(), &mut first.get_mut().rows);
            let count = rows.len().min(budget);
            for (position, change) in rows.drain(..count) {
                sql.run(&update, &history_values(&self.ladder, user, position, change)[..])?;
            }
            budget -= count;
            if rows.is_empty() {
                for season in first.remove().seasons {
                    sql.publish_standing(&self.ladder, user, season, changes)?;
                    budget = budget.saturating_sub(ROWS_PER_STANDING);
                }
            }
        }
        Ok(())
    }

    /// Ends the round, and leaves any unread matches for the next one.
    fn finish(&self, sql: Sql, now: Timestamp) -> Result<()> {
        let id = self.ladder.id;
        let later = "SELECT position FROM matches WHERE ladder_id = ? AND position >= ? ORDER BY position LIMIT 1";
        if let Some(position) = sql.first(later, (id, self.next), |row| row.get(0))? {
            sql.rerate_from(id, position)?;
        }
        self.first_season.into_iter().try_for_each(|season| sql.forget_season_ranks(id, season))?;
        if self.row_count > 0 {
            sql.add_to_feed(now, &FeedEntry::Rerating { ladder: self.ladder.name.to_string() })?;
        }
        sql.run("UPDATE ladders SET round_from = NULL WHERE id = ?", [id])
    }
}
