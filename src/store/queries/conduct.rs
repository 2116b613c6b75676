//! Each player's incidents, and whether their reports are believed.

use crate::store::sql::{Result, Sql, parse_column};
use muster_model::{
    Attendance, AttendanceChange, Case, Conduct, Incident, MatchOutcome, RecentConduct, Timestamp,
    UserId,
};

/// Bounds how many disputes are decided again when a player's trust changes.
const DISPUTES_SETTLED_MAX: u32 = 100;

impl Sql<'_> {
    /// Returns whether the player has abandoned the match.
    pub fn set_attendance(self, change: &AttendanceChange) -> Result<bool> {
        let AttendanceChange { match_id, user, attendance, at } = *change;
        let (number, is_present) = (match_id.number(), attendance == Attendance::Present);
        self.run(
            "UPDATE match_players SET has_left = ?3 WHERE match_id = ?1 AND user_id = ?2 AND has_left != ?3",
            (number, user.0, !is_present),
        )?;
        self.restart_window(number, user, is_present)?;
        let is_undecided =
            "SELECT count(*) FROM matches WHERE id = ? AND state = 0 AND ended_at IS NULL";
        match attendance {
            Attendance::Present => self.run(
                "DELETE FROM incidents WHERE user_id = ? AND match_id = ? AND kind IN (?, ?)",
                (user.0, number, Incident::NoShow as u8, Incident::Leave as u8),
            )?,
            Attendance::NoShow => self.add_incident(number, (user, Incident::NoShow, None), at)?,
            Attendance::LeftEarly if self.number(is_undecided, [number])? > 0 => {
                let sql = "SELECT count(*) FROM reports WHERE match_id = ? AND user_id = ?";
                let is_leave = self.number(sql, (number, user.0))? == 0;
                if is_leave {
                    self.add_incident(number, (user, Incident::Leave, None), at)?;
                }
                return Ok(is_leave);
            }
            Attendance::Left | Attendance::LeftEarly => {}
        }
        Ok(false)
    }

    /// Brings the incidents that follow from a match's reports up to date.
    pub fn revise_incidents(self, old: &Case, new: &Case, now: Timestamp) -> Result<()> {
        let (number, old, new) = (new.match_id.number(), old.incidents(), new.incidents());
        for (user, ..) in old.iter().filter(|one| !new.contains(one)) {
            let sql = "DELETE FROM incidents WHERE user_id = ? AND match_id = ? AND kind >= ?";
            self.run(sql, (user.0, number, Incident::OpenDispute as u8))?;
        }
        let mut added = new.iter().filter(|one| !old.contains(one));
        added.try_for_each(|&incident| self.add_incident(number, incident, now))
    }

    fn add_incident(
        self,
        number: u32,
        (user, kind, opponent): (UserId, Incident, Option<UserId>),
        at: Timestamp,
    ) -> Result<()> {
        self.run(
            "INSERT INTO incidents (user_id, match_id, kind, opponent_id, at)
             SELECT id, ?2, ?3, ?4, ?5 FROM accounts WHERE id = ?1 AND is_erased = 0
             ON CONFLICT DO NOTHING",
            (user.0, number, kind as u8, opponent.map(|id| id.0), at.0),
        )
    }

    /// Deletes the open disputes and appeals in the player's ruled matches, after those are voided.
    pub fn drop_disputes_in_voided_matches(self, user: UserId) -> Result<()> {
        self.run(
            "DELETE FROM incidents WHERE kind IN (?2, ?3) AND (user_id, match_id) IN (
                 SELECT reports.user_id, id FROM match_players AS own JOIN matches ON id = own.match_id
                     JOIN reports ON reports.match_id = id
                 WHERE own.user_id = ?1 AND state = 4)",
            (user.0, Incident::OpenDispute as u8, Incident::Appeal as u8),
        )
    }

    /// Recomputes whether the player is distrusted. Returns whether that changed.
    pub fn review_trust(self, user: UserId) -> Result<bool> {
        let is_distrusted = self.recent_conduct(user)?.deserves_distrust();
        let sql = "UPDATE accounts SET is_distrusted = ?2 WHERE id = ?1 AND is_distrusted != ?2";
        Ok(self.change(sql, (user.0, is_distrusted))? > 0)
    }

    pub fn is_distrusted(self, user: UserId) -> Result<bool> {
        Ok(self.number("SELECT is_distrusted FROM accounts WHERE id = ?", [user.0])? > 0)
    }

    /// The numbers of the player's latest matches with an open dispute, oldest first.
    pub fn open_disputes_of(self, user: UserId) -> Result<Vec<u32>> {
        let sql = "SELECT match_id FROM incidents WHERE user_id = ? AND kind = ?
                   ORDER BY match_id DESC LIMIT ?";
        let parameters = (user.0, Incident::OpenDispute as u8, DISPUTES_SETTLED_MAX);
        Ok(self.all(sql, parameters, |row| row.get(0))?.into_iter().rev().collect())
    }

    fn recent_conduct(self, user: UserId) -> Result<RecentConduct> {
        let matches = self.all(
            "SELECT started_at, team, coalesce(outcome, 'none'), state IN (2, 4) AND NOT EXISTS (
                     SELECT 1 FROM incidents WHERE incidents.user_id = ?1 AND incidents.match_id = id)
             FROM match_players AS own JOIN matches ON id = own.match_id
             WHERE own.user_id = ?1 AND queue_id IS NOT NULL ORDER BY own.match_id DESC LIMIT ?2",
            (user.0, RecentConduct::MATCHES),
            |row| {
                let outcome: MatchOutcome = parse_column(row, 2, str::parse)?;
                Ok((row.get::<i64>(0)?, row.get::<bool>(3)? && outcome.is_lost_by(row.get(1)?)))
            },
        )?;
        let since = matches.get(RecentConduct::MATCHES as usize - 1).map_or(i64::MIN, |one| one.0);
        let counts = self.first(
            "SELECT count(DISTINCT CASE WHEN kind IN (?3, ?4) THEN opponent_id END),
                 count(CASE WHEN kind = ?5 THEN 1 END)
             FROM incidents WHERE user_id = ?1 AND at >= ?2",
            (
                user.0,
                since,
                Incident::OpenDispute as u8,
                Incident::DisputeLost as u8,
                Incident::FalseReport as u8,
            ),
            |row| Ok((row.get(0)?, row.get(1)?)),
        )?;
        let (opponents_contradicted, false_reports) = counts.unwrap_or_default();
        Ok(RecentConduct {
            matches: matches.len() as u32,
            losses_accepted: matches.iter().filter(|one| one.1).count() as u32,
            opponents_contradicted,
            false_reports,
        })
    }

    pub fn conduct(self, user: UserId) -> Result<Conduct> {
        let sql = "SELECT kind, count(*) FROM incidents WHERE user_id = ? GROUP BY kind";
        let counts: Vec<(u8, u32)> =
            self.all(sql, [user.0], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let count = |kind| counts.iter().find(|one| one.0 == kind as u8).map_or(0, |one| one.1);
        Ok(Conduct {
            is_distrusted: self.is_distrusted(user)?,
            no_shows: count(Incident::NoShow),
            leaves: count(Incident::Leave),
            open_disputes: count(Incident::OpenDispute),
            disputes_won: count(Incident::DisputeWon),
            disputes_lost: count(Incident::DisputeLost),
            appeals: count(Incident::Appeal),
            false_reports: count(Incident::FalseReport),
        })
    }
}
