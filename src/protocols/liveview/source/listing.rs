//! What the lobby list shows of one lobby.

use std::sync::Arc;

use crate::domain::Json;
use crate::protocols::liveview::{json_text, rpc};
use crate::wire::vtgr::{Rpc, Value};

/// Every new connection is sent these, so a longer one is relayed but not kept.
const KEPT_BYTES_MAX: usize = 32 << 10;

/// The places of `UpdateLobbyInfo`'s arguments.
const PLAYER_COUNT: usize = 2;
const IS_PRIVATE: usize = 4;
const IS_CONNECTED: usize = 5;
const PLAYERS: usize = 6;
const AUTO_JOIN_KEY: usize = 10;

/// The latest of each.
#[derive(Debug, Default)]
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

/// Takes a call of `VTOLLobby`.
pub fn remove_secrets(call: &mut Rpc) {
    if let Some(key) = call.args.get_mut(AUTO_JOIN_KEY).filter(|_| call.method == "UpdateLobbyInfo")
    {
        *key = Value::Text(String::new());
    }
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

    pub fn is_connected(&self) -> bool {
        self.info.as_ref().is_some_and(is_connected)
    }

    pub fn is_private(&self) -> bool {
        self.info_argument(IS_PRIVATE).and_then(Value::as_bool) == Some(true)
    }

    pub fn has_players(&self) -> bool {
        self.info_argument(PLAYER_COUNT).and_then(Value::as_f64).is_some_and(|count| count >= 1.0)
    }

    /// What a late joiner's state starts with.
    pub fn opening(&self) -> impl Iterator<Item = &Rpc> {
        self.mission.iter().chain(&self.info)
    }

    pub fn lines(&self, lobby: &str, is_kept: bool) -> Arc<[String]> {
        let mark = is_kept.then(|| recording_mark(lobby));
        self.opening().chain(&self.status).chain(&mark).map(json_text).collect()
    }

    /// For a recording's header.
    pub fn describe(&self, lobby: &str) -> Json {
        let mission = |index| self.mission.as_ref().and_then(|call| call.args.get(index));
        let pairs = [
            ("lobbyName", self.info_argument(0)),
            ("hostId", self.info_argument(7)),
            ("hostName", self.info_argument(8)),
            ("missionName", mission(0)),
            ("missionId", mission(1)),
            ("campaignId", mission(2)),
            ("workshopId", mission(3)),
            ("type", mission(3)),
            ("map", mission(4)),
        ];
        let texts =
            pairs.map(|(key, value)| (key, value.and_then(Value::as_str).unwrap_or_default()));
        let texts = texts.into_iter().chain([("lobbyId", lobby)]);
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
