//! Stores the game servers of matches that a service hosts, and takes the service's results.
//!
//! Such a match either gets a server or is called off, whichever is stored first.

use super::accounts::read_id;
use super::feed::FeedEntry;
use crate::store::sql::{Result, Row, Sql, parse_column};
use muster_model::{
    Assignment, Case, CaseUpdate, Game, MatchId, MatchKey, MatchOutcome, Refusal, Timestamp, UserId,
};

/// A match waits only seconds for its server, so any that still does is among this many newest.
const RECENT_MATCHES: u32 = 100_000;
/// Holds for a match that a service hosts, if it has neither had a server nor been called off.
const IS_WAITING: &str = "game = ?1 AND state = 0 AND ended_at IS NULL
     AND NOT EXISTS (SELECT 1 FROM match_servers WHERE match_id = matches.id)";

fn read_assignment(row: &Row) -> Result<Assignment> {
    parse_column(row, 0, |text| serde_json::from_str(text))
}

impl Sql<'_> {
    /// Returns false if the match has been called off, or has another server.
    pub fn assign_server(self, assignment: &Assignment) -> Result<bool> {
        let (id, text) = (assignment.hosted.id, serde_json::to_string(assignment));
        let sql = format!(
            "INSERT INTO match_servers (match_id, assignment)
             SELECT id, ?3 FROM matches WHERE id = ?2 AND {IS_WAITING}"
        );
        self.run(&sql, (Game::Service as u8, id.number(), text.expect("every key is a string")))?;
        Ok(self.assignment(id)?.is_some_and(|(stored, _)| stored.server == assignment.server))
    }

    /// Ends a match that is waiting for a server. Nobody has played it, so it keeps no players.
    pub(super) fn call_off(self, number: u32, now: Timestamp) -> Result<()> {
        let sql = format!(
            "UPDATE matches SET ended_at = ?3, ladder_id = NULL WHERE id = ?2 AND {IS_WAITING}"
        );
        if self.change(&sql, (Game::Service as u8, number, now.0))? > 0 {
            self.run("DELETE FROM match_players WHERE match_id = ?", [number])?;
            self.add_to_feed(now, &FeedEntry::CalledOff { number })?;
        }
        Ok(())
    }

    /// For a new world, which knows nothing of the last one's offers.
    pub(super) fn call_off_waiting(self, now: Timestamp) -> Result<()> {
        let sql = format!(
            "SELECT id FROM matches WHERE id > (SELECT max(id) FROM matches) - ?2 AND {IS_WAITING} ORDER BY id"
        );
        let numbers = self.all(&sql, (Game::Service as u8, RECENT_MATCHES), |row| row.get(0))?;
        numbers.into_iter().try_for_each(|number| self.call_off(number, now))
    }

    /// A match's assignment, with those of its players who have had no later match.
    pub fn assignment(self, id: MatchId) -> Result<Option<(Assignment, Vec<UserId>)>> {
        let sql = "SELECT assignment FROM match_servers JOIN matches ON id = match_id WHERE id = ? AND uuid = ?";
        let Some(assignment) = self.first(sql, (id.number(), id.0), read_assignment)? else {
            return Ok(None);
        };
        let sql = "SELECT user_id FROM match_players AS own WHERE match_id = ?1 AND NOT EXISTS (
                       SELECT 1 FROM match_players WHERE user_id = own.user_id AND match_id > ?1)";
        Ok(Some((assignment, self.all(sql, [id.number()], read_id)?)))
    }

    /// The assignment of the latest match of any of the users, if that began at `since` or later.
    pub fn assignment_of(self, users: &[UserId], since: Timestamp) -> Result<Option<Assignment>> {
        let sql = "SELECT assignment FROM match_servers JOIN matches ON id = match_id
                   WHERE started_at >= ? AND id = (SELECT max(match_id) FROM match_players WHERE user_id = ?)";
        let found =
            self.first_of_each(sql, users.iter().map(|user| (since.0, user.0)), read_assignment)?;
        Ok(found.into_iter().flatten().next())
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
        let (is_hosted, has_server) =
            (self.is_hosted_by_service(id.number())?, self.assignment(id)?.is_some());
        self.amend(MatchKey::Id(id), now, false, |case| {
            Refusal::NotHostedByService.unless(is_hosted)?;
            Refusal::CalledOff.unless(has_server || case.decision().is_some())?;
            case.settle_by_host(outcome, now)
        })
    }

    /// For a match that has been decided, by anyone. It does nothing unless the match has a server.
    pub(super) fn release_server(self, case: &Case, now: Timestamp) -> Result<()> {
        let number = case.match_id.number();
        if self.change("DELETE FROM match_servers WHERE match_id = ?", [number])? > 0 {
            self.run("UPDATE matches SET ended_at = ? WHERE id = ?", (now.0, number))?;
            self.note_end(number, now.since(case.started_at))?;
        }
        Ok(())
    }
}
