//! What is known of a recording apart from its RPCs, and the catalogue's entry that is made from it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use muster_model::{Json, MatchId, Recording};
use muster_wire::vtgr::{self, Rpc, base_class, lobby_info};

const PLAYERS_MAX: usize = 256;
const NAME_BYTES_MAX: usize = 128;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub id: Uuid,
    pub match_id: Option<MatchId>,
    pub started_millis: i64,
    pub ended_millis: i64,
    pub delay_millis: i64,
    pub is_private: bool,
    /// Whether the match's queue lets anyone watch.
    pub is_match_public: bool,
    pub has_gaps: bool,
    /// Whether it ended normally, and not by a crash or a full disk.
    pub is_ended: bool,
    /// The keys of the header's `info` that the lobby decides.
    pub info: Json,
    /// Each player's id, with the first name seen for it.
    pub players: Vec<(String, String)>,
    pub rpc_count: u64,
    pub spawn_count: u64,
}

impl Metadata {
    /// Updates the metadata from the RPCs. Returns whether its privacy or its players have changed.
    pub(super) fn update_from(&mut self, rpcs: &[Rpc]) -> bool {
        let before = (self.is_private, self.players.len());
        for rpc in rpcs {
            self.rpc_count += 1;
            self.ended_millis = self.ended_millis.max(rpc.timestamp.unwrap_or_default() as i64);
            match (base_class(&rpc.class_name), &*rpc.method) {
                ("MessageHandler", "NetInstantiate") => self.spawn_count += 1,
                ("VTOLLobby", "UpdateLobbyInfo") => self.note_lobby(&rpc.args),
                _ => {}
            }
        }
        before != (self.is_private, self.players.len())
    }

    fn note_lobby(&mut self, args: &[vtgr::Value]) {
        self.is_private |=
            args.get(lobby_info::IS_PRIVATE).and_then(vtgr::Value::as_bool) == Some(true);
        let players = args.get(lobby_info::PLAYERS).map(vtgr::Value::to_json).unwrap_or_default();
        for player in players.as_array().into_iter().flatten() {
            let [id, name] = ["steamId", "pilotName"].map(|key| {
                let text = player[key].as_str().unwrap_or_default();
                &text[..text.floor_char_boundary(NAME_BYTES_MAX)]
            });
            if self.players.len() < PLAYERS_MAX && self.players.iter().all(|known| known.0 != id) {
                self.players.push((id.to_owned(), name.to_owned()));
            }
        }
    }
}

pub(super) fn info(metadata: &Metadata) -> Value {
    let mut info = Value::from(metadata.info.clone());
    info["recordingId"] = json!(metadata.id);
    info["startTime"] = metadata.started_millis.into();
    info["duration"] = (metadata.ended_millis - metadata.started_millis).max(0).into();
    info
}

pub(super) fn catalogue_entry(metadata: Metadata, mut info: Value) -> Recording {
    let players = metadata.players.iter().map(|(id, name)| json!({ "name": name, "id": id }));
    info["metadata"] = json!({
        "id": metadata.id,
        "players": Vec::from_iter(players),
        "netInstantiates": metadata.spawn_count,
        "totalPackets": metadata.rpc_count,
        "version": "1",
        "errored": metadata.has_gaps || !metadata.is_ended,
    });
    let text = |key| info[key].as_str().unwrap_or_default().to_owned();
    Recording {
        id: metadata.id,
        match_id: metadata.match_id,
        started_millis: metadata.started_millis,
        visible_millis: metadata.ended_millis + metadata.delay_millis,
        is_private: metadata.is_private || metadata.match_id.is_some() && !metadata.is_match_public,
        lobby_name: text("lobbyName"),
        host_name: text("hostName"),
        player_names: metadata.players.into_iter().map(|(_, name)| name).collect(),
        info: info.to_string(),
    }
}
