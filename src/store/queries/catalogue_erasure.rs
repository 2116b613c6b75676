//! Takes an erased account's name out of the catalogue of recordings.

use serde_json::{Value, json};
use uuid::Uuid;

use super::accounts::read_id;
use super::catalogue::keys_of;
use super::erased_names::{erased_name, replace_word};
use crate::store::sql::{Result, Row, Sql};
use muster_model::{MatchId, UserId, search_key};

impl Sql<'_> {
    /// Renames the account in the entries of its rooms, and of producers' lobbies that list its
    /// Steam id. In an imported entry, which has no match, `old_name` must match too.
    pub fn erase_from_catalogue(
        self,
        user: UserId,
        names: &[&str],
        steam_id: Option<&str>,
    ) -> Result<()> {
        let (own_id, sql) = (
            user.to_string(),
            "SELECT id, match_uuid, info FROM recordings WHERE instr(info, ?) > 0",
        );
        for listed_id in steam_id.into_iter().chain([&*own_id]) {
            let read =
                |row: &Row| Ok((row.get(0)?, row.get::<Option<Uuid>>(1)?, row.get::<String>(2)?));
            for (id, match_uuid, info) in self.all(sql, [format!(r#""id":"{listed_id}""#)], read)? {
                let is_certain = match_uuid.is_some() || listed_id != own_id;
                self.anonymise(id, &info, user, |player| {
                    player["id"] == listed_id
                        && (is_certain || names.iter().any(|name| player["name"] == *name))
                })?;
            }
        }
        Ok(())
    }

    /// Anonymises, in a new entry, the players who were erased while the match was under way.
    pub fn anonymise_erased_players(self, id: Uuid, match_id: MatchId) -> Result<()> {
        let sql = "SELECT id FROM match_players JOIN accounts ON id = user_id
                   WHERE match_id = ? AND is_erased = 1";
        for user in self.all(sql, [match_id.number()], read_id)? {
            let info = self.first("SELECT info FROM recordings WHERE id = ?", [id], |row| {
                row.get::<String>(0)
            })?;
            self.anonymise(id, &info.unwrap_or_default(), user, |player| {
                player["id"] == user.to_string()
            })?;
        }
        Ok(())
    }

    fn anonymise(
        self,
        id: Uuid,
        info: &str,
        user: UserId,
        is_meant: impl Fn(&Value) -> bool,
    ) -> Result<()> {
        let mut info: Value = serde_json::from_str(info).unwrap_or_default();
        let Some(players) = info.pointer_mut("/metadata/players").and_then(Value::as_array_mut)
        else {
            return Ok(());
        };
        let Some(player) = players.iter_mut().find(|player| is_meant(player)) else {
            return Ok(());
        };
        let new_name = erased_name(user);
        let old = std::mem::replace(player, json!({ "name": new_name, "id": user.to_string() }));
        let player_keys = keys_of(players.iter().filter_map(|player| player["name"].as_str()));
        let old_words = [&old["name"], &old["id"]].map(Value::as_str);
        let [old_name, old_id] = old_words.map(Option::unwrap_or_default);
        if info["hostId"] == old_id {
            info["hostId"] = json!(user.to_string());
        }
        let [lobby_key, host_key] = ["lobbyName", "hostName"].map(|key| {
            let Some(Value::String(text)) = info.get_mut(key) else { return String::new() };
            *text = replace_word(text, old_name, &new_name);
            search_key(text)
        });
        self.run(
            "UPDATE recordings SET lobby_key = ?, host_key = ?, player_keys = ?, info = ? WHERE id = ?",
            (lobby_key, host_key, player_keys, info.to_string(), id),
        )
    }
}
