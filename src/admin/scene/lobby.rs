//! Reads a lobby's name, mission and players from its RPCs.

use std::sync::Arc;

use serde::Serialize;
use serde_json::json;

use super::text::{TEXT_BYTES_MAX, clip};
use muster_wire::vtgr::{Rpc, Value, lobby_info};

const PLAYERS_MAX: usize = 256;
const STREAMS_PER_PAGE: usize = 100;

#[derive(Clone, Default, PartialEq, Serialize)]
pub struct LobbyInfo {
    name: String,
    mission: String,
    private: bool,
    /// A producer is inside, so there is something to see.
    pub connected: bool,
    players: Vec<Player>,
}

#[derive(Clone, PartialEq, Serialize)]
struct Player {
    id: String,
    name: String,
    seat: Option<i64>,
    team: Option<i64>,
    entity: Option<i64>,
}

#[derive(Serialize)]
struct Stream<'a> {
    id: &'a str,
    #[serde(flatten)]
    info: LobbyInfo,
}

impl LobbyInfo {
    /// Takes the arguments of `UpdateLobbyInfo`.
    pub fn read(args: &[Value]) -> Self {
        let is_true = |index| args.get(index).and_then(Value::as_bool) == Some(true);
        let players = if let Some(Value::Array(all)) = args.get(lobby_info::PLAYERS) {
            &all[..]
        } else {
            &[]
        };
        Self {
            name: clip(args.get(lobby_info::NAME), TEXT_BYTES_MAX),
            mission: clip(args.get(lobby_info::MISSION), TEXT_BYTES_MAX),
            private: is_true(lobby_info::IS_PRIVATE),
            connected: is_true(lobby_info::IS_CONNECTED),
            players: players.iter().filter_map(Player::read).take(PLAYERS_MAX).collect(),
        }
    }
}

impl Player {
    fn read(player: &Value) -> Option<Self> {
        let Value::Object(fields) = player else { return None };
        let field = |name| fields.iter().find(|(key, _)| key == name).map(|(_, value)| value);
        // Producers write -1 for a missing number.
        let number = |name| Some(field(name)?.as_f64()? as i64).filter(|&number| number >= 0);
        Some(Self {
            id: clip(field("steamId"), TEXT_BYTES_MAX),
            name: clip(field("pilotName"), TEXT_BYTES_MAX),
            seat: number("slot"),
            team: number("team"),
            entity: number("entityId"),
        })
    }
}

/// Returns one page of streams: those with a producer first, then the fullest. Each listing holds
/// RPCs as JSON.
pub fn list_streams(listings: &[(Arc<str>, Arc<[String]>)], skipped: usize) -> serde_json::Value {
    let mut all = Vec::from_iter(listings.iter().map(|(id, lines)| {
        let mut calls = lines.iter().filter_map(|line| serde_json::from_str::<Rpc>(line).ok());
        let call = calls.find(|call| call.method == "UpdateLobbyInfo");
        Stream { id, info: call.map(|call| LobbyInfo::read(&call.args)).unwrap_or_default() }
    }));
    all.sort_by_key(|Stream { info, .. }| std::cmp::Reverse((info.connected, info.players.len())));
    let page = Vec::from_iter(all.iter().skip(skipped).take(STREAMS_PER_PAGE));
    json!({ "total": all.len(), "streams": page })
}
