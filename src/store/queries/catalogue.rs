//! Stores and searches the catalogue of recordings.

use std::cmp::Reverse;

use uuid::Uuid;

use crate::store::sql::{Result, Row, Sql};
use muster_model::{CatalogueChange, FoundRecording, MatchId, Reader, RecordingQuery, search_key};

// The sources of a search. Each has an index, so entries hidden from the reader cost nothing.
const ALL: &str = "recordings WHERE 1 = 1";
const PUBLIC: &str = "recordings WHERE is_private = 0";
const PRIVATE_OF_PLAYER: &str = "(SELECT uuid FROM match_players JOIN matches ON id = match_id
      WHERE user_id = ?4 ORDER BY match_id DESC LIMIT ?6) AS own
     CROSS JOIN recordings WHERE match_uuid = own.uuid AND is_private = 1";

fn read_found(row: &Row) -> Result<FoundRecording> {
    Ok(FoundRecording { id: row.get(0)?, started_millis: row.get(1)?, info: row.get(2)? })
}

pub fn keys_of<'a>(names: impl Iterator<Item = &'a str>) -> String {
    Vec::from_iter(names.map(search_key)).join("\n")
}

impl Sql<'_> {
    pub fn catalogue(self, change: &CatalogueChange) -> Result<()> {
        let CatalogueChange::Add(recording) = change else {
            return self.run("DELETE FROM recordings WHERE id = ?", [change.id()]);
        };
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
                keys_of(recording.player_names.iter().map(String::as_str)),
                &recording.info,
            ),
        )?;
        recording.match_id.map_or(Ok(()), |id| self.anonymise_erased_players(recording.id, id))
    }

    pub fn find_recordings(
        self,
        query: &RecordingQuery,
        now_millis: i64,
    ) -> Result<Vec<FoundRecording>> {
        if let Some(id) = query.id {
            return self.find_recording(id, query.reader, now_millis).map(Vec::from_iter);
        }
        let search = |source| self.search_recordings(source, query, now_millis);
        match query.reader {
            Reader::Anyone => search(PUBLIC),
            Reader::Staff => search(ALL),
            Reader::Player(_) => {
                let mut found = search(PUBLIC)?;
                found.extend(search(PRIVATE_OF_PLAYER)?);
                found.sort_by_key(|one| Reverse((one.started_millis, one.id)));
                found.truncate(RecordingQuery::RESULTS_MAX);
                Ok(found)
            }
        }
    }

    fn find_recording(
        self,
        id: Uuid,
        reader: Reader,
        now_millis: i64,
    ) -> Result<Option<FoundRecording>> {
        let sql = "SELECT id, started_millis, info, is_private, match_uuid FROM recordings
                   WHERE id = ? AND visible_millis <= ?";
        let read =
            |row: &Row| Ok((read_found(row)?, row.get::<bool>(3)?, row.get::<Option<Uuid>>(4)?));
        let Some((found, is_private, match_uuid)) = self.first(sql, (id, now_millis), read)? else {
            return Ok(None);
        };
        let is_allowed = match (reader, match_uuid.map(MatchId)) {
            (Reader::Player(user), Some(id)) if is_private => {
                let sql = "SELECT count(*) FROM match_players JOIN matches ON id = match_id
                           WHERE match_id = ? AND uuid = ? AND user_id = ?";
                self.number(sql, (id.number(), id.0, user.0))? > 0
            }
            _ => !is_private || reader == Reader::Staff,
        };
        Ok(is_allowed.then_some(found))
    }

    fn search_recordings(
        self,
        source: &str,
        query: &RecordingQuery,
        now_millis: i64,
    ) -> Result<Vec<FoundRecording>> {
        let (before_millis, before_id) = query.before.unwrap_or((i64::MAX, Uuid::max()));
        let player = if let Reader::Player(user) = query.reader { user.0 } else { 0 };
        let sql = format!(
            "SELECT id, started_millis, (SELECT info FROM recordings WHERE id = near.id)
             FROM (SELECT id, started_millis, lobby_key, host_key, player_keys FROM {source}
                       AND started_millis >= ?1 AND (started_millis, id) < (?2, ?3)
                       AND visible_millis <= ?5
                   ORDER BY started_millis DESC, id DESC LIMIT ?6) AS near
             WHERE instr(lobby_key, ?7) > 0 AND instr(host_key, ?8) > 0 AND instr(player_keys, ?9) > 0
             ORDER BY started_millis DESC, id DESC LIMIT ?10"
        );
        let parameters = (
            query.from_millis.unwrap_or(i64::MIN),
            before_millis,
            before_id,
            player,
            now_millis,
            RecordingQuery::READ_MAX,
            search_key(&query.lobby_name),
            search_key(&query.host_name),
            search_key(&query.player_name),
            RecordingQuery::RESULTS_MAX as u32,
        );
        self.all(&sql, parameters, read_found)
    }

    pub fn replays_of(self, match_number: u32) -> Result<Vec<Uuid>> {
        let sql =
            "SELECT id FROM recordings WHERE match_uuid = (SELECT uuid FROM matches WHERE id = ?)
                   ORDER BY started_millis, id";
        self.all(sql, [match_number], |row| row.get(0))
    }
}
