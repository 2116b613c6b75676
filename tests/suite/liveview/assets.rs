//! The viewer's own files, and the game's maps, missions and previews.

use std::io::Read;
use std::os::unix::fs::symlink;

use serde_json::json;
use tempfile::TempDir;

use super::bench::{Answer, Bench};

const MISSION: &str = "\u{feff}CustomScenario\r\n{\r\n\tscenarioName = Dawn = \"Patrol\"\r\n\
    \tcampaignID = coast\r\n\tmapID = Bay\r\n\tnotes = \r\n\
    UNITS\n{\nUnitSpawner\n{\nunitInstanceID = 4\nunitID = MultiplayerSpawn\n\
    UnitFields\n{\nunitID = inner\n}\n}\nUnitSpawner\n{\nunitID = Tank\nunitInstanceID = 9\n}\n}\n\
    WAYPOINTS\n{\nbullseyeID = 2\nWAYPOINT\n{\nid = 2\nname = 12\nglobalPoint = (1.5, -2, 3E+02)\n}\n\
    WAYPOINT\n{\nid = 3\nglobalPoint = (1, NaN, 3)\n}\n}\n}\n";

/// Both directories are `served`, and `secret.png` lies beside it.
fn serving(files: &[(&str, &[u8])]) -> (Bench, TempDir) {
    let directory = tempfile::tempdir().unwrap();
    let root = directory.path().join("served");
    for (name, bytes) in files.iter().chain(&[("../secret.png", &b"secret"[..])]) {
        std::fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
        std::fs::write(root.join(name), bytes).unwrap();
    }
    let config = format!("[liveview]\nviewer_directory = {root:?}\nworkshop_directory = {root:?}");
    (Bench::new(&config), directory)
}

/// As Steam's workshop stores it.
fn shifted(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().map(|byte| byte.wrapping_add(88)).collect()
}

fn body_of(answer: Answer) -> Result<String, u16> {
    (answer.status == 200).then(|| String::from_utf8(answer.body).unwrap()).ok_or(answer.status)
}

#[test]
fn a_route_gets_the_viewers_page_and_a_missing_file_is_not_found() {
    let (mut bench, _directory) = serving(&[("index.html", b"page"), ("a/F 45.gltf", b"model")]);
    for (path, expected) in [
        ("/", Ok("page")),
        ("/lobbies", Ok("page")),
        ("/replay?url=a.vtgr", Ok("page")),
        ("/a/F%2045.gltf", Ok("model")),
        ("/a/F-16.gltf", Err(404)),
        ("/api/other", Err(404)),
    ] {
        assert_eq!(body_of(bench.get(path)), expected.map(str::to_owned), "{path}");
    }
}

#[test]
fn no_path_leads_out_of_a_directory_or_to_a_hidden_file() {
    let files = [
        ("../out/image.png", &b"secret"[..]),
        (".git/m/image.png", b"secret"),
        ("p/m/image.png", b"image"),
    ];
    let (mut bench, directory) = serving(&files);
    let at = |name| directory.path().join(name);
    for (target, link) in
        [("secret.png", "served/link.png"), ("out", "served/p/link"), ("served/p", "served/inner")]
    {
        symlink(at(target), at(link)).unwrap();
    }
    assert_eq!(bench.get("/api/workshop/preview/inner/m").body, b"image");
    let absolute = at("out").display().to_string().replace('/', "%2F");
    for path in [
        "/../secret.png",
        "/%2e%2e/secret.png",
        "/p%2F..%2F..%2Fsecret.png",
        "/link.png",
        "/.git/m/image.png",
        "/p/m/image.png%00.png",
        &format!("/{absolute}%2Fimage.png"),
        &format!("/{}.png", "x".repeat(300)),
        "/api/workshop/preview/../out",
        "/api/workshop/preview/%2E%2E/out",
        "/api/workshop/preview/p/link",
        "/api/workshop/preview/.git/m",
        &format!("/api/workshop/preview/p/{absolute}"),
    ] {
        assert_eq!(bench.get(path).status, 404, "{path}");
    }
    std::fs::write(at("out/mission.json"), "secret").unwrap();
    let mission = bench.get("/api/workshop/mission?workshopId=..&missionId=out").json();
    assert_eq!(mission["waypoints"], json!([]));
}

#[test]
fn a_file_is_compressed_for_those_who_ask_and_is_not_sent_twice() {
    let mut random = fastrand::Rng::with_seed(1);
    let script = Vec::from_iter((0..600_000).map(|_| random.u8(b'a'..=b'h')));
    let (mut bench, directory) = serving(&[("main.js", &script), ("sky.png", &script)]);
    let (plain, gzip) = (bench.get("/main.js"), "Accept-Encoding: gzip, deflate\r\n");
    assert!(plain.body == script && plain.header("Content-Encoding").is_none());
    assert!(plain.header("Content-Type").unwrap().starts_with("text/javascript"));

    let (packed, mut unpacked) = (bench.http("GET /main.js", gzip, ""), Vec::new());
    flate2::read::GzDecoder::new(&packed.body[..]).read_to_end(&mut unpacked).unwrap();
    assert!(unpacked == script && packed.body.len() < script.len() * 3 / 4);
    assert_eq!(
        ["Content-Encoding", "Vary"].map(|name| packed.header(name)),
        [Some("gzip"), Some("Accept-Encoding")]
    );
    assert!(bench.http("GET /sky.png", gzip, "").body == script);

    let condition = format!("{gzip}If-None-Match: \"x\", {}\r\n", packed.header("ETag").unwrap());
    let cached = bench.http("GET /main.js", &condition, "");
    assert_eq!((cached.status, cached.body.len(), cached.header("Content-Length")), (304, 0, None));
    std::fs::write(directory.path().join("served/main.js"), "new").unwrap();
    assert_eq!(bench.http("GET /main.js", &condition, "").body, b"new");
}

