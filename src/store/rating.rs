//! Writes the ratings that follow from results.
//!
//! A ladder rates its matches in one fixed order, each from its players' standings after the ones
//! before. So rating a match again is harmless, and re-rating a ladder is only that, for every
//! match from some position on. It goes in small steps, and survives a restart.

use super::ladders::{SET_STANDING, STANDING, StoredLadder, read_standing};
use super::sql::{Result, Sql};
use crate::domain::{Case, Docket, Side, Standing, Timestamp, UserId};

/// One step of re-rating takes matches until they hold this many players.
const PLAYERS_PER_STEP: usize = 400;

/// Where a match stands on its ladder.
#[derive(Clone, Copy)]
struct Slot {
    position: i64,
    season: u32,
    started_at: Timestamp,
}

impl Sql<'_> {
    /// For a case whose decision is new.
    pub fn apply_decision(self, case: &mut Case, docket: &mut Docket) -> Result<()> {
        let Some(name) = &case.ladder else { return Ok(()) };
        let (ladder, number) = (self.ladder(name)?, case.match_id.number());
        if let Some(slot) = self.slot(number)? {
            self.rerate_from(ladder.id, slot.position + 1)?;
        } else if case.places().is_some() {
            self.run(
                "UPDATE matches SET season = ?2, position = (
                     SELECT coalesce(max(position), 0) + 1 FROM matches
                     WHERE ladder_id = ?1 AND position IS NOT NULL)
                 WHERE id = ?3",
                (ladder.id, ladder.season, number),
            )?;
        }
        self.rate(&ladder, case, docket)
    }

    pub fn rerate_from(self, ladder: i64, position: i64) -> Result<()> {
        let sql = "UPDATE ladders SET rerate_from = ?2
                   WHERE id = ?1 AND (rerate_from IS NULL OR rerate_from > ?2)";
        self.run(sql, (ladder, position))
    }

    pub fn rerate_some(self, docket: &mut Docket) -> Result<()> {
        let sql = "SELECT name, rerate_from FROM ladders WHERE rerate_from IS NOT NULL ORDER BY id LIMIT 1";
        let behind = self.first(sql, (), |row| Ok((row.get::<String>(0)?, row.get(1)?)))?;
        let Some((name, mut next)): Option<(_, Option<i64>)> = behind else { return Ok(()) };
        let (ladder, mut players) = (self.ladder(&name)?, 0);
        while let Some(from) = next.filter(|_| players < PLAYERS_PER_STEP) {
            let sql = "SELECT id, position FROM matches WHERE ladder_id = ? AND position >= ?
                       ORDER BY position LIMIT 1";
            let found =
                self.first(sql, (ladder.id, from), |row| Ok((row.get(0)?, row.get::<i64>(1)?)))?;
            next = found.map(|(_, position)| position + 1);
            if let Some((number, _)) = found {
                let mut case = self.case(number)?;
                self.rate(&ladder, &mut case, docket)?;
                players += case.players.len();
            }
        }
        self.run("UPDATE ladders SET rerate_from = ? WHERE id = ?", (next, ladder.id))
    }

    fn slot(self, number: u32) -> Result<Option<Slot>> {
        let sql = "SELECT position, season, started_at FROM matches WHERE id = ? AND position IS NOT NULL";
        self.first(sql, [number], |row| {
            Ok(Slot {
                position: row.get(0)?,
                season: row.get(1)?,
                started_at: Timestamp(row.get(2)?),
            })
        })
    }

    fn rate(self, ladder: &StoredLadder, case: &mut Case, docket: &mut Docket) -> Result<()> {
        let Some(slot) = self.slot(case.match_id.number())? else { return Ok(()) };
        let (mut sides, mut befores) = (Vec::new(), Vec::new());
        for (team, place) in case.places().unwrap_or_default() {
            let mut players = Vec::new();
            for player in case.players.iter().filter(|player| player.team == Some(team)) {
                let last = self.standing_before(ladder, player.person.id, slot.position)?;
                let standing = ladder.formula.standing_in(slot.season, last);
                befores.push((player.person.id, standing.rating));
                players.push(standing);
            }
            sides.push(Side { place, players });
        }
        if !sides.is_empty() {
            ladder.formula.rate(&mut sides, slot.started_at);
        }
        let afters = Vec::from_iter(sides.into_iter().flat_map(|side| side.players));
        for player in &mut case.players {
            let user = player.person.id;
            let index = befores.iter().position(|&(other, _)| other == user);
            let change = index.map(|index| (befores[index].1, afters[index]));
            player.change = change;
            if self.write_history(ladder, user, slot.position, change)? {
                self.publish_standing(ladder, user, slot.season, docket)?;
            }
        }
        Ok(())
    }

    /// After a change to the user's history. An erased account is on no ladder.
    pub fn publish_standing(
        self,
        ladder: &StoredLadder,
        user: UserId,
        season: u32,
        docket: &mut Docket,
    ) -> Result<()> {
        if self.note_standing(ladder, user, docket)? {
            self.copy_last_standing(ladder, user, season)?;
        }
        Ok(())
    }

    /// Returns false, and notes nothing, for an erased account.
    pub fn note_standing(
        self,
        ladder: &StoredLadder,
        user: UserId,
        docket: &mut Docket,
    ) -> Result<bool> {
        let is_listed = self.number("SELECT is_erased FROM accounts WHERE id = ?", [user.0])? == 0;
        if is_listed {
            let latest = self.standing_before(ladder, user, i64::MAX)?;
            docket.standings.push((ladder.name.clone(), user, latest));
        }
        Ok(is_listed)
    }

    fn standing_before(
        self,
        ladder: &StoredLadder,
        user: UserId,
        position: i64,
    ) -> Result<Option<Standing>> {
        let sql = format!(
            "SELECT {STANDING} FROM rating_history WHERE ladder_id = ? AND user_id = ? AND position < ?
             ORDER BY position DESC LIMIT 1"
        );
        self.first(&sql, (ladder.id, user.0, position), read_standing)
    }

    /// Takes the rating before the match and the standing after it. Returns whether they are new.
    pub fn write_history(
        self,
        ladder: &StoredLadder,
        user: UserId,
        position: i64,
        change: Option<(f64, Standing)>,
    ) -> Result<bool> {
        const ROW: &str =
            "FROM rating_history WHERE ladder_id = ? AND user_id = ? AND position = ?";
        let key = (ladder.id, user.0, position);
        let Some((before, after)) = change else {
            return Ok(self.change(&format!("DELETE {ROW}"), key)? > 0);
        };
        let sql = format!("SELECT {STANDING}, rating_before {ROW}");
        if self.first(&sql, key, |row| Ok((row.get(10)?, read_standing(row)?)))? == change {
            return Ok(false);
        }
        let sql = format!(
            "INSERT INTO rating_history (ladder_id, user_id, position, rating_before, {STANDING})
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
             ON CONFLICT (ladder_id, user_id, position)
             DO UPDATE SET rating_before = excluded.rating_before, {SET_STANDING}"
        );
        let Standing {
            season,
            rating,
            uncertainty,
            peak,
            wins,
            losses,
            draws,
            streak,
            best_streak,
            played_at,
        } = after;
        self.run(
            &sql,
            (
                ladder.id,
                user.0,
                position,
                before,
                season,
                rating,
                uncertainty,
                peak,
                wins,
                losses,
                draws,
                streak,
                best_streak,
                played_at.0,
            ),
        )?;
        Ok(true)
    }

    fn copy_last_standing(self, ladder: &StoredLadder, user: UserId, season: u32) -> Result<()> {
        const OWN: &str = "WHERE ladder_id = ? AND user_id = ? AND season = ?";
        let sql = format!(
            "INSERT INTO standings (ladder_id, user_id, {STANDING})
             SELECT ladder_id, user_id, {STANDING} FROM rating_history {OWN}
             ORDER BY position DESC LIMIT 1
             ON CONFLICT (ladder_id, user_id, season) DO UPDATE SET {SET_STANDING}"
        );
        if self.change(&sql, (ladder.id, user.0, season))? == 0 {
            self.run(&format!("DELETE FROM standings {OWN}"), (ladder.id, user.0, season))?;
        }
        Ok(())
    }
}
