use proptest::prelude::*;
use serde_json::{Value, json};

use super::bench::{Bench, Frame, PASSWORD, config, info, line, opening};
use crate::support::simulated::Simulated;
use crate::support::{millis, seconds};

const OPENING: [&str; 2] = ["UpdateMissionInfo#7", "UpdateLobbyInfo#7"];
const NOTHING: [&str; 0] = [];

fn game(name: &str, args: Value) -> String {
    line(Some("7"), name, args)
}

fn live_lobby(password: &str) -> (Bench, usize) {
    let mut bench = Bench::new("");
    let producer = bench.producer(password);
    bench.send(producer, &opening("7", false, true));
    bench.wait(millis(20));
    (bench, producer)
}

fn late_state(bench: &mut Bench) -> Vec<String> {
    bench.wait(millis(20));
    let late = bench.spectator("bob", "7");
    let mut state = bench.heard(late);
    assert_eq!(state.drain(..2).as_slice(), OPENING);
    state
}

#[test]
fn the_list_is_followed_live_and_told_to_newcomers_without_the_join_key() {
    let mut bench = Bench::new("");
    let (early, producer) = (bench.open(), bench.producer(PASSWORD));
    let status = line(None, "VTOLLobby.UpdateLobbyStatus#7", json!([0]));
    let unknown = line(None, "Application.RawLobbySyncDone", json!([true]));
    bench.send(producer, &[opening("7", false, false), "\n{broken".to_owned(), status].join("\n"));
    let expected = [r#"CreateLobby["7"]"#, OPENING[0], OPENING[1], "UpdateLobbyStatus#7[0]"];
    let live = bench.calls(early);
    assert_eq!(Vec::from_iter(live.iter().map(super::bench::summary)), expected);
    assert_eq!(
        (&live[2]["args"][6][0]["pilotName"], &live[2]["args"][10]),
        (&json!("Göran's"), &json!(""))
    );
    for _ in 0..2 {
        let late = bench.open();
        assert_eq!(bench.calls(late), live);
    }
    bench.send(producer, &unknown);
    assert_eq!(bench.heard(early), ["RawLobbySyncDone[true]"]);
    assert_eq!(bench.heard(producer), NOTHING);
}

#[test]
fn a_lobby_closes_with_the_last_producer_that_lists_it() {
    let mut bench = Bench::new("");
    let [first, second] = [(); 2].map(|()| bench.producer(PASSWORD));
    let viewer = bench.open();
    let mut sync = |producer, ids: Value| {
        bench.send(producer, &line(None, "Application.SyncLobbies", json!([ids])));
        let mut heard = bench.heard(viewer);
        heard.sort();
        heard
    };
    assert_eq!(sync(first, json!(["1", "2", "3"])).len(), 3);
    assert_eq!(sync(second, json!(["3", "4", "has space"])), [r#"CreateLobby["4"]"#]);
    assert_eq!(sync(first, json!(["2", "3"])), ["CloseLobby#1[]"]);
    bench.simulated.server.reset(bench.sockets[first].line);
    assert_eq!(bench.heard(viewer), ["CloseLobby#2[]"]);
    bench.send(second, &line(None, "VTOLLobby.CloseLobby#4", json!([])));
    assert_eq!(bench.heard(viewer), ["CloseLobby#4[]"]);
    let late = bench.open();
    assert_eq!(bench.heard(late), [r#"CreateLobby["3"]"#]);
}

#[test]
fn producers_are_told_to_join_and_to_leave_an_idle_lobby_unless_it_is_to_be_recorded() {
    let (mut bench, producer) = live_lobby(PASSWORD);
    let (join, leave) =
        (r#"{"lobbyId":"7","type":"JoinLobby"}"#, r#"{"lobbyId":"7","type":"LeaveLobby"}"#);
    bench.send(producer, &info("7", false, false));
    let viewer = bench.spectator("ada", "7");
    bench.call(viewer, "Application.requestJoinLobby", json!(["7"]));
    bench.send(producer, &info("7", false, true));
    bench.wait(seconds(20));
    assert_eq!(bench.heard(producer), [join]);
    bench.call(viewer, "subscribe", json!(["unknown"]));
    bench.wait(seconds(3));
    assert_eq!(bench.heard(producer), NOTHING);
    bench.wait(seconds(20));
    assert_eq!(bench.heard(producer), [leave]);

    bench.send(producer, &info("7", false, false));
    let recorder = bench.viewer("bob");
    assert_eq!(bench.ask(recorder, "enableRecordLobby", json!(["7"])), ["isRecording#7[true]"]);
    let late = bench.open();
    assert_eq!(bench.heard(late).last().unwrap(), "isRecording#7[true]");
    bench.wait(seconds(62));
    assert_eq!(bench.heard(producer), [join, join]);
    bench.send(producer, &info("7", false, true));
    bench.wait(seconds(90));
    assert_eq!(bench.heard(producer), NOTHING);
}

#[test]
fn the_late_state_holds_what_lives_whatever_its_alias() {
    let (mut bench, producer) = live_lobby(PASSWORD);
    let lines = [
        game("MessageHandler.NetInstantiate#7", json!([1])),
        game("MessageHandler.NetInstantiate#7", json!([2])),
        game("MessageHandler.SetEntityUnitID#7", json!([1, 11])),
        game("MessageHandler.CreateJammer#7", json!([1, "j1"])),
        game("MessageHandler.CreateJammer#7", json!([2, "j2"])),
        game("RadarJammerSync.TMode#j1", json!([0, 1])),
        game("RadarJammerSync.TMode#j2", json!([0, 1])),
        game("RadarJammerSync.TMode#j2", json!([0, 2])),
        game("AIGroundUnit.Spawn#1", json!([])),
        game("F45A.Die#2", json!([])),
        game("F45A.Spawn#2", json!([])),
        game("F45A.Die#2", json!([])),
        game("F45A.AttachEquip#2", json!([30, 0])),
        game("F45A.AttachEquip#2", json!([31, 1])),
        game("F45A.UpdateData#2", json!([])),
        game("VTOLLobby.LogMessage#7", json!(["日"])),
        game("MessageHandler.NetDestroy#7", json!([1])),
    ];
    bench.send(producer, &lines.join("\n"));
    let expected = [
        "NetInstantiate#7[2]",
        r#"CreateJammer#7[2,"j2"]"#,
        "TMode#j2[0,2]",
        "Spawn#2[]",
        "Die#2[]",
        "AttachEquip#2[30,0]",
        "AttachEquip#2[31,1]",
        r#"LogMessage#7["日"]"#,
    ];
    assert_eq!(late_state(&mut bench), expected);
    bench.send(producer, &line(None, "VTOLLobby.SyncLeaveLobby#7", json!([])));
    assert_eq!(late_state(&mut bench), NOTHING);
    bench.send(producer, &[lines[0].clone(), info("7", false, false)].join("\n"));
    assert_eq!(late_state(&mut bench), NOTHING);
}

#[test]
fn endless_spawns_and_destroys_leave_a_bounded_state_with_the_oldest_survivor() {
    let (mut bench, producer) = live_lobby(PASSWORD);
    bench.send(producer, &game("MessageHandler.NetInstantiate#7", json!([0])));
    for entity in 1..=2000 {
        let life = [
            game("MessageHandler.NetInstantiate#7", json!([entity])),
            game("MessageHandler.CreateJammer#7", json!([entity, format!("j{entity}")])),
            game(&format!("RadarJammerSync.TMode#j{entity}"), json!([0, 1])),
            game("MessageHandler.NetDestroy#7", json!([entity])),
            game(&format!("AIAirVehicle.Die#{entity}"), json!([])),
            game("VTOLLobby.LogMessage#7", json!([entity])),
        ];
        bench.send(producer, &life.join("\n"));
    }
    let state = late_state(&mut bench);
    assert_eq!((&*state[0], state.len()), ("NetInstantiate#7[0]", 1 + 500 + 200));

    let crowd = (1..=11_000).map(|entity| game("MessageHandler.NetInstantiate#7", json!([entity])));
    bench.send(producer, &Vec::from_iter(crowd).join("\n"));
    assert_eq!(late_state(&mut bench).len(), 10_000);
}

#[test]
fn whenever_a_spectator_joins_it_gets_each_rpc_once_and_in_order() {
    let (mut bench, producer) = live_lobby(PASSWORD);
    let spectators = [(); 12].map(|()| bench.viewer("ada"));
    let mut random = fastrand::Rng::with_seed(6);
    for number in 0..120 {
        bench.send(producer, &game("MessageHandler.NetInstantiate#7", json!([number])));
        if number % 10 == 0 {
            bench.call(spectators[number / 10], "subscribe", json!(["7"]));
        }
        bench.simulated.wait(millis(random.u64(0..12)));
    }
    let spawns = (0..120).map(|number| format!("NetInstantiate#7[{number}]"));
    let expected = Vec::from_iter(OPENING.map(str::to_owned).into_iter().chain(spawns));
    spectators.into_iter().for_each(|spectator| assert_eq!(bench.heard(spectator), expected));
}

#[test]
fn unknown_rpcs_are_relayed_in_one_frame_and_an_odd_one_does_not_lose_its_batch() {
    let (mut bench, producer) = live_lobby(PASSWORD);
    let spectator = bench.spectator("ada", "7");
    bench.heard(spectator);
    let wrapped =
        r#"{"className":"New","method":"B","args":[],"gameId":"7","type":{"value":"rpcPacket"}}"#;
    let lines = [
        game("New.A#-5", json!(["café", -4294967296_i64, {"k": [null]}])),
        game("日.EncodeError", json!([])),
        line(Some("8"), "New.Elsewhere", json!([])),
        wrapped.replace("rpcPacket", "other"),
        wrapped.to_owned(),
    ];
    bench.send(producer, &lines.join("\r\n"));
    let [Frame::Binary(chunk)] = &bench.frames(spectator)[..] else { panic!("not one frame") };
    let heard = Vec::from_iter(super::bench::rpcs(chunk).iter().map(super::bench::summary));
    assert_eq!(heard, [r#"A#-5["café",-4294967296,{"k":[null]}]"#, "B[]"]);
    assert_eq!(bench.simulated.server.counters().get("rpcs_dropped"), 1);
}

#[test]
fn a_delay_holds_back_batches_the_late_state_and_the_close() {
    let (mut bench, producer) = live_lobby(&format!("{PASSWORD} 10"));
    let (viewer, onlooker) = (bench.viewer("ada"), bench.viewer("eve"));
    assert_eq!(bench.ask(viewer, "subscribe", json!(["7"])), OPENING);
    bench.send(producer, &game("MessageHandler.NetInstantiate#7", json!([1])));
    bench.send(producer, &line(None, "VTOLLobby.LogMessage#7", json!(["ambush"])));
    bench.wait(seconds(5));
    assert_eq!(late_state(&mut bench), NOTHING);
    bench.send(producer, &game("MessageHandler.NetDestroy#7", json!([1])));
    bench.send(producer, &line(None, "VTOLLobby.CloseLobby#7", json!([])));
    bench.wait(seconds(4));
    assert_eq!(bench.heard(viewer), NOTHING);
    bench.wait(seconds(1));
    let first = ["NetInstantiate#7[1]", r#"LogMessage#7["ambush"]"#];
    assert_eq!(
        (bench.heard(viewer), late_state(&mut bench)),
        (first.map(String::from).into(), first.map(String::from).into())
    );
    bench.wait(seconds(5));
    assert_eq!(bench.heard(viewer), ["NetDestroy#7[1]", "CloseLobby#7[]"]);
    assert_eq!(bench.heard(onlooker), ["CloseLobby#7[]"]);
}

#[test]
fn a_viewer_is_closed_only_if_it_answers_neither_kind_of_ping() {
    let mut bench = Bench::new("");
    let [silent, lively, scripted] = [(); 3].map(|()| bench.open());
    (bench.sockets[silent].is_reachable, bench.sockets[silent].runs_script) = (false, false);
    bench.sockets[lively].runs_script = false;
    bench.sockets[scripted].is_reachable = false;
    bench.wait(seconds(29));
    assert_eq!(bench.frames(silent), []);
    bench.wait(seconds(120));
    assert_eq!((bench.frames(silent), bench.frames(lively)), (vec![Frame::Close(1008)], vec![]));
    assert_eq!(bench.frames(scripted), []);
}

#[test]
fn frames_wait_in_order_while_a_viewers_script_is_stopped_but_only_up_to_its_backlog() {
    let (mut bench, producer) = live_lobby(PASSWORD);
    let viewer = bench.spectator("ada", "7");
    let mut ticks_heard_after = |runs_script, numbers: std::ops::Range<u64>| {
        bench.sockets[viewer].runs_script = runs_script;
        bench.wait(seconds(4));
        for number in numbers {
            bench.send(producer, &game("New.Tick", json!([number, "x".repeat(10_000)])));
            bench.wait(seconds(1));
        }
        Vec::from_iter(bench.calls(viewer).iter().filter_map(|call| call["args"][0].as_u64()))
    };
    assert_eq!(ticks_heard_after(true, 0..1), [0]);
    // A browser would stop answering pings if it were sent this much.
    assert!(ticks_heard_after(false, 1..70).is_empty());
    assert_eq!(ticks_heard_after(true, 70..71), Vec::from_iter(1..71));
    let overflow = ticks_heard_after(false, 0..120);
    assert!(overflow.len() >= 100 && overflow.iter().copied().eq(0..overflow.len() as u64));
}

#[test]
fn a_missions_ids_cannot_break_out_of_the_viewers_image_tag() {
    let (mut bench, producer) = live_lobby(PASSWORD);
    let early = bench.viewer("ada");
    for (sent, shown) in [
        (json!("Pilot's Day 1.6 (Île)"), json!("Pilot's Day 1.6 (Île)")),
        (json!("\"><b>$`%Id%../\\"), json!("___b__`_Id_..__")),
        (json!(["\"><b>"]), Value::Null),
    ] {
        let args = |id: &Value| json!(["<Name>", id, id, id, "akutan", true]);
        bench.send(producer, &line(None, "VTOLLobby.UpdateMissionInfo#7", args(&sent)));
        bench.wait(millis(20));
        for socket in [early, bench.open(), bench.spectator("bob", "7")] {
            let calls = bench.calls(socket);
            let mission = calls.iter().find(|call| call["method"] == "UpdateMissionInfo");
            assert_eq!(mission.unwrap()["args"], args(&shown));
        }
    }
}

#[test]
fn frames_that_wait_for_stopped_scripts_count_towards_the_cores_budget() {
    let config = config("[limits]\nbuffer_megabytes = 1\nexempt_addresses = [\"192.0.2.1\"]");
    let mut bench = Bench { simulated: Simulated::new(&config), sockets: Vec::new() };
    let (producer, lively) = (bench.producer(PASSWORD), bench.open());
    let stopped = [(); 12].map(|()| bench.open());
    bench.wait(seconds(2));
    stopped.iter().for_each(|&one| bench.sockets[one].runs_script = false);
    bench.wait(seconds(4));
    for number in 0..40 {
        bench.send(producer, &line(None, "New.Tick", json!([number, "x".repeat(10_000)])));
        bench.wait(millis(100));
    }
    let is_open = |one: &&usize| !bench.simulated.server.is_closed(bench.sockets[**one].line);
    // Each of the two cores has room for two of them.
    let open_count = stopped.iter().filter(is_open).count();
    assert!((2..=4).contains(&open_count), "{open_count}");
    assert_eq!(bench.calls(lively).len(), 40);
}

#[test]
fn a_lobbys_counts_cannot_carry_markup() {
    let (mut bench, producer) = live_lobby(PASSWORD);
    let viewer = bench.viewer("ada");
    let args = json!(["a", "b", "<b>", ["<b>"], false, true, [], "", ""]);
    bench.send(producer, &line(None, "VTOLLobby.UpdateLobbyInfo#7", args));
    bench.wait(millis(20));
    let calls = bench.calls(viewer);
    let info = calls.iter().rfind(|call| call["method"] == "UpdateLobbyInfo").unwrap();
    assert_eq!([&info["args"][2], &info["args"][3]], [&json!("_b_"), &Value::Null]);
}

#[test]
fn a_stalled_core_delays_rpcs_but_loses_none() {
    for stalled in 0..2 {
        let (mut bench, _) = live_lobby(PASSWORD);
        let producers = [(); 2].map(|()| bench.producer(PASSWORD));
        let producer =
            producers.into_iter().find(|&one| bench.sockets[one].line.0 != stalled).unwrap();
        let spectators = [(); 2].map(|()| {
            bench.open();
            bench.spectator("ada", "7")
        });
        assert_ne!(bench.sockets[spectators[0]].line.0, bench.sockets[spectators[1]].line.0);
        spectators.into_iter().for_each(|spectator| assert_eq!(bench.heard(spectator), OPENING));
        bench.simulated.server.set_stalled(stalled, true);
        for number in 0..100 {
            bench.send(producer, &game("New.Tick", json!([number, "x".repeat(8000)])));
            bench.simulated.wait(millis(20));
        }
        bench.simulated.server.set_stalled(stalled, false);
        bench.wait(millis(100));
        for spectator in spectators {
            let numbers =
                bench.calls(spectator).into_iter().map(|call| call["args"][0].as_u64().unwrap());
            assert!(numbers.eq(0..100));
        }
    }
}

#[test]
fn a_core_that_stalls_for_long_loses_its_spectators_and_others_miss_nothing() {
    let (mut bench, _) = live_lobby(PASSWORD);
    // The lobby is on the second shard.
    bench.simulated.shards = 1..2;
    let (producer, awake) = (bench.producer(PASSWORD), bench.spectator("ada", "7"));
    bench.simulated.shards = 0..1;
    let asleep = bench.spectator("bob", "7");
    assert_eq!([awake, asleep].map(|one| bench.heard(one)), [OPENING; 2]);
    bench.simulated.server.set_stalled(0, true);
    for number in 0..120 {
        bench.send(producer, &game("New.Tick", json!([number, "x".repeat(250_000)])));
        bench.wait(millis(20));
    }
    let numbers = bench.calls(awake).into_iter().map(|call| call["args"][0].as_u64().unwrap());
    assert!(numbers.eq(0..120));
    let opened = ["8", "9"].into_iter().map(|lobby| opening(lobby, false, true));
    opened.for_each(|lines| bench.send(producer, &lines));
    bench.wait(millis(20));
    bench.simulated.server.set_stalled(0, false);
    bench.wait(millis(100));
    assert!(bench.simulated.server.is_closed(bench.sockets[asleep].line));
    let newcomer = bench.open();
    let created = bench.heard(newcomer).into_iter().filter(|call| call.starts_with("CreateLobby"));
    assert_eq!(created.count(), 3);
}

#[test]
fn a_producer_that_a_stalled_core_holds_back_is_not_closed_for_its_silence() {
    let mut held_count = 0;
    for stalled in 0..2 {
        let (mut bench, _) = live_lobby(PASSWORD);
        let producers = [(); 2].map(|()| bench.producer(PASSWORD));
        let producer =
            producers.into_iter().find(|&one| bench.sockets[one].line.0 != stalled).unwrap();
        bench.simulated.server.set_stalled(stalled, true);
        for number in 0..100 {
            bench.send(producer, &game("New.Tick", json!([number, "x".repeat(8000)])));
        }
        bench.wait(seconds(70));
        held_count += bench.simulated.server.unread_count(bench.sockets[producer].line);
        bench.simulated.server.set_stalled(stalled, false);
        bench.wait(seconds(1));
        assert!(!bench.simulated.server.is_closed(bench.sockets[producer].line));
    }
    assert!(held_count > 0);
}

fn any_argument() -> impl Strategy<Value = Value> {
    prop_oneof![
        Just(json!("7")),
        Just(json!(["7", 7, null])),
        Just(json!(null)),
        any::<bool>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        ".{0,12}".prop_map(Value::from),
    ]
}

#[test]
fn no_arguments_break_the_server() {
    const NAMES: [&str; 21] = [
        "Application.CreateLobby",
        "Application.SyncLobbies",
        "VTOLLobby.UpdateLobbyInfo#7",
        "VTOLLobby.CloseLobby#7",
        "VTOLLobby.ConnectionResult#7",
        "MessageHandler.NetInstantiate#7",
        "MessageHandler.NetDestroy#7",
        "MessageHandler.CreateJammer#7",
        "RadarJammerSync.TMode#7",
        "F45A.AttachEquip#7",
        "MatrixRoom.Left",
        "subscribe",
        "enableRecordLobby",
        "requestReplayLobbies",
        "replayGame",
        "kickUser",
        "adminSetUserScopes",
        "adminSearchUsers",
        "setAlphaKey",
        "Application.requestJoinPrivateLobby",
        "Application.genNewAlphaKey",
    ];
    let (mut bench, producer) = live_lobby(PASSWORD);
    let mut runner = proptest::test_runner::TestRunner::deterministic();
    let calls = (0..NAMES.len(), prop::collection::vec(any_argument(), 0..8), any::<bool>());
    for _ in 0..10 {
        let viewer = bench.viewer("ada");
        for _ in 0..100 {
            let (index, args, is_in_game) =
                proptest::strategy::ValueTree::current(&calls.new_tree(&mut runner).unwrap());
            match index {
                ..11 => bench
                    .send(producer, &line(is_in_game.then_some("7"), NAMES[index], args.into())),
                _ => bench.call(viewer, NAMES[index], args.into()),
            }
            bench.wait(millis(10));
        }
    }
    bench.send(producer, &opening("8", false, true));
    let spectator = bench.spectator("ada", "8");
    assert_eq!(bench.heard(spectator), ["UpdateMissionInfo#8", "UpdateLobbyInfo#8"]);
}

#[test]
fn a_delay_that_overflows_leaves_out_movement_but_keeps_the_state() {
    let (mut bench, producer) = live_lobby(&format!("{PASSWORD} 10"));
    let bulk = game("New.Tick", json!(["x".repeat(3 << 20)]));
    for _ in 0..23 {
        bench.send(producer, &bulk);
        bench.wait(millis(20));
    }
    bench.send(producer, &game("MessageHandler.NetInstantiate#7", json!([1])));
    bench.wait(seconds(11));
    assert_eq!(bench.simulated.server.counters().get("rpcs_dropped"), 1);
    assert_eq!(late_state(&mut bench), ["NetInstantiate#7[1]"]);
}
