//! The spectator with no socket, through which the console follows a stream.

use std::time::Duration;

use crossbeam_channel::RecvTimeoutError;
use muster::admin::scene;
use muster::protocols::liveview::{LiveView, Piece, Tap, TapRefusal, TimedState};
use serde_json::{Value, json};

use super::bench::{Bench, PASSWORD, info, line, opening, rpcs, summary};
use crate::support::{millis, seconds};

fn lobby(id: &str, password: &str, is_private: bool) -> (Bench, usize) {
    let mut bench = Bench::new("");
    let producer = bench.producer(password);
    bench.send(producer, &opening(id, is_private, true));
    bench.wait(millis(20));
    (bench, producer)
}

fn open(bench: &mut Bench, id: &'static str, joins: bool) -> Result<Tap, TapRefusal> {
    let tap = bench
        .simulated
        .control(|control| control.at_handler(move |view: &mut LiveView| view.tap(id, joins)));
    bench.wait(millis(20));
    tap.unwrap()
}

fn log(game: &str, text: &str) -> String {
    line(Some(game), "VTOLLobby.LogMessage", json!([text]))
}

fn heard(bench: &mut Bench, tap: &Tap) -> Vec<String> {
    bench.wait(millis(20));
    let pieces = std::iter::from_fn(|| tap.next(Duration::ZERO).ok());
    Vec::from_iter(pieces.flat_map(|piece| match piece {
        Piece::State(TimedState { chunk, .. }) | Piece::Game(chunk) => {
            rpcs(&chunk).iter().map(summary).collect()
        }
        Piece::List(_) => Vec::new(),
        other => vec![format!("{other:?}")],
    }))
}

/// The scene of lobby 7, which has closed.
fn scene_of(tap: &Tap) -> Vec<Value> {
    let mut out = Vec::new();
    scene::follow(tap, "7", || true, &mut out).unwrap();
    let lines = serde_json::Deserializer::from_slice(&out).into_iter::<Value>().map(Result::unwrap);
    lines.filter(|line| line["event"] != "beat").collect()
}