#[test]
fn maps_and_previews_are_found_as_the_game_stores_them() {
    let (mut bench, _directory) = serving(&[
        ("27/Bay 1.6/height0.png", b"first"),
        ("27/Bay 1.6/height1.png", b"second"),
        ("27/Bay 1.6/height.png", b"coarse"),
        ("27/Cape/height.pngb", &shifted("h\u{f6}he".as_bytes())),
        ("27/Dawn/image.jpg", b"photo"),
        ("stock/hills/height.png", b"hills"),
        ("stock/duel/image.png", b"sketch"),
    ]);
    for (path, expected) in [
        ("map/27/Bay%201.6/0", Ok("first")),
        ("map/27/Bay%201.6/1", Ok("second")),
        ("map/27/Bay%201.6/2", Err(404)),
        ("map/27/Bay%201.6/x", Err(404)),
        ("map/27/Cape/0", Ok("h\u{f6}he")),
        ("map/27/Cape/1", Err(404)),
        ("mapBuiltin/Stock/Hills/0", Ok("hills")),
        ("preview/27/Dawn", Ok("photo")),
        ("preview/Stock/Duel", Ok("sketch")),
        ("preview/27/Cape", Err(404)),
    ] {
        let answer = bench.get(&format!("/api/workshop/{path}"));
        assert!(expected.is_err() || answer.header("Content-Type").unwrap().starts_with("image/"));
        assert_eq!(answer.header("Access-Control-Allow-Origin"), Some("*"));
        assert_eq!(body_of(answer), expected.map(str::to_owned), "{path}");
    }
}

#[test]
fn a_mission_gives_its_units_and_waypoints_and_a_bad_one_is_empty() {
    let (mut bench, _directory) = serving(&[
        ("27/Dawn 2/Dawn 2.vtsb", &shifted(MISSION.as_bytes())),
        ("27/plain/plain.vts", MISSION.as_bytes()),
        ("27/own/mission.json", br#"{"name": "Own"}"#),
        ("27/cut/cut.vts", &MISSION.as_bytes()[..MISSION.len() - 3]),
        ("27/deep/deep.vts", MISSION.replace("UNITS", &"A\n{\n".repeat(100)).as_bytes()),
        ("27/long/long.vts", MISSION.replace("UNITS", &"x".repeat(16 << 20)).as_bytes()),
        ("27/noise/noise.vts", &shifted(MISSION.as_bytes())),
    ]);
    let mut mission =
        |id: &str| bench.get(&format!("/api/workshop/mission?workshopId=27&missionId={id}")).json();
    let spawn = json!({"name": "MultiplayerSpawn", "id": 4});
    let expected = json!({
        "name": "Dawn = \"Patrol\"", "id": "Dawn 2", "campaignId": "coast", "workshopId": "27",
        "mapId": "Bay", "isBuiltin": false, "spawns": [spawn],
        "allUnitSpawns": [spawn, {"name": "Tank", "id": 9}],
        "waypoints": [{"name": "12", "id": 2, "position": {"x": 1.5, "y": -2.0, "z": 300.0}}],
        "bullseye": {"0": 2}, "alliedUnitGroupIds": {}, "enemyUnitGroupIds": {},
    });
    assert_eq!(mission("Dawn%202"), expected);
    assert_eq!(mission("plain")["waypoints"], expected["waypoints"]);
    assert_eq!(mission("own"), json!({"name": "Own"}));
    for id in ["cut", "deep", "long", "noise", "missing"] {
        let empty = mission(id);
        assert_eq!((&empty["name"], &empty["allUnitSpawns"]), (&json!(id), &json!([])));
    }
}

#[test]
fn an_address_pays_for_each_mission_even_if_it_hangs_up() {
    let (mut bench, _directory) = serving(&[("27/m/m.vts", MISSION.as_bytes())]);
    let path = "/api/workshop/mission?workshopId=27&missionId=m";
    bench.simulated.host = 2;
    for _ in 0..60 {
        let line = bench.start_request(&format!("GET {path}"), "", "");
        bench.simulated.server.reset(line);
    }
    assert_eq!(bench.get(path).status, 429);
    bench.simulated.host = 3;
    assert_eq!(bench.get(path).json()["mapId"], "Bay");
}

#[test]
fn a_map_is_not_read_before_its_body_is_sent() {
    let (mut bench, directory) = serving(&[("27/Bay/height0.png", b"")]);
    let file = std::fs::File::create(directory.path().join("served/27/Bay/height0.png")).unwrap();
    // It is sparse, and far larger than any machine's memory.
    file.set_len(1 << 40).unwrap();
    let head = bench.http("HEAD /api/workshop/map/27/Bay/0", "", "");
    assert_eq!(head.header("Content-Length"), Some("1099511627776"));
}
