//! Reads and sanitises the arguments of `VTOLLobby`'s RPCs.

use super::{Rpc, Value, base_class};

/// The positions of `UpdateLobbyInfo`'s arguments.
pub mod lobby_info {
    pub const NAME: usize = 0;
    pub const MISSION: usize = 1;
    pub const PLAYER_COUNT: usize = 2;
    pub const CAPACITY: usize = 3;
    pub const IS_PRIVATE: usize = 4;
    pub const IS_CONNECTED: usize = 5;
    pub const PLAYERS: usize = 6;
    pub const AUTO_JOIN_KEY: usize = 10;
}

/// The keys of a recording's `info`, each with the method and the argument that give its text.
pub const INFO_SOURCES: [(&str, &str, usize); 8] = [
    ("missionName", "UpdateMissionInfo", 0),
    ("missionId", "UpdateMissionInfo", 1),
    ("campaignId", "UpdateMissionInfo", 2),
    ("workshopId", "UpdateMissionInfo", 3),
    ("map", "UpdateMissionInfo", 4),
    ("lobbyName", "UpdateLobbyInfo", 0),
    ("hostId", "UpdateLobbyInfo", 7),
    ("hostName", "UpdateLobbyInfo", 8),
];

/// The keys of a recording's `info` from which the viewer makes the URL of its preview.
const PREVIEW_KEYS: [&str; 4] = ["missionId", "campaignId", "workshopId", "type"];

/// Returns the keys and values that this RPC gives to a recording's `info`.
pub fn info_in(rpc: &Rpc) -> impl Iterator<Item = (&'static str, &str)> {
    let is_about_lobby = base_class(&rpc.class_name) == "VTOLLobby";
    let texts = INFO_SOURCES.iter().filter(|source| source.1 == rpc.method);
    let texts = texts.filter_map(|&(key, _, index)| Some((key, rpc.args.get(index)?.as_str()?)));
    let id = rpc.id.as_deref().map(|id| ("lobbyId", id));
    is_about_lobby.then(|| id.into_iter().chain(texts)).into_iter().flatten()
}

/// Blanks the key that would let anyone into the game.
pub fn remove_secrets(rpc: &mut Rpc) {
    if base_class(&rpc.class_name) == "VTOLLobby"
        && rpc.method == "UpdateLobbyInfo"
        && let Some(key) = rpc.args.get_mut(lobby_info::AUTO_JOIN_KEY)
    {
        *key = Value::Text(String::new());
    }
}

/// Sanitises the arguments that the viewer pastes into its HTML without escaping.
pub fn sanitise_markup(rpc: &mut Rpc) {
    let is_about_lobby = base_class(&rpc.class_name) == "VTOLLobby";
    if is_about_lobby && rpc.method == "UpdateLobbyInfo" {
        for place in [lobby_info::PLAYER_COUNT, lobby_info::CAPACITY] {
            rpc.args.get_mut(place).into_iter().for_each(sanitise_value);
        }
    } else if is_about_lobby && rpc.method == "UpdateMissionInfo" {
        for source in INFO_SOURCES.iter().filter(|source| PREVIEW_KEYS.contains(&source.0)) {
            rpc.args.get_mut(source.2).into_iter().for_each(sanitise_value);
        }
    }
}

fn sanitise_value(value: &mut Value) {
    match value {
        Value::Text(text) => *text = sanitised(text),
        Value::Array(_) | Value::Object(_) => *value = Value::Null,
        _ => {}
    }
}

/// Does for a recording's `info` what `sanitise_markup` does for an RPC.
pub fn sanitise_ids_in_info(info: &mut serde_json::Map<String, serde_json::Value>) {
    for key in PREVIEW_KEYS {
        match info.get_mut(key) {
            Some(serde_json::Value::String(id)) => *id = sanitised(id),
            Some(id) if id.is_array() || id.is_object() => *id = serde_json::Value::Null,
            _ => {}
        }
    }
}

/// The viewer pastes an id into `<img src="...">` with `replaceAll`. There `$` and `%` could pull in
/// other text, and a slash could aim the image at another route, such as the one that signs out.
fn sanitised(id: &str) -> String {
    id.replace(['"', '<', '>', '$', '%', '/', '\\'], "_")
}
