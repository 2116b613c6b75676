//! Stores matches, queue arrivals and telemetry events.

use std::time::Duration;

use crate::store::sql::{Result, Sql};
use muster_model::{Arrival, Game, MatchRecord, QueueId, StoredEvent};

impl Sql<'_> {
    pub fn save_match(self, record: &MatchRecord) -> Result<()> {
        let (number, result) =
            (record.id.number(), record.end.as_ref().and_then(|end| end.result.as_ref()));
        if let (Game::Service, Some(end)) = (record.game, &record.end) {
            return self.call_off(number, end.at);
        }
        // If another match has this number, the UUID becomes null and so the statement fails.
        let saved = self.change(
            "INSERT INTO matches (id, uuid, game, queue_id, host_id, name, map, match_type, ladder_id,
                 started_at, ended_at, winning_team, ended_normally, details)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, (SELECT id FROM ladders WHERE name = ?9),
                 ?10, ?11, ?12, ?13, ?14)
             ON CONFLICT (id) DO UPDATE SET ended_at = ?11, winning_team = ?12, ended_normally = ?13,
                 details = ?14, started_at = ?10,
                 ladder_id = CASE WHEN ?9 IS NOT NULL OR matches.position IS NOT NULL THEN matches.ladder_id END,
                 uuid = CASE WHEN matches.uuid = ?2 THEN ?2 END
             WHERE matches.uuid != ?2 OR matches.ended_at IS NULL
                 AND (?11 IS NOT NULL OR matches.details IS DISTINCT FROM ?14)",
            (
                number,
                record.id.0,
                record.game as u8,
                record.queue.map(|queue| queue.0),
                record.host.map(|host| host.0),
                &record.name,
                &record.map,
                &record.match_type,
                record.ladder.as_deref(),
                record.started_at.0,
                record.end.as_ref().map(|end| end.at.0),
                result.map(|result| result.winning_team),
                result.map(|result| result.ended_normally),
                &record.details,
            ),
        )?;
        for (user, uuid, team) in record.players.iter().filter(|_| saved > 0) {
            let leaver =
                result.and_then(|result| result.leavers.iter().find(|(leaver, _)| leaver == uuid));
            // A report may have corrected the team, so it is kept once there is one.
            self.run(
                "INSERT INTO match_players (match_id, user_id, team, left_after_seconds) VALUES (?1, ?2, ?3, ?4)
                 ON CONFLICT (match_id, user_id) DO UPDATE SET left_after_seconds = ?4,
                     team = CASE WHEN EXISTS (SELECT 1 FROM reports WHERE match_id = ?1)
                         THEN match_players.team ELSE ?3 END",
                (number, user.0, team, leaver.map(|(_, seconds)| seconds)),
            )?;
        }
        // An ended match is never saved again, so its time is added only once.
        match &record.end {
            Some(end) if saved > 0 => self.note_end(number, end.at.since(record.started_at)),
            _ => Ok(()),
        }
    }

    /// Adds a match's length to its players' time played, and starts their last time to report.
    pub fn note_end(self, number: u32, length: Duration) -> Result<()> {
        self.run(
            "UPDATE accounts SET seconds_played = seconds_played + ?
             WHERE id IN (SELECT user_id FROM match_players WHERE match_id = ?)",
            (length.as_secs() as i64, number),
        )?;
        self.start_windows_of(number)
    }

    pub fn save_arrival(self, arrival: &Arrival) -> Result<()> {
        let points = Vec::from_iter(arrival.points.iter().map(i32::to_string)).join(" ");
        let gave_up_after = arrival.gave_up_after.map(|time| time.as_millis() as i64);
        let id = self.insert(
            "INSERT INTO arrivals (queue_id, unix_millis, points, gave_up_after_millis)
             VALUES (?, ?, ?, ?)",
            (arrival.queue.0, arrival.unix_millis, points, gave_up_after),
        )?;
        let oldest = id - Arrival::KEPT_MAX;
        self.run("DELETE FROM arrivals WHERE id <= ?", [oldest])
    }

    pub fn arrivals(self, queue: QueueId, (time, id): (i64, i64)) -> Result<Vec<(i64, Arrival)>> {
        let sql = "SELECT id, unix_millis, points, gave_up_after_millis FROM arrivals
                   WHERE queue_id = ? AND (unix_millis, id) > (?, ?) ORDER BY unix_millis, id LIMIT ?";
        self.all(sql, (queue.0, time, id, Arrival::PER_PAGE), |row| {
            let (points, gave_up_after): (String, Option<i64>) = (row.get(2)?, row.get(3)?);
            let arrival = Arrival {
                queue,
                unix_millis: row.get(1)?,
                points: points.split(' ').filter_map(|points| points.parse().ok()).collect(),
                gave_up_after: gave_up_after.map(|millis| Duration::from_millis(millis as u64)),
            };
            Ok((row.get(0)?, arrival))
        })
    }

    pub fn save_event(self, event: &StoredEvent) -> Result<()> {
        let (match_id, seconds) = event.moment.map(|(id, seconds)| (id.number(), seconds)).unzip();
        let details = event.details.as_ref().map(|details| details.text());
        let Some(user) = event.user else {
            let id = self.insert(
                "INSERT INTO anonymous_events (name, details, at, anonymous_id) VALUES (?, ?, ?, ?)",
                (&event.name, details, event.at.0, event.anonymous_id),
            )?;
            let oldest = id - StoredEvent::ANONYMOUS_KEPT_MAX;
            return self.run("DELETE FROM anonymous_events WHERE id <= ?", [oldest]);
        };
        let id = self.insert(
            "INSERT INTO events (name, details, at, user_id, match_id, match_seconds)
             VALUES (?, ?, ?, ?, ?, ?)",
            (&event.name, details, event.at.0, user.0, match_id, seconds),
        )?;
        let oldest = id - StoredEvent::KEPT_MAX;
        self.run("DELETE FROM events WHERE id <= ?", [oldest])
    }
}
