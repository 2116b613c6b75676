use std::time::Duration;

use muster::server::{NodeParameters, Role as Start};
use muster::store::Store;
use muster_model::{CatalogueChange, Moderation, Recording, Role, query};
use serde_json::{Value, json};

use super::bench::{Bench, Frame, PASSWORD, eventually, info, line, opening, rpcs, summary};
use crate::support::simulated::{Simulated, seed};
use crate::support::{millis, seconds};

/// One of 70 s, with a tick every 10 s.
fn recorded(config: &str) -> (Bench, Value, tempfile::TempDir) {
    let directory = tempfile::tempdir().unwrap();
    let mut bench = Bench::in_directory(config, Some(directory.path()));
    let producer = bench.producer(PASSWORD);
    let spawn = line(Some("7"), "MessageHandler.NetInstantiate#7", json!([1]));
    bench.send(producer, &[opening("7", false, false), spawn, info("7", false, true)].join("\n"));
    for tick in 1..=7 {
        bench.wait(seconds(10));
        bench.send(producer, &line(Some("7"), "New.Tick", json!([tick])));
    }
    bench.send(producer, &info("7", false, false));
    let info = bench.recordings(1, "").remove(0);
    assert_eq!(
        bench.calls(producer)[0],
        json!({"type": "LobbyReplayId", "lobbyId": "7", "replayId": info["recordingId"]})
    );
    (bench, info, directory)
}

pub fn data_path(info: &Value) -> String {
    format!(
        "/api/storage/read_unzip/?key=recordings%2F{}.vtgr&file=data.bin",
        info["recordingId"].as_str().unwrap()
    )
}

fn replay_frames(bench: &mut Bench, viewer: usize, info: &Value) -> (Vec<Value>, Vec<Vec<u8>>) {
    bench.call(viewer, "replayGame", json!([info["recordingId"]]));
    let (mut calls, mut bodies) = (Vec::new(), Vec::new());
    for frame in bench.frames(viewer) {
        match frame {
            Frame::Text(text) => calls.push(serde_json::from_str(&text).unwrap()),
            Frame::Binary(bytes) => bodies.push(bytes.strip_prefix(b"REPLAY").unwrap().to_vec()),
            other => panic!("{other:?} came"),
        }
    }
    (calls, bodies)
}

#[test]
fn todays_viewer_gets_the_header_and_then_thirty_second_chunks_over_http() {
    let (mut bench, info, _directory) = recorded("");
    for (key, value) in
        [("lobbyName", "Lobby 7"), ("hostName", "Hosty"), ("map", "akutan"), ("lobbyId", "7")]
    {
        assert_eq!(info[key], value);
    }
    assert_eq!(
        (&info["duration"], &info["metadata"]["totalPackets"]),
        (&json!(70_000), &json!(11))
    );
    let viewer = bench.viewer("ada");
    let (calls, bodies) = replay_frames(&mut bench, viewer, &info);
    let (header, data) = (&calls[0]["args"][0], bench.get(&data_path(&info)).body);
    assert_eq!(
        (&calls[0]["method"], &header["id"]),
        (&json!("replayHeader"), &info["recordingId"])
    );
    assert_eq!(
        (summary(&calls[1]), bodies.len()),
        (format!("expectReplaySize[{}]", data.len()), 0)
    );

    let start = info["startTime"].as_i64().unwrap();
    let chunks = Vec::from_iter(header["chunks"].as_array().unwrap().iter().map(|chunk| {
        let [offset, length] = ["start", "length"].map(|key| chunk[key].as_u64().unwrap() as usize);
        let timed = |call: &Value| {
            format!("{}@{}", summary(call), (call["timestamp"].as_i64().unwrap() - start) / 1000)
        };
        Vec::from_iter(rpcs(&data[offset..offset + length]).iter().map(timed)).join(" ")
    }));
    let expected = [
        "UpdateMissionInfo#7@0 UpdateLobbyInfo#7@0 NetInstantiate#7[1]@0 Tick[1]@10 Tick[2]@20",
        "Tick[3]@30 Tick[4]@40 Tick[5]@50",
        "Tick[6]@60 Tick[7]@70 UpdateLobbyInfo#7@70",
    ];
    assert_eq!(chunks, expected);

    let early = bench.start_request(&format!("GET {}", data_path(&info)), "", "");
    bench.wait(millis(400));
    assert!(
        bench.simulated.server.read(early).ends_with(b"\r\n\r\n"),
        "the body waits for the header"
    );
}

