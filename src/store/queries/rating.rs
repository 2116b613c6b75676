//! Writes the ratings that follow from results.
//!
//! A ladder rates its matches in one fixed order, each from its players' standings after the
//! earlier matches. Rating a match again is therefore harmless.

use super::ladders::{SET_STANDING, STANDING, StoredLadder, read_standing, standing_values};
use crate::store::sql::{Result, Sql, Value};
use muster_model::{Case, Formula, ResultChanges, ResultState, Side, Standing, Timestamp, UserId};

/// A match's place in its ladder's order of rating.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub position: i64,
    pub season: u32,
    pub started_at: Timestamp,
}

/// Rates one match, given each player's team and last standing. Returns each player's rating before
/// the match and standing after it.
pub(super) fn rate_match(
    formula: &Formula,
    slot: Slot,
    places: &[(i32, usize)],
    players: &[(UserId, Option<i32>, Option<Standing>)],
) -> Vec<(UserId, (f64, Standing))> {
    let (mut sides, mut befores) = (Vec::new(), Vec::new());
    for &(team, place) in places {
        let mut side = Side { place, players: Vec::new() };
        for &(user, _, last) in players.iter().filter(|player| player.1 == Some(team)) {
            let standing = formula.standing_in(slot.season, last);
            befores.push((user, standing.rating));
            side.players.push(standing);
        }
        sides.push(side);
    }
    if !sides.is_empty() {
        formula.rate(&mut sides, slot.started_at);
    }
    let afters = sides.into_iter().flat_map(|side| side.players);
    befores.into_iter().zip(afters).map(|((user, before), after)| (user, (before, after))).collect()
}

/// A row of `rating_history`: its key, its `rating_before`, and the columns of `STANDING`.
pub(super) fn history_values(
    ladder: &StoredLadder,
    user: UserId,
    position: i64,
    (before, after): (f64, Standing),
) -> Vec<Value<'static>> {
    let key = [ladder.id, user.0.into(), position].map(|number| Value::Integer(Some(number)));
    key.into_iter().chain([Value::Real(Some(before))]).chain(standing_values(after)).collect()
}

impl Sql<'_> {
    /// Updates the ratings after a case's decision has changed.
    pub fn apply_decision(self, case: &mut Case, changes: &mut ResultChanges) -> Result<()> {
        let Some(name) = &case.ladder else { return Ok(()) };
        let (ladder, number) = (self.ladder(name)?, case.match_id.number());
        if let Some(slot) = self.slot(number)? {
            self.rerate_from(ladder.id, slot.position)?;
            self.forget_season_ranks(ladder.id, slot.season)?;
        } else if case.places().is_some() {
            self.run(
                "UPDATE matches SET season = ?2, position = (
                     SELECT coalesce(max(position), 0) + 1 FROM matches
                     WHERE ladder_id = ?1 AND position IS NOT NULL)
                 WHERE id = ?3",
                (ladder.id, ladder.season, number),
            )?;
        }
        self.rate(&ladder, case, changes)?;
        // A disputed match gives up its position, so that settling it later re-rates nothing.
        if case.state == ResultState::Disputed {
            self.run("UPDATE matches SET position = NULL, season = NULL WHERE id = ?", [number])?;
        }
        Ok(())
    }

    pub fn rerate_from(self, ladder: i64, position: i64) -> Result<()> {
        let sql = "UPDATE ladders SET rerate_from = ?2
                   WHERE id = ?1 AND (rerate_from IS NULL OR rerate_from > ?2)";
        self.run(sql, (ladder, position))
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

    fn rate(
        self,
        ladder: &StoredLadder,
        case: &mut Case,
        changes: &mut ResultChanges,
    ) -> Result<()> {
        let Some(slot) = self.slot(case.match_id.number())? else { return Ok(()) };
        let users = Vec::from_iter(case.players.iter().map(|player| player.person.id));
        let lasts = self.standings_before(ladder, &users, slot.position)?.into_iter();
        let players =
            case.players.iter().zip(lasts).map(|(one, last)| (one.person.id, one.team, last));
        let places = case.places().unwrap_or_default();
        let rated = rate_match(&ladder.formula, slot, &places, &Vec::from_iter(players));
        for player in &mut case.players {
            let user = player.person.id;
            let change = rated.iter().find(|own| own.0 == user).map(|own| own.1);
            player.change = change;
            if self.write_history(ladder, user, slot.position, change)? {
                self.publish_standing(ladder, user, slot.season, changes)?;
            }
        }
        Ok(())
    }

    /// Updates `standings` after a change to the user's history. Erased accounts are skipped.
    pub fn publish_standing(
        self,
        ladder: &StoredLadder,
        user: UserId,
        season: u32,
        changes: &mut ResultChanges,
    ) -> Result<()> {
        if self.add_standing_change(ladder, user, changes)? {
            self.copy_last_standing(ladder, user, season)?;
        }
        Ok(())
    }

    /// Adds the user's latest standing to the changes. Returns false instead for an erased account.
    pub fn add_standing_change(
        self,
        ladder: &StoredLadder,
        user: UserId,
        changes: &mut ResultChanges,
    ) -> Result<bool> {
        let is_listed = self.number("SELECT is_erased FROM accounts WHERE id = ?", [user.0])? == 0;
        if is_listed {
            let latest = self.standings_before(ladder, &[user], i64::MAX)?.pop().flatten();
            changes.standings.push((ladder.name.clone(), user, latest));
        }
        Ok(is_listed)
    }

    pub fn standings_before(
        self,
        ladder: &StoredLadder,
        users: &[UserId],
        position: i64,
    ) -> Result<Vec<Option<Standing>>> {
        let sql = format!(
            "SELECT {STANDING} FROM rating_history WHERE ladder_id = ? AND user_id = ? AND position < ?
             ORDER BY position DESC LIMIT 1"
        );
        self.first_of_each(
            &sql,
            users.iter().map(|user| (ladder.id, user.0, position)),
            read_standing,
        )
    }

    /// Writes a user's row for one match, or deletes it for `None`. Returns whether it changed.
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
        self.run(&sql, &history_values(ladder, user, position, (before, after))[..])?;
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
