//! What the console's map is given of a recording.

use muster::admin::scene;
use muster::protocols::liveview::Entry;
use muster_wire::vtgr::{Encoder, Rpc};
use serde_json::{Value, json};

use super::bench::line;

fn call(millis: u64, name: &str, args: Value) -> Rpc {
    let rpc = serde_json::from_str(&line(None, name, args)).unwrap();
    Rpc { timestamp: Some(1.7e12 + millis as f64), ..rpc }
}

fn vector(x: f64, y: f64, z: f64) -> Value {
    json!({"x": x, "y": y, "z": z})
}

fn create(millis: u64, id: u64) -> Rpc {
    let args = json!([id, "9", "Jet", vector(1.0, 2.0, 3.0), vector(0.0, -90.0, 0.0), true]);
    call(millis, "MessageHandler.NetInstantiate", args)
}

fn fly(millis: u64, id: u64, east: f64) -> Rpc {
    let (zero, rotation) = (vector(0.0, 0.0, 0.0), vector(0.0, 45.0, 0.0));
    let args = json!([vector(east, 500.0, 7.0), zero, zero, rotation]);
    call(millis, &format!("F45A.UpdateData#{id}"), args)
}

fn encode(rpcs: &[Rpc]) -> Vec<u8> {
    let mut chunk = Vec::new();
    assert_eq!(Encoder::default().encode(rpcs, true, &mut chunk), 0);
    chunk
}

