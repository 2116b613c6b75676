use muster::matrix::Channel::{Reliable, Unreliable};
use muster::server::Config;
use muster_model::{Moderation, OperatorCommand, PlayerOrder, Role};
use serde_json::json;

use super::bench::{Bench, rpcs, summary};
use super::replays::data_path;
use crate::support::simulated::Line;
use crate::support::{millis, seconds};

/// Returns ada's lobby connection, and both players in the room.
fn play(bench: &mut Bench) -> (Line, [usize; 2]) {
    let simulated = &mut bench.simulated;
    let lines = ["ada", "bob"].map(|name| simulated.log_in_by_token(name));
    lines.iter().for_each(|&line| simulated.send(line, "c.matchmaking.join_queue duel"));
    let gamers = lines.map(|line| {
        let ticket = simulated.new_ticket(line).unwrap();
        simulated.enter(&ticket)
    });
    (lines[0], gamers)
}

fn leave(bench: &mut Bench, gamers: [usize; 2]) {
    let now = bench.simulated.server.now();
    gamers.into_iter().for_each(|gamer| bench.simulated.network.gamers[gamer].client.close(now));
    bench.wait(seconds(4));
}

fn cookie(bench: &mut Bench, name: &str) -> String {
    format!("Cookie: user_token={}\r\n", bench.token(name))
}

fn queue(keys: &str) -> String {
    format!("[[queues]]\nid = 1\nname = \"duel\"\nready_seconds = 0\n{keys}")
}

