//! Turns a relay room's events into RPCs for viewers.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use crate::protocols::liveview::rpcs::rpc;
use muster_model::{MatchId, Person, RoomBroadcast, RoomEvent, RoomSeat};
use muster_wire::room::Audience;
use muster_wire::vtgr::lobby_info::PLAYERS;
use muster_wire::vtgr::{ROOM_CLASS, Rpc, Value};

const AIRCRAFT: &str = "Vehicles/FA-26B";
/// In metres. The viewer's camera starts out looking here when there is no terrain.
const MAP_CENTRE: f64 = 98_000.0;
/// In metres, and wide enough to keep a few players' labels apart.
const RING_RADIUS: f64 = 80_000.0;
/// In metres.
const ALTITUDE: f64 = 3_000.0;

pub fn lobby_id(room: MatchId) -> String {
    room.0.to_string()
}

/// Returns the RPCs that list the room as a connected lobby.
pub fn opening(
    room: MatchId,
    RoomBroadcast { queue, map, .. }: &RoomBroadcast,
    seats: &[RoomSeat],
) -> [Rpc; 3] {
    let player = |(slot, RoomSeat { person, team }): (usize, &RoomSeat)| {
        json!({
            "steamId": person.id.to_string(), "pilotName": person.name,
            "slot": slot, "team": team, "entityId": entity_id(slot), "unitId": -1,
        })
    };
    let (id, players) = (lobby_id(room), Vec::from_iter(seats.iter().enumerate().map(player)));
    // The viewer greys out a lobby that has no free place.
    let (name, count, capacity) = (format!("{queue} {room}"), seats.len(), seats.len() + 1);
    let call = |method, args: serde_json::Value| {
        rpc("VTOLLobby", method, Some(&id), args.as_array().cloned().unwrap_or_default())
    };
    [
        call("UpdateMissionInfo", json!([map, map, queue, "built-in", map, true])),
        call("UpdateLobbyInfo", json!([name, map, count, capacity, false, true, players, "", ""])),
        call("UpdateLobbyStatus", json!([0])),
    ]
}

/// The viewer lists only players who own an aircraft. Each gets one that stands still, on a ring.
pub fn aircraft(lobby: &str, seats: &[RoomSeat]) -> impl Iterator<Item = Rpc> {
    seats.iter().enumerate().map(move |(slot, RoomSeat { person, .. })| {
        let angle = std::f64::consts::TAU * slot as f64 / seats.len() as f64;
        let [x, z] =
            [angle.cos(), angle.sin()].map(|part| (MAP_CENTRE + part * RING_RADIUS).round());
        let args = [
            json!(entity_id(slot)),
            json!(person.id.to_string()),
            json!(AIRCRAFT),
            json!({ "x": x, "y": ALTITUDE, "z": z }),
            json!({ "x": 0, "y": 0, "z": 0 }),
            json!(true),
        ];
        rpc("MessageHandler", "NetInstantiate", Some(lobby), args)
    })
}

fn entity_id(slot: usize) -> usize {
    slot + 1
}

/// The line for the viewer's log, if the event has one.
pub fn log_message(lobby: &str, event: &RoomEvent, seats: &[RoomSeat]) -> Option<Rpc> {
    let (seat, action) = match *event {
        RoomEvent::Joined { seat } => (seat, "joined"),
        RoomEvent::Left { seat, dropped: false } => (seat, "left"),
        RoomEvent::Left { seat, dropped: true } => (seat, "was dropped"),
        _ => return None,
    };
    let text = format!("{} {action}", seats.get(usize::from(seat))?.person.name);
    Some(rpc("VTOLLobby", "LogMessage", Some(lobby), [text.into()]))
}

/// Whether the call is a message for one team or one seat.
pub fn is_confidential(call: &Rpc) -> bool {
    let everyone = f64::from(Audience::Everyone.header()[0]);
    call.class_name == ROOM_CLASS
        && call.method == "Message"
        && call.args.get(1).and_then(Value::as_f64) != Some(everyone)
}

/// Replaces a player's name in a call that `opening` or `log_message` has made.
pub fn rename(call: &mut Rpc, old: &Person, new: &Person) {
    match (&*call.method, &mut call.args[..]) {
        ("LogMessage", [line]) => {
            let rest = line.as_str().and_then(|line| line.strip_prefix(&old.name));
            if let Some(action) = rest.filter(|rest| rest.starts_with(' ')) {
                *line = json!(format!("{}{action}", new.name)).into();
            }
        }
        ("UpdateLobbyInfo", args) if args.len() > PLAYERS => {
            let mut players = args[PLAYERS].to_json();
            let all = players.as_array_mut().into_iter().flatten();
            for player in all.filter(|player| player["pilotName"] == old.name) {
                player["pilotName"] = json!(new.name);
            }
            args[PLAYERS] = players.into();
        }
        _ => {}
    }
}

/// `message` holds the bytes of a `RoomEvent::Message`.
pub fn call(lobby: &str, event: &RoomEvent, message: &[u8]) -> Option<Rpc> {
    let (method, args) = match *event {
        RoomEvent::Joined { seat } => ("Joined", vec![json!(seat)]),
        RoomEvent::Left { seat, dropped } => ("Left", vec![json!(seat), json!(dropped)]),
        RoomEvent::Message { seat, is_reliable, .. } => {
            let (audience, body) = Audience::parse(message)?;
            let ([kind, target], body) = (audience.header(), STANDARD.encode(body));
            let args =
                vec![json!(seat), json!(kind), json!(target), json!(is_reliable), json!(body)];
            ("Message", args)
        }
        RoomEvent::Opened(..) | RoomEvent::Closed => return None,
    };
    Some(rpc(ROOM_CLASS, method, Some(lobby), args))
}
