//! A relay room's traffic as RPCs.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use crate::domain::{Billing, MatchId, RoomEvent, RoomSeat};
use crate::protocols::liveview::rpcs::rpc;
use crate::wire::room::Audience;
use crate::wire::vtgr::Rpc;

pub const CLASS: &str = "MatrixRoom";

pub fn lobby_id(room: MatchId) -> String {
    room.0.to_string()
}

/// What lists the room as a lobby that is connected.
pub fn opening(
    room: MatchId,
    Billing { queue, map, .. }: &Billing,
    seats: &[RoomSeat],
) -> [Rpc; 3] {
    let player = |(slot, RoomSeat { person, team }): (usize, &RoomSeat)| {
        json!({
            "steamId": person.id.to_string(), "pilotName": person.name,
            "slot": slot, "team": team, "entityId": -1, "unitId": -1,
        })
    };
    let (id, players) = (lobby_id(room), Vec::from_iter(seats.iter().enumerate().map(player)));
    let (name, count) = (format!("{queue} {room}"), seats.len());
    let call = |method, args: serde_json::Value| {
        rpc("VTOLLobby", method, Some(&id), args.as_array().cloned().unwrap_or_default())
    };
    [
        call("UpdateMissionInfo", json!([map, map, queue, "built-in", map, true])),
        call("UpdateLobbyInfo", json!([name, map, count, count, false, true, players, "", ""])),
        call("UpdateLobbyStatus", json!([0])),
    ]
}

/// `message` holds the bytes of a `RoomEvent::Message`.
pub fn call(lobby: &str, event: &RoomEvent, message: &[u8]) -> Option<Rpc> {
    let (method, args) = match *event {
        RoomEvent::Joined { seat } => ("Joined", vec![json!(seat)]),
        RoomEvent::Left { seat, dropped } => ("Left", vec![json!(seat), json!(dropped)]),
        RoomEvent::Message { seat, is_reliable, .. } => {
            let (audience, body) = Audience::parse(message)?;
            let ([kind, target], body) = (audience.header(), STANDARD.encode(body));
            (
                "Message",
                vec![json!(seat), json!(kind), json!(target), json!(is_reliable), json!(body)],
            )
        }
        RoomEvent::Opened(..) | RoomEvent::Closed => return None,
    };
    Some(rpc(CLASS, method, Some(lobby), args))
}
