//! Writes and reads the feed of events. Names are looked up when it is read, so an erasure covers it.

use serde::{Deserialize, Serialize};

use super::Verdict;
use super::external::{EXTERNAL_PLAYER, read_external_player};
use crate::store::sql::{Error, Result, Sql, parse_column};
use muster_model::{
    Case, FeedChange, FeedEvent, FeedParticipant, FeedResult, MatchId, Refusal, ResultState,
    Timestamp, UserId,
};

/// The stored form of an event, which must stay readable.
#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(super) enum FeedEntry {
    Result {
        number: u32,
        state: ResultState,
        outcome: Option<String>,
        ratings: Vec<(UserId, (f64, f64))>,
    },
    CalledOff {
        number: u32,
    },
    Rerating {
        ladder: String,
    },
    Ban {
        user: UserId,
        until: Timestamp,
    },
    Unban {
        user: UserId,
    },
    Report {
        number: u32,
        by: UserId,
        about: UserId,
        reason: i32,
    },
}

impl From<&Case> for FeedEntry {
    fn from(case: &Case) -> Self {
        let ratings = case.players.iter().filter_map(|one| Some((one.person.id, one.ratings()?)));
        Self::Result {
            number: case.match_id.number(),
            state: case.state,
            outcome: case.decision().map(ToString::to_string),
            ratings: ratings.collect(),
        }
    }
}

impl Sql<'_> {
    /// The number comes from the table and not from a sequence, so that a failed commit leaves no gap.
    pub(super) fn add_to_feed(self, at: Timestamp, entry: &FeedEntry) -> Result<()> {
        let entry = serde_json::to_string(entry).expect("every key is a string");
        let sql = "INSERT INTO feed (number, at, entry) SELECT coalesce(max(number), 0) + 1, ?, ? FROM feed";
        self.run(sql, (at.0, entry))?;
        let sql = "DELETE FROM feed WHERE number <= (SELECT max(number) FROM feed) - ?";
        self.run(sql, [FeedEvent::KEPT_MAX])
    }

    /// Refuses a position from which the reader would miss events without knowing.
    pub fn read_feed(self, after: Option<i64>) -> Verdict<Vec<FeedEvent>> {
        let sql = "SELECT coalesce((SELECT min(number) FROM feed), 1), coalesce((SELECT max(number) FROM feed), 0)";
        let ends = self.first(sql, (), |row| Ok((row.get::<i64>(0)?, row.get::<i64>(1)?)))?;
        let (oldest, newest) = ends.ok_or(Error::NoRow)?;
        let after = after.unwrap_or(oldest - 1);
        if !(oldest - 1..=newest).contains(&after) {
            return Ok(Err(Refusal::OutsideFeed { oldest, newest }));
        }
        let sql = "SELECT number, at, entry FROM feed WHERE number > ? ORDER BY number LIMIT ?";
        let events = self.all(sql, (after, FeedEvent::PER_PAGE), |row| {
            let change = self.describe(parse_column(row, 2, |text| serde_json::from_str(text))?)?;
            Ok(FeedEvent { number: row.get(0)?, at: Timestamp(row.get(1)?), change })
        });
        events.map(Ok)
    }

    fn describe(self, entry: FeedEntry) -> Result<FeedChange> {
        let player = |user| self.external_players(&[user])?.pop().ok_or(Error::NoRow);
        Ok(match entry {
            FeedEntry::Result { number, state, outcome, ratings } => {
                let sql = "SELECT uuid, (SELECT name FROM ladders WHERE id = ladder_id), map FROM matches WHERE id = ?";
                let found = self.first(sql, [number], |row| {
                    Ok((MatchId(row.get(0)?), row.get(1)?, row.get(2)?))
                })?;
                let (match_id, ladder, map) = found.ok_or(Error::NoRow)?;
                let players = self.participants(number, &ratings)?;
                FeedChange::Result(FeedResult { match_id, ladder, map, state, outcome, players })
            }
            FeedEntry::CalledOff { number } => {
                let found =
                    self.first("SELECT uuid FROM matches WHERE id = ?", [number], |row| {
                        row.get(0)
                    })?;
                FeedChange::CalledOff(MatchId(found.ok_or(Error::NoRow)?))
            }
            FeedEntry::Rerating { ladder } => FeedChange::Rerating { ladder },
            FeedEntry::Ban { user, until } => FeedChange::Ban { player: player(user)?, until },
            FeedEntry::Unban { user } => FeedChange::Unban { player: player(user)? },
            FeedEntry::Report { number, by, about, reason } => {
                // The number of a report that an erasure has deleted may have been used again.
                let sql =
                    "SELECT comment FROM complaints WHERE id = ? AND by_id = ? AND about_id = ?";
                let comment = self.first(sql, (number, by.0, about.0), |row| row.get(0))?;
                FeedChange::Report {
                    number,
                    by: player(by)?,
                    about: player(about)?,
                    reason,
                    comment,
                }
            }
        })
    }

    fn participants(
        self,
        number: u32,
        ratings: &[(UserId, (f64, f64))],
    ) -> Result<Vec<FeedParticipant>> {
        let sql = format!(
            "SELECT {EXTERNAL_PLAYER}, team FROM match_players JOIN accounts ON id = user_id
             WHERE match_id = ? ORDER BY team NULLS FIRST, id"
        );
        self.all(&sql, [number], |row| {
            let player = read_external_player(row)?;
            let ratings = ratings.iter().find(|own| own.0 == player.person.id).map(|own| own.1);
            Ok(FeedParticipant { player, team: row.get(4)?, ratings })
        })
    }
}
