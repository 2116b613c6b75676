//! What the lobby list shows of one lobby.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::protocols::liveview::rpcs::{json_text, rpc};
use muster_model::Json;
use muster_wire::vtgr::lobby_info::{IS_CONNECTED, IS_PRIVATE, PLAYER_COUNT, PLAYERS};
use muster_wire::vtgr::{INFO_SOURCES, Rpc, Value};

/// Every new connection is sent the kept RPCs, so a longer RPC is relayed but not kept.
const KEPT_BYTES_MAX: usize = 32 << 10;

/// The latest RPC of each kind that describes the lobby.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Listing {
    mission: Option<Rpc>,
    info: Option<Rpc>,
    status: Option<Rpc>,
}

pub fn is_connected(info: &Rpc) -> bool {
    info.args.get(IS_CONNECTED).and_then(Value::as_bool) == Some(true)
}

/// Whether everyone may see a call of `VTOLLobby`, even if its lobby is private or delayed.
pub fn is_public(method: &str) -> bool {
    let others = ["ConnectionResult", "isRecording", "LobbyHealthCheck"];
    ["UpdateMissionInfo", "UpdateLobbyInfo", "UpdateLobbyStatus"].contains(&method)
        || others.contains(&method)
}

impl Listing {
    /// Takes a call of `VTOLLobby`, and returns whether the listing has changed.
    pub fn note(&mut self, call: &Rpc, bytes: usize) -> bool {
        let place = match &*call.method {
            "UpdateMissionInfo" => &mut self.mission,
            "UpdateLobbyInfo" => &mut self.info,
            "UpdateLobbyStatus" => &mut self.status,
            _ => return false,
        };
        let kept = place.insert(Rpc { timestamp: None, ..call.clone() });
        if bytes > KEPT_BYTES_MAX {
            kept.args.truncate(PLAYERS + 1);
            for argument in &mut kept.args {
                match argument {
                    Value::Text(text) => text.truncate(text.floor_char_boundary(256)),
                    Value::Array(_) | Value::Object(_) => *argument = Value::Array(Vec::new()),
                    _ => {}
                }
            }
        }
        true
    }

    pub fn info(&self) -> Option<&Rpc> {
        self.info.as_ref()
    }

    pub fn is_connected(&self) -> bool {
        self.info.as_ref().is_some_and(is_connected)
    }

    pub fn is_private(&self) -> bool {
        self.info_argument(IS_PRIVATE).and_then(Value::as_bool) == Some(true)
    }

    pub fn has_players(&self) -> bool {
        self.info_argument(PLAYER_COUNT).and_then(Value::as_f64).is_some_and(|count| count >= 1.0)
    }

    /// Returns the RPCs with which a late joiner's state starts.
    pub fn opening(&self) -> impl Iterator<Item = &Rpc> {
        self.mission.iter().chain(&self.info)
    }

    pub fn lines(&self, lobby: &str, is_kept: bool) -> Arc<[String]> {
        let mark = is_kept.then(|| recording_mark(lobby));
        self.opening().chain(&self.status).chain(&mark).map(json_text).collect()
    }

    /// Returns the `info` for a recording's header.
    pub fn describe(&self, lobby: &str) -> Json {
        let text = |method: &str, index: usize| {
            let call = self.opening().find(|call| call.method == method);
            call.and_then(|call| call.args.get(index)).and_then(Value::as_str).unwrap_or_default()
        };
        let texts = INFO_SOURCES.map(|(key, method, index)| (key, text(method, index)));
        let others = [("type", text("UpdateMissionInfo", 3)), ("lobbyId", lobby)];
        let texts = texts.into_iter().chain(others);
        texts.map(|(key, text)| (key.to_owned(), text.into())).collect()
    }

    fn info_argument(&self, index: usize) -> Option<&Value> {
        self.info.as_ref()?.args.get(index)
    }
}

/// Says that a lobby is recorded even with nobody watching.
pub fn recording_mark(lobby: &str) -> Rpc {
    rpc("VTOLLobby", "isRecording", Some(lobby), [true.into()])
}