fn replay(duration: u64, chunks: &[Vec<u8>]) -> String {
    let header = json!({"info": {"duration": duration}}).as_object().unwrap().clone();
    let chunk_lengths = chunks.iter().map(|chunk| chunk.len() as u64).collect();
    let (data, mut out) = (chunks.concat(), Vec::new());
    let (size, reader) = (data.len() as u64, Box::new(std::io::Cursor::new(data)));
    scene::replay(Entry { header, chunk_lengths, size, reader }, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

/// Without the first line and the last.
fn events(rpcs: &[Rpc]) -> Vec<Value> {
    let text = replay(10_000, &[encode(rpcs)]);
    let mut lines = Vec::from_iter(text.lines().map(|line| serde_json::from_str(line).unwrap()));
    assert_eq!(lines.remove(0), json!({"t": 0, "event": "start", "duration": 10_000}));
    assert_eq!(lines.pop(), Some(json!({"t": 10_000, "event": "end", "why": "finished"})));
    lines
}

fn names(events: &[Value]) -> Vec<&str> {
    events.iter().map(|line| line["event"].as_str().unwrap()).collect()
}

#[test]
fn an_entity_spawns_moves_dies_and_goes_while_equipment_is_never_shown() {
    let rpcs = [
        create(0, 1),
        create(0, 2),
        fly(100, 1, 10.0),
        fly(200, 1, 20.0),
        fly(250, 1, 25.0),
        fly(300, 1, 30.4),
        fly(900, 1, 30.0),
        call(1000, "GunEntity.FireBullet#2", json!([])),
        call(2000, "F45A.Die#1", json!([])),
        call(2100, "F45A.Die#1", json!([])),
        call(3000, "MessageHandler.NetDestroy", json!([1])),
        call(3000, "MessageHandler.NetDestroy", json!([2])),
        fly(4000, 1, 40.0),
    ];
    let at = |east| json!([east, 7, 500, 45]);
    let expected = [
        json!({"t": 100, "event": "spawn", "id": 1, "kind": "player", "name": "Jet", "owner": "9", "at": at(10)}),
        json!({"t": 200, "event": "move", "to": [[1, at(20)]]}),
        json!({"t": 400, "event": "move", "to": [[1, at(30)]]}),
        json!({"t": 2000, "event": "die", "id": 1, "at": at(30)}),
        json!({"t": 3000, "event": "gone", "id": 1, "at": at(30)}),
    ];
    assert_eq!(events(&rpcs), expected);
}

#[test]
fn a_unit_that_never_moves_stays_where_it_was_made_and_a_missile_has_its_own_order_of_arguments() {
    let motion = json!([vector(5.0, 6.0, 7.0), vector(0.0, 10.0, 0.0), 0, vector(0.0, 99.0, 0.0)]);
    let lines = events(&[
        create(0, 1),
        create(0, 2),
        call(0, "AIGroundUnit.Spawn#1", json!([])),
        call(0, "Missile.SyncShit#2", motion),
        call(1, "Missile.Detonate#2", json!([])),
        call(2, "AIGroundUnit.Die#1", json!([])),
        call(3, "AIGroundUnit.Spawn#1", json!([])),
        call(4, "VTOLLobby.SyncLeaveLobby", json!([])),
    ]);
    assert_eq!(names(&lines), ["spawn", "spawn", "die", "die", "spawn", "gone", "gone"]);
    assert_eq!((&lines[0]["kind"], &lines[0]["at"]), (&json!("ground"), &json!([1, 3, 2, 270])));
    assert_eq!((&lines[1]["kind"], &lines[1]["at"]), (&json!("missile"), &json!([5, 7, 6, 10])));
}

#[test]
fn a_room_gives_its_players_joins_leaves_and_counts_but_no_message() {
    let players =
        json!([{"steamId": "4", "pilotName": "ada", "slot": 0, "team": 1, "entityId": -1}]);
    let info = json!(["duel 1", "Delta", 1, 1, false, true, players]);
    let message = |millis| call(millis, "MatrixRoom.Message", json!([0, 0, 0, true, "c2VjcmV0"]));
    let lines = events(&[
        call(0, "VTOLLobby.UpdateLobbyInfo", info.clone()),
        call(1, "VTOLLobby.UpdateLobbyInfo", info),
        create(1, 1),
        call(2, "MatrixRoom.Joined", json!([0])),
        call(2, "VTOLLobby.LogMessage", json!(["ada joined"])),
        message(5),
        message(6),
        message(7),
        call(900, "MatrixRoom.Left", json!([0, true])),
    ]);
    let ada = json!({"id": "4", "name": "ada", "seat": 0, "team": 1, "entity": null});
    assert_eq!(
        (lines[0]["players"].clone(), &lines[0]["mission"]),
        (json!([ada]), &json!("Delta"))
    );
    let expected = [
        json!({"t": 2, "event": "join", "seat": 0}),
        json!({"t": 5, "event": "messages", "counts": [[0, 1]]}),
        json!({"t": 205, "event": "messages", "counts": [[0, 2]]}),
        json!({"t": 900, "event": "leave", "seat": 0, "dropped": true}),
    ];
    assert_eq!(lines[1..], expected);
}

#[test]
fn what_a_producer_left_behind_goes_when_it_is_back() {
    let info = |millis, is_inside: bool| {
        call(millis, "VTOLLobby.UpdateLobbyInfo", json!(["", "", 0, 0, false, is_inside]))
    };
    let rpcs = [info(0, true), create(0, 1), fly(0, 1, 1.0), info(1, false), info(2, true)];
    assert_eq!(names(&events(&rpcs)), ["lobby", "spawn", "lobby", "gone", "lobby"]);
}

#[test]
fn three_hours_are_thinned_evenly_to_46_positions_a_second() {
    let mut rpcs = Vec::from_iter((1..=100).map(|id| create(0, id)));
    rpcs.extend(
        (0..300).flat_map(|tick| (1..=100).map(move |id| fly(tick * 100, id, tick as f64))),
    );
    let text = replay(3 * 3600 * 1000, &[encode(&rpcs)]);
    let lines = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let moves = Vec::from_iter(lines.filter(|line| line["event"] == "move"));
    assert_eq!(moves.len(), 15);
    for pair in moves.windows(2) {
        let pause = pair[1]["t"].as_u64().unwrap() - pair[0]["t"].as_u64().unwrap();
        assert!((2160..=2161).contains(&pause), "{pause}");
        assert_eq!(pair[1]["to"].as_array().unwrap().len(), 100);
    }
}

#[test]
fn a_scene_that_cannot_be_thinned_ends_at_its_bound() {
    // JSON takes six bytes for each of these.
    let chunk = encode(&vec![call(0, "VTOLLobby.LogMessage", json!(["\u{1}".repeat(600)])); 100]);
    let text = replay(1000, &vec![chunk; 250]);
    assert!((64 << 20..(64 << 20) + 4096).contains(&text.len()), "{}", text.len());
    assert!(text.ends_with("\"event\":\"end\",\"why\":\"full\"}\n"));
}

#[test]
fn malformed_calls_change_nothing_and_a_damaged_chunk_ends_the_scene() {
    let odd = [json!([]), json!(["1"]), json!([null, [], {}, true, 1e300])];
    let calls = ["MessageHandler.NetInstantiate", "MessageHandler.NetDestroy", "F45A.UpdateData#1"];
    let calls = calls.into_iter().chain(["F45A.Die#x", "F45A.Die", "MatrixRoom.Message"]);
    let mut rpcs = vec![create(0, 1)];
    rpcs.extend(calls.flat_map(|name| odd.clone().map(|args| call(0, name, args))));
    assert_eq!(names(&events(&rpcs)), [""; 0]);

    let whole = encode(&[create(0, 1), fly(5, 1, 1.0), fly(9, 1, 2.0)]);
    let text = replay(1000, &[whole[..whole.len() - 1].to_vec(), whole]);
    assert_eq!(text.matches("spawn").count(), 1);
    assert!(text.ends_with("{\"t\":5,\"event\":\"end\",\"why\":\"damaged\"}\n"), "{text}");
}