#[test]
fn ids_that_are_in_the_catalogue_already_are_listed_harmless() {
    let directory = tempfile::tempdir().unwrap();
    let info = |id| json!({"missionId": id, "campaignId": id, "workshopId": id, "type": id});
    let recording = Recording {
        id: uuid::Uuid::from_u128(1),
        match_id: None,
        started_millis: 0,
        visible_millis: 0,
        is_private: false,
        lobby_name: String::new(),
        host_name: String::new(),
        player_names: Vec::new(),
        info: info("a b\"><").to_string(),
    };
    let mut store = Store::open(directory.path()).unwrap();
    assert!(
        store.answer_all(&[query::Catalogue(CatalogueChange::Add(recording)).into()])[0].is_ok()
    );
    let role = Start::Alone(Box::new(seed(store, &["ada"])), None);
    let simulated = Simulated::with_shards("", 2, |own| NodeParameters { role, ..own });
    let mut bench = Bench { simulated, sockets: Vec::new() };
    assert_eq!(bench.recordings(1, ""), [info("a b___")]);
    let viewer = bench.viewer("ada");
    bench.call(viewer, "requestReplayLobbies", json!([]));
    assert_eq!(bench.calls(viewer)[0]["args"][0], info("a b___"));
}

#[test]
fn older_viewers_get_the_body_in_frames() {
    let (mut bench, info, _directory) = recorded("[liveview]\nviewer = \"slices\"");
    let (data, viewer) = (bench.get(&data_path(&info)).body, bench.viewer("ada"));
    let (calls, bodies) = replay_frames(&mut bench, viewer, &info);
    assert_eq!((calls.len(), bodies.concat()), (2, data.clone()));

    assert_eq!(bench.ask(viewer, "setAlphaKey", json!(["unknown"])), ["alphaAuthResult[false]"]);
    let (calls, bodies) = replay_frames(&mut bench, viewer, &info);
    assert_eq!((summary(&calls[0]), bodies.concat()), ("expectChunks[3]".to_owned(), data));
    assert_eq!(Vec::from_iter(bodies.iter().map(|chunk| rpcs(chunk).len())), [5, 3, 3]);
    assert!(bench.ask(viewer, "replayGame", json!([uuid::Uuid::max()])).is_empty());
}

#[test]
fn downloads_take_ranges_and_name_what_is_missing() {
    let (mut bench, info, directory) = recorded("");
    let id = info["recordingId"].as_str().unwrap();
    let (file, path) = (
        directory.path().join(format!("recordings/{id}.vtgr")),
        format!("/api/replay/recordings/{id}/a.vtgr"),
    );
    assert_eq!(bench.get(&path).body, std::fs::read(&file).unwrap());
    for path in [&path, &data_path(&info)] {
        let (whole, size) = (bench.get(path), bench.get(path).body.len());
        assert_eq!(whole.header("Access-Control-Allow-Origin"), Some("*"));
        let part = bench.http(&format!("GET {path}"), "Range: bytes=10-19\r\n", "");
        assert_eq!((part.status, &part.body[..]), (206, &whole.body[10..20]));
        assert_eq!(part.header("Content-Range").unwrap(), format!("bytes 10-19/{size}"));
        assert_eq!(
            bench.http(&format!("GET {path}"), "Range: bytes=-5\r\n", "").body,
            whole.body[size - 5..]
        );
        assert_eq!(bench.http(&format!("GET {path}"), "Range: bytes=99999-\r\n", "").status, 416);
        let head = bench.http(&format!("HEAD {path}"), "", "");
        assert_eq!(
            (head.header("Content-Length").unwrap(), head.body.len()),
            (&*size.to_string(), 0)
        );
    }
    std::fs::remove_file(file).unwrap();
    let unknown = uuid::Uuid::max().to_string();
    for (path, status) in [
        (path.clone(), 404),
        (path.replace(id, &unknown), 400),
        (data_path(&info).replace(id, &unknown), 404),
        (data_path(&info).replace(id, "../muster"), 404),
        (data_path(&info).replace("&file=data.bin", ""), 400),
        ("/api/workshop/mission?workshopId=1&missionId=m".to_owned(), 200),
        ("/api/workshop/mission?workshopId=1".to_owned(), 400),
        ("/api/workshop/map/1/m/0".to_owned(), 404),
        ("/lobbies".to_owned(), 404),
    ] {
        assert_eq!(bench.get(&path).status, status, "{path}");
    }
}

#[test]
fn the_catalogue_is_searched_by_names_and_time() {
    let (mut bench, info, _directory) = recorded("");
    let (viewer, start) = (bench.open(), info["startTime"].as_i64().unwrap());
    bench.heard(viewer);
    for (filters, is_found) in [
        (json!([null, null, null, null, 0, 0]), true),
        (json!([info["recordingId"]]), true),
        (json!([null, "BY 7", "göran's", "host", start, start]), true),
        (json!(["other"]), false),
        (json!([null, "L_bby"]), false),
        (json!([null, null, "hosty"]), false),
        (json!([null, null, null, "x' OR 1 --"]), false),
        (json!([null, null, null, null, start + 1]), false),
        (json!([null, null, null, null, null, start - 1]), false),
    ] {
        bench.call(viewer, "requestReplayLobbies", filters.clone());
        let found = Vec::from_iter(bench.calls(viewer).iter().map(|call| call["args"][0].clone()));
        assert_eq!(found, Vec::from_iter(is_found.then(|| info.clone())), "{filters}");
    }
}

