//! Report windows: the time in which each player may still contest a claim. Opening or changing a
//! window leaves its end unset, and the next step of upkeep sets it by the server's uptime.

use std::time::Duration;

use crate::store::sql::{Result, Sql};
use muster_model::{Case, Game, Interruption, Timestamp, UpkeepStep, UserId};

pub(super) fn millis(time: Duration) -> i64 {
    time.as_millis() as i64
}

impl Sql<'_> {
    /// At a match's first claim, opens a window for each player, and the host, yet to report.
    pub fn open_windows(self, case: &Case, has_room: bool) -> Result<()> {
        let users = case.players.iter().map(|player| player.person.id).chain(case.host);
        for user in users.filter(|&user| case.reports.iter().all(|report| report.by.id != user)) {
            self.run(
                "INSERT INTO report_windows (match_id, user_id, is_in_match)
                 SELECT id, ?2, CASE WHEN ended_at IS NULL AND (game != ?3 OR ?4 = 1) AND NOT EXISTS (
                     SELECT 1 FROM match_players WHERE match_id = ?1 AND user_id = ?2 AND has_left = 1)
                     THEN 1 ELSE 0 END
                 FROM matches WHERE id = ?1 ON CONFLICT DO NOTHING",
                (case.match_id.number(), user.0, Game::Relay as u8, has_room),
            )?;
        }
        Ok(())
    }

    /// Closes a user's window after their report, since each user reports only once.
    pub fn close_window(self, number: u32, user: UserId) -> Result<()> {
        self.run("DELETE FROM report_windows WHERE match_id = ? AND user_id = ?", (number, user.0))
    }

    pub fn is_window_open(self, number: u32, user: UserId) -> Result<bool> {
        let sql = "SELECT count(*) FROM report_windows WHERE match_id = ? AND user_id = ?";
        Ok(self.number(sql, (number, user.0))? > 0)
    }

    /// Whether `time` is before the match reached its current state.
    pub fn precedes_decision(self, number: u32, time: Timestamp) -> Result<bool> {
        let sql = "SELECT count(*) FROM matches WHERE id = ? AND decided_at > ?";
        Ok(self.number(sql, (number, time.0))? > 0)
    }

    /// Restarts a user's window, if it is still open, when they leave or rejoin the match.
    pub fn restart_window(self, number: u32, user: UserId, is_in_match: bool) -> Result<()> {
        self.run(
            "UPDATE report_windows SET is_in_match = ?3, ends_at = NULL
             WHERE match_id = ?1 AND user_id = ?2 AND is_in_match != ?3",
            (number, user.0, is_in_match),
        )
    }

    /// Starts the countdown of an ended match's windows whose users were still in the match.
    pub fn start_windows_of(self, number: u32) -> Result<()> {
        let sql = "UPDATE report_windows SET is_in_match = 0, ends_at = NULL
                   WHERE match_id = ? AND is_in_match = 1";
        self.run(sql, [number])
    }

    /// Sets the deadlines of windows and claims that have none, and closes the windows that are due.
    pub fn advance_deadlines(self, step: &UpkeepStep) -> Result<()> {
        if step.interruption == Some(Interruption::Restart) {
            self.call_off_waiting(step.now)?;
            self.run(
                "UPDATE report_windows SET latest_end = NULL, is_in_match = CASE
                     WHEN (SELECT game FROM matches WHERE id = match_id) = ? THEN 0 ELSE is_in_match END",
                [Game::Relay as u8],
            )?;
        }
        if step.interruption.is_some() {
            self.run("UPDATE report_windows SET ends_at = NULL", ())?;
            self.run("UPDATE matches SET settles_at = NULL WHERE state = 1", ())?;
        }
        let end = millis(step.uptime + step.claim_wait);
        self.run(
            "UPDATE report_windows SET latest_end = coalesce(latest_end, ?2), ends_at = CASE
                 WHEN is_in_match = 1 AND coalesce(latest_end, ?2) > ?1 THEN coalesce(latest_end, ?2)
                 ELSE ?1 END
             WHERE ends_at IS NULL",
            (end, millis(step.uptime + UpkeepStep::REPORT_WINDOW_MAX)),
        )?;
        self.run(
            "UPDATE matches SET settles_at = ? WHERE state = 1 AND settles_at IS NULL",
            [end],
        )?;
        self.run("DELETE FROM report_windows WHERE ends_at <= ?", [millis(step.uptime)])
    }

    /// The uptime at which upkeep next has work. Zero if there is work now.
    pub fn next_upkeep(self) -> Result<Option<Duration>> {
        let sql = "SELECT min(time) FROM (
            SELECT CAST(0 AS BIGINT) AS time
            WHERE EXISTS (SELECT 1 FROM ladders WHERE coalesce(rerate_from, round_from) IS NOT NULL)
                OR EXISTS (SELECT 1 FROM report_windows WHERE ends_at IS NULL)
                OR EXISTS (SELECT 1 FROM matches WHERE state = 1 AND settles_at IS NULL)
            UNION ALL SELECT min(ends_at) FROM report_windows
            UNION ALL SELECT min(settles_at) FROM matches WHERE state = 1) AS deadlines";
        let time = self.first(sql, (), |row| row.get::<Option<i64>>(0))?;
        Ok(time.flatten().map(|millis| Duration::from_millis(millis as u64)))
    }
}
