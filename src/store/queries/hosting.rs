//! Stores the game servers of matches that a service hosts, and takes the service's results.

use super::accounts::read_id;
use crate::store::sql::{Result, Row, Sql, parse_column};
use muster_model::{
    Assignment, CaseUpdate, Game, MatchId, MatchKey, MatchOutcome, Refusal, Timestamp, UserId,
};

/// Selects the assignments of matches that have neither a result nor an end.
const OPEN_ASSIGNMENTS: &str = "SELECT assignment FROM match_servers JOIN matches ON id = match_id
     WHERE state = 0 AND ended_at IS NULL";

fn read_assignment(row: &Row) -> Result<Assignment> {
    parse_column(row, 0, |text| serde_json::from_str(text))
}

impl Sql<'_> {
    pub fn assign_server(self, assignment: &Assignment) -> Result<()> {
        let text = serde_json::to_string(assignment).expect("every key is a string");
        let sql = "INSERT INTO match_servers (match_id, assignment) VALUES (?, ?)";
        self.run(sql, (assignment.hosted.id.number(), text))
    }

    /// A match's open assignment, with those of its players who have had no later match.
    pub fn assignment(self, id: MatchId) -> Result<Option<(Assignment, Vec<UserId>)>> {
        let sql = format!("{OPEN_ASSIGNMENTS} AND id = ? AND uuid = ?");
        let Some(assignment) = self.first(&sql, (id.number(), id.0), read_assignment)? else {
            return Ok(None);
        };
        let sql = "SELECT user_id FROM match_players AS own WHERE match_id = ?1 AND NOT EXISTS (
                       SELECT 1 FROM match_players WHERE user_id = own.user_id AND match_id > ?1)";
        Ok(Some((assignment, self.all(sql, [id.number()], read_id)?)))
    }

    /// The open assignment of the user's latest match.
    pub fn assignment_of(self, user: UserId, now: Timestamp) -> Result<Option<Assignment>> {
        let sql = format!(
            "{OPEN_ASSIGNMENTS} AND started_at > ? AND id = (SELECT max(match_id) FROM match_players WHERE user_id = ?)"
        );
        self.first(&sql, (now.0 - Assignment::LIFE.as_secs() as i64, user.0), read_assignment)
    }

    pub fn is_hosted_by_service(self, number: u32) -> Result<bool> {
        let sql = "SELECT count(*) FROM matches WHERE id = ? AND game = ?";
        Ok(self.number(sql, (number, Game::Service as u8))? > 0)
    }

    /// Takes the result of a match that was given a server. Repeating it changes nothing.
    pub fn report_hosted(
        self,
        id: MatchId,
        outcome: &MatchOutcome,
        now: Timestamp,
    ) -> Result<CaseUpdate> {
        let (number, is_open) = (id.number(), self.assignment(id)?.is_some());
        let is_hosted = self.is_hosted_by_service(number)?;
        let update = self.amend(MatchKey::Id(id), now, false, |case| {
            Refusal::NotHostedByService.unless(is_hosted)?;
            Refusal::CalledOff.unless(is_open || case.decision().is_some())?;
            case.settle_by_host(outcome, now)
        })?;
        if let (Ok(case), true) = (&update.0, is_open) {
            self.run("DELETE FROM match_servers WHERE match_id = ?", [number])?;
            self.run("UPDATE matches SET ended_at = ? WHERE id = ?", (now.0, number))?;
            self.note_end(number, now.since(case.started_at))?;
        }
        Ok(update)
    }
}
