//! The entries by which recordings are found.

use uuid::Uuid;

use super::sql::{Result, Row, Sql};
use crate::domain::{CatalogueChange, FoundRecording, RecordingQuery, search_key};

impl Sql<'_> {
    pub fn catalogue(self, change: &CatalogueChange) -> Result<()> {
        let CatalogueChange::Add(recording) = change else {
            return self.run("DELETE FROM recordings WHERE id = ?", [change.id()]);
        };
        let players = Vec::from_iter(recording.player_names.iter().map(|name| search_key(name)));
        self.run(
            "INSERT INTO recordings
                 (id, match_uuid, started_millis, visible_millis, is_private, lobby_key, host_key,
                  player_keys, info)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)
             ON CONFLICT (id) DO UPDATE SET match_uuid = ?2, started_millis = ?3, visible_millis = ?4,
                 is_private = ?5, lobby_key = ?6, host_key = ?7, player_keys = ?8, info = ?9",
            (
                recording.id,
                recording.match_id.map(|id| id.0),
                recording.started_millis,
                recording.visible_millis,
                recording.is_private,
                search_key(&recording.lobby_name),
                search_key(&recording.host_name),
                players.join("\n"),
                &recording.info,
            ),
        )
    }

    pub fn find_recordings(
        self,
        query: &RecordingQuery,
        now_millis: i64,
    ) -> Result<Vec<FoundRecording>> {
        let read = |row: &Row| {
            Ok(FoundRecording { id: row.get(0)?, started_millis: row.get(1)?, info: row.get(2)? })
        };
        if let Some(id) = query.id {
            let sql = "SELECT id, started_millis, info FROM recordings
                       WHERE id = ? AND is_private <= ? AND visible_millis <= ?";
            return self.all(sql, (id, query.includes_private, now_millis), read);
        }
        let (before_millis, before_id) = query.before.unwrap_or((i64::MAX, Uuid::max()));
        self.all(
            "SELECT id, started_millis, (SELECT info FROM recordings WHERE id = near.id)
             FROM (SELECT id, started_millis, lobby_key, host_key, player_keys FROM recordings
                   WHERE started_millis >= ? AND (started_millis, id) < (?, ?) AND is_private <= ?
                       AND visible_millis <= ?
                   ORDER BY started_millis DESC, id DESC LIMIT ?) AS near
             WHERE instr(lobby_key, ?) > 0 AND instr(host_key, ?) > 0 AND instr(player_keys, ?) > 0
             ORDER BY started_millis DESC, id DESC LIMIT ?",
            (
                query.from_millis.unwrap_or(i64::MIN),
                before_millis,
                before_id,
                query.includes_private,
                now_millis,
                RecordingQuery::READ_MAX,
                search_key(&query.lobby_name),
                search_key(&query.host_name),
                search_key(&query.player_name),
                RecordingQuery::RESULTS_MAX as u32,
            ),
            read,
        )
    }

    pub fn replays_of(self, match_number: u32) -> Result<Vec<Uuid>> {
        let sql =
            "SELECT id FROM recordings WHERE match_uuid = (SELECT uuid FROM matches WHERE id = ?)
                   ORDER BY started_millis, id";
        self.all(sql, [match_number], |row| row.get(0))
    }
}