#[test]
fn a_room_is_watched_with_a_delay_and_its_result_names_its_recording() {
    let (directory, config) = (
        tempfile::tempdir().unwrap(),
        queue(
            "record = true\nspectate = true\nspectator_delay_seconds = 3\npublic_messages = true",
        ),
    );
    let mut bench = Bench::in_directory(&config, Some(directory.path()));
    let viewer = bench.viewer("eve");
    let (ada, gamers) = play(&mut bench);
    let listing = bench.calls(viewer);
    let id = listing[0]["args"][0].as_str().unwrap();
    assert_eq!(
        (&listing[2]["args"][0], &listing[2]["args"][6][1]["pilotName"]),
        (&json!("duel 1"), &json!("bob"))
    );
    assert_eq!(bench.ask(viewer, "subscribe", json!([id])).len(), 2);

    bench.simulated.say(gamers[0], Reliable, b"\0\0\xff\xfeall");
    bench.wait(millis(100));
    bench.simulated.say(gamers[1], Unreliable, b"\x02\0one");
    bench.wait(seconds(2));
    assert!(bench.heard(viewer).iter().all(|call| !call.starts_with("Message")));
    leave(&mut bench, gamers);
    let messages = [
        format!(r#"Message#{id}[0,0,0,true,"//5hbGw="]"#),
        format!(r#"Message#{id}[1,2,0,false,"b25l"]"#),
    ];
    let heard = bench.heard(viewer);
    assert!(
        heard.windows(2).any(|pair| pair == messages)
            && heard.last().unwrap().starts_with("CloseLobby"),
        "{heard:?}"
    );

    let info = bench.recordings(1, "").remove(0);
    let recorded = Vec::from_iter(rpcs(&bench.get(&data_path(&info)).body).iter().map(summary));
    let methods =
        Vec::from_iter(recorded.iter().map(|call| call.split('#').next().unwrap())).join(" ");
    assert_eq!(
        methods,
        "UpdateMissionInfo UpdateLobbyInfo UpdateLobbyStatus NetInstantiate NetInstantiate \
         Joined LogMessage Joined LogMessage Message Message Left LogMessage Left LogMessage"
    );
    assert_eq!(recorded[9..11], messages);
    let link = format!("s.rating.replay 1\t{}", info["recordingId"].as_str().unwrap());
    let history = bench.simulated.ask(ada, "c.rating.list_results");
    assert!(history.contains(&link), "{history:?}");
}

#[test]
fn a_late_spectator_of_a_room_gets_an_aircraft_for_each_player_and_the_log() {
    let mut bench = Bench::new(&queue("spectate = true"));
    let viewer = bench.viewer("eve");
    let (_, gamers) = play(&mut bench);
    let id = bench.calls(viewer)[0]["args"][0].clone();
    bench.simulated.network.gamers[gamers[1]].client.close(bench.simulated.server.now());
    bench.wait(seconds(1));
    bench.call(viewer, "subscribe", json!([id]));
    let state = bench.calls(viewer);
    let arguments_of = |method: &str| {
        Vec::from_iter(
            state.iter().filter(|call| call["method"] == method).map(|call| &call["args"]),
        )
    };
    let (info, aircraft) = (arguments_of("UpdateLobbyInfo")[0], arguments_of("NetInstantiate"));
    assert!(info[2].as_u64() < info[3].as_u64(), "the viewer greys out a full lobby");
    let players = info[6].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(aircraft.iter().map(|args| (&args[0], &args[1]))),
        Vec::from_iter(players.iter().map(|player| (&player["entityId"], &player["steamId"])))
    );
    assert_ne!(aircraft[0][3], aircraft[1][3]);
    let log = Vec::from_iter(arguments_of("LogMessage").into_iter().map(|args| &args[0]));
    assert_eq!(log, ["ada joined", "bob joined", "bob left"]);
}

#[test]
fn a_room_is_listed_only_if_its_queue_says_so() {
    for keys in ["", "record = true"] {
        let mut bench = Bench::new(&queue(keys));
        let viewer = bench.open();
        play(&mut bench);
        assert!(bench.heard(viewer).is_empty());
    }
    assert!(
        Config::parse(&queue("host = \"player\"\nrecord = true"))
            .unwrap_err()
            .contains("need host")
    );
}

#[test]
fn spectators_get_team_and_direct_messages_only_if_the_queue_opens_them_and_has_a_delay() {
    for (keys, count) in [
        ("", 1),
        ("spectator_delay_seconds = 1", 1),
        ("public_messages = true", 1),
        ("public_messages = true\nspectator_delay_seconds = 1", 3),
    ] {
        let mut bench = Bench::new(&queue(&format!("spectate = true\n{keys}")));
        let viewer = bench.viewer("eve");
        let (_, gamers) = play(&mut bench);
        let id = bench.calls(viewer)[0]["args"][0].clone();
        bench.call(viewer, "subscribe", json!([id]));
        for message in [b"\0\0all", b"\x01\0own", b"\x02\x01one"] {
            bench.simulated.say(gamers[0], Reliable, message);
        }
        leave(&mut bench, gamers);
        let mut heard = bench.heard(viewer);
        heard.retain(|call| call.starts_with("Message"));
        assert!(heard.len() == count && heard[0].contains("YWxs"), "{keys}: {heard:?}");
    }
}

#[test]
fn the_recording_of_a_room_is_for_its_players_and_staff() {
    let directory = tempfile::tempdir().unwrap();
    let mut bench = Bench::in_directory(&queue("record = true"), Some(directory.path()));
    let (_, gamers) = play(&mut bench);
    bench.simulated.say(gamers[0], Reliable, b"\x02\x01one");
    leave(&mut bench, gamers);
    let [player, other] = ["bob", "eve"].map(|name| cookie(&mut bench, name));
    let info = bench.recordings(1, &player).remove(0);
    let entry = format!("GET {}", data_path(&info));
    let file = format!("GET /api/replay/recordings/{}/x", info["recordingId"].as_str().unwrap());
    let recorded = rpcs(&bench.http(&entry, &player, "").body);
    assert!(recorded.iter().any(|call| call["args"][4] == "b25l"));
    for headers in ["", &other] {
        bench.recordings(0, headers);
        assert_eq!([&entry, &file].map(|line| bench.http(line, headers, "").status), [404, 400]);
    }

    bench.simulated.moderate("ada", Moderation::Grant(Role::Admin));
    let (token, key, guest) = (bench.token("ada"), "a-key-for-a-guest-of-ada", bench.open());
    bench.ask(guest, "Application.genNewAlphaKey", json!([key, token]));
    bench.call(guest, "setAlphaKey", json!([key]));
    assert!(bench.heard(guest).contains(&"alphaAuthResult[true]".to_owned()));
    let viewers = [guest, bench.viewer("eve"), bench.viewer("bob")];
    let found = viewers.map(|one| bench.ask(one, "requestReplayLobbies", json!([])).len());
    assert_eq!(found, [0, 0, 1]);
    bench.simulated.moderate("eve", Moderation::Grant(Role::Moderator));
    assert_eq!(bench.http(&entry, &other, "").status, 200);
}

#[test]
fn an_erased_name_leaves_a_running_room_and_the_catalogue() {
    let (directory, keys) =
        (tempfile::tempdir().unwrap(), "record = true\nspectate = true\npublic_messages = true");
    let mut bench = Bench::in_directory(&queue(keys), Some(directory.path()));
    let (_, gamers) = play(&mut bench);
    bench.simulated.order("ada", PlayerOrder::Erase).unwrap();
    bench.wait(seconds(1));
    let (token, viewer) = (bench.token("eve"), bench.open());
    let id = bench.calls(viewer)[0]["args"][0].clone();
    bench.call(viewer, "setUser", json!([token]));
    bench.call(viewer, "subscribe", json!([id]));
    let (state, newcomer) = (json!(bench.calls(viewer)).to_string(), bench.open());
    let lobbies =
        bench.simulated.operate(OperatorCommand::ListLobbyOverviews { skipped: 0 }).unwrap();
    assert!(state.contains("/erased/1 joined"), "{state}");
    for shown in [state, json!(bench.calls(newcomer)).to_string(), json!(lobbies).to_string()] {
        assert!(shown.contains("/erased/1") && !shown.contains("\"ada"), "{shown}");
    }

    leave(&mut bench, gamers);
    let names = |bench: &mut Bench| {
        let info = bench.recordings(1, "").remove(0);
        [0, 1].map(|seat| info["metadata"]["players"][seat]["name"].clone())
    };
    assert_eq!(names(&mut bench), ["/erased/1", "bob"]);
    let searcher = bench.viewer("eve");
    let search = json!(["", "", "bob"]);
    assert_eq!(bench.ask(searcher, "requestReplayLobbies", search.clone()).len(), 1);
    bench.simulated.order("bob", PlayerOrder::Erase).unwrap();
    assert_eq!(names(&mut bench), ["/erased/1", "/erased/2"]);
    assert_eq!(bench.ask(searcher, "requestReplayLobbies", search).len(), 0);
}