#[test]
fn the_list_spans_pages_and_a_search_gives_the_newest_hundred() {
    let directory = tempfile::tempdir().unwrap();
    let mut bench = Bench::in_directory("", Some(directory.path()));
    let producer = bench.producer(PASSWORD);
    for lobby in 0..105 {
        bench.send(
            producer,
            &[opening(&lobby.to_string(), false, true), info(&lobby.to_string(), false, false)]
                .join("\n"),
        );
        bench.wait(millis(lobby % 2));
    }
    let (all, viewer) = (bench.recordings(105, ""), bench.open());
    assert!(all.is_sorted_by_key(|info| -info["startTime"].as_i64().unwrap()));
    bench.heard(viewer);
    bench.call(viewer, "requestReplayLobbies", json!([]));
    assert!(bench.calls(viewer).iter().map(|call| &call["args"][0]).eq(&all[..100]));
}

#[test]
fn a_recording_that_was_ever_private_is_for_moderators_and_a_long_one_is_split() {
    let directory = tempfile::tempdir().unwrap();
    let mut bench = Bench::in_directory("", Some(directory.path()));
    bench.simulated.moderate("ada", Moderation::Grant(Role::Moderator));
    let producer = bench.producer(PASSWORD);
    let spawn = line(Some("7"), "MessageHandler.NetInstantiate#7", json!([1]));
    bench.send(
        producer,
        &[opening("7", false, true), spawn, info("7", true, true), info("7", false, true)]
            .join("\n"),
    );
    bench.wait(seconds(3 * 3600 + 10));
    bench.send(producer, &info("7", false, false));
    let cookie = format!("Cookie: user_token={}\r\n", bench.token("ada"));
    let [public, private] = &bench.recordings(2, &cookie)[..] else { unreachable!() };
    assert_eq!(bench.recordings(1, "")[0], *public);
    assert_eq!(summary(&rpcs(&bench.get(&data_path(public)).body)[2]), "NetInstantiate#7[1]");

    let (request, other) = (
        format!("GET {}", data_path(private)),
        format!("Cookie: user_token={}\r\n", bench.token("eve")),
    );
    assert_eq!(
        ["", &other, &cookie].map(|headers| bench.http(&request, headers, "").status),
        [404, 404, 200]
    );
    let [eve, ada] = ["eve", "ada"].map(|name| bench.viewer(name));
    assert_eq!(
        [eve, ada].map(|one| bench.ask(one, "replayGame", json!([private["recordingId"]])).len()),
        [0, 2]
    );
}

#[test]
fn a_recording_is_hidden_until_the_delay_of_any_of_its_producers_has_run_out() {
    let directory = tempfile::tempdir().unwrap();
    let mut bench = Bench::in_directory("", Some(directory.path()));
    let [prompt, delayed] =
        [PASSWORD, &format!("{PASSWORD} 10")].map(|password| bench.producer(password));
    bench.send(prompt, &opening("7", false, false));
    bench.send(delayed, &[info("7", false, true), info("7", false, false)].join("\n"));
    eventually(|| {
        bench.simulated.server.advance(Duration::ZERO);
        let files = std::fs::read_dir(directory.path().join("recordings")).unwrap();
        let kinds = Vec::from_iter(
            files.map(|entry| entry.unwrap().path().extension().unwrap().to_owned()),
        );
        (kinds == ["vtgr"]).then_some(())
    });
    bench.wait(seconds(9));
    assert_eq!(bench.get("/api/replay/recordings").json(), json!([]));
    bench.wait(seconds(1));
    assert_eq!(bench.get("/api/replay/recordings").json()[0]["lobbyId"], "7");
}

#[test]
fn a_recording_that_the_disk_refused_is_begun_again() {
    let directory = tempfile::tempdir().unwrap();
    let mut bench = Bench::in_directory("", Some(directory.path()));
    let (producer, recordings) = (bench.producer(PASSWORD), directory.path().join("recordings"));
    std::fs::remove_dir(&recordings).unwrap();
    bench.send(producer, &opening("7", false, true));
    let mut start_count = 0;
    eventually(|| {
        bench.wait(seconds(10));
        start_count +=
            bench.calls(producer).iter().filter(|one| one["type"] == "LobbyReplayId").count();
        (start_count >= 2).then_some(())
    });
    std::fs::create_dir(&recordings).unwrap();
    eventually(|| {
        bench.wait(seconds(10));
        std::fs::read_dir(&recordings).unwrap().next()
    })
    .unwrap();
    bench.send(producer, &info("7", false, false));
    assert_eq!(bench.recordings(1, "")[0]["metadata"]["errored"], false);
}