#[test]
fn a_private_lobby_on_any_shard_gives_its_state_then_its_batches_then_its_end() {
    for id in ["1", "2", "3", "4", "5", "6"] {
        let (mut bench, producer) = lobby(id, PASSWORD, true);
        bench.send(producer, &[opening("other", false, true), log(id, "early")].join("\n"));
        let [tap, other] = [id, "other"].map(|id| open(&mut bench, id, false).unwrap());
        assert_eq!(heard(&mut bench, &tap)[2..], [r#"LogMessage["early"]"#]);
        bench.send(producer, &[log("other", "elsewhere"), log(id, "late")].join("\n"));
        assert_eq!(heard(&mut bench, &tap), [r#"LogMessage["late"]"#]);
        bench.send(producer, &line(None, &format!("VTOLLobby.CloseLobby#{id}"), json!([])));
        assert_eq!(heard(&mut bench, &tap), ["Closed"]);
        assert_eq!(heard(&mut bench, &other)[2..], [r#"LogMessage["elsewhere"]"#]);
        assert_eq!(open(&mut bench, id, false).err(), Some(TapRefusal::NoLobby));
    }
}

#[test]
fn a_tap_waits_out_the_delay() {
    let (mut bench, producer) = lobby("7", &format!("{PASSWORD} 10"), false);
    let tap = open(&mut bench, "7", false).unwrap();
    bench.send(producer, &log("7", "secret"));
    bench.wait(seconds(9));
    assert_eq!(heard(&mut bench, &tap), ["UpdateMissionInfo#7", "UpdateLobbyInfo#7"]);
    bench.wait(seconds(1));
    assert_eq!(heard(&mut bench, &tap), [r#"LogMessage["secret"]"#]);
}

#[test]
fn a_tap_brings_a_producer_in_and_keeps_it_there_until_it_is_let_go_of() {
    let (mut bench, producer) = lobby("7", PASSWORD, false);
    bench.send(producer, &info("7", false, false));
    let tap = open(&mut bench, "7", true).unwrap();
    bench.wait(seconds(1));
    bench.send(producer, &info("7", false, true));
    bench.wait(seconds(20));
    assert_eq!(bench.calls(producer), [json!({"type": "JoinLobby", "lobbyId": "7"})]);
    drop(tap);
    bench.wait(seconds(8));
    assert_eq!(bench.calls(producer), [json!({"type": "LeaveLobby", "lobbyId": "7"})]);
}

#[test]
fn a_tap_that_is_not_read_is_dropped_with_no_gap_and_holds_up_nobody() {
    // The first reaches the bound on pieces, and the second that on bytes.
    for (count, padding, kept) in [(1100, 0, 1000..1024), (300, 60_000, 270..290)] {
        let (mut bench, producer) = lobby("7", PASSWORD, false);
        let [idle, keen] = [(); 2].map(|()| open(&mut bench, "7", false).unwrap());
        heard(&mut bench, &keen);
        let mut sent = Vec::new();
        for index in 0..count {
            let args = json!([index, "x".repeat(padding)]);
            bench.send(producer, &line(Some("7"), "Gun.Fire", args.clone()));
            sent.push(format!("Fire{args}"));
            assert!(heard(&mut bench, &keen) == sent[index..]);
        }
        let got = heard(&mut bench, &idle).split_off(2);
        assert!(kept.contains(&got.len()) && sent.starts_with(&got), "{}", got.len());
        assert_eq!(idle.next(Duration::ZERO), Err(RecvTimeoutError::Disconnected));
    }
}

#[test]
fn there_are_only_so_many_taps() {
    let (mut bench, _) = lobby("7", PASSWORD, false);
    let mut taps = Vec::from_iter((0..32).map(|_| open(&mut bench, "7", false).unwrap()));
    assert_eq!(open(&mut bench, "7", false).err(), Some(TapRefusal::Busy));
    taps.pop();
    assert!(open(&mut bench, "7", false).is_ok());
}

#[test]
fn a_live_scene_takes_its_own_lobbys_calls_from_the_list() {
    let (mut bench, producer) = lobby("7", PASSWORD, false);
    bench.send(producer, &opening("8", false, false));
    let tap = open(&mut bench, "7", false).unwrap();
    let listings = bench
        .simulated
        .control(|control| control.at_handler(|view: &mut LiveView| view.listings()));
    let page = scene::list_streams(&listings.unwrap(), 1);
    assert_eq!((&page["total"], &page["streams"][0]["name"]), (&json!(2), &json!("Lobby 8")));

    let said = |id: &str| line(None, &format!("VTOLLobby.LogMessage#{id}"), json!([id]));
    let close = line(None, "VTOLLobby.CloseLobby#7", json!([]));
    bench.send(producer, &[said("8"), said("7"), close].join("\n"));
    bench.wait(millis(20));
    let lines = scene_of(&tap);
    let events = Vec::from_iter(lines.iter().map(|line| line["event"].as_str().unwrap()));
    assert_eq!(events, ["start", "lobby", "live", "log", "end"]);
    assert_eq!((&lines[3]["text"], &lines[4]["why"]), (&json!("7"), &json!("finished")));
}

#[test]
fn a_scene_opened_in_mid_game_has_wrecks_in_their_places_the_times_of_the_past_and_the_delay() {
    let (mut bench, producer) = lobby("7", &format!("{PASSWORD} 10"), false);
    let at = |x: i32| json!({"x": x, "y": 0, "z": 0});
    let steps = [
        line(
            Some("7"),
            "MessageHandler.NetInstantiate",
            json!([1, "9", "Jet", at(5), at(0), true]),
        ),
        line(Some("7"), "F45A.UpdateData#1", json!([at(800), at(0), at(0), at(0)])),
        line(Some("7"), "F45A.Die#1", json!([])),
        log("7", "splash"),
    ];
    for step in steps {
        bench.send(producer, &step);
        bench.wait(seconds(30));
    }
    let tap = open(&mut bench, "7", false).unwrap();
    bench.send(producer, &line(None, "VTOLLobby.CloseLobby#7", json!([])));
    bench.wait(seconds(11));
    let lines = scene_of(&tap);
    let find = |event: &str| lines.iter().find(|line| line["event"] == event).unwrap();
    let times = ["die", "log", "live"].map(|event| find(event)["t"].as_u64().unwrap() / 1000);
    assert_eq!(times, [60, 90, 110]);
    assert_eq!(
        (&find("die")["at"], &find("live")["delay"]),
        (&json!([800, 0, 0, 0]), &json!(10_000))
    );
}
