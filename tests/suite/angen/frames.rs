use serde_json::{Value, json};

use crate::support::simulated::Simulated;
use crate::support::{schemas, seconds, skips};

#[test]
fn every_upstream_command_is_known_and_needs_the_same_fields() {
    let Some(directory) = skips::vectors("angen/schema/commands") else { return };
    let own = muster::protocols::angen::schema();
    let own = own["definitions"]["Request"]["oneOf"].as_array().unwrap();
    let names =
        Vec::from_iter(schemas::UPSTREAM.keys().filter_map(|id| id.strip_suffix("_command.json")));
    assert_eq!(names.len(), 30);
    let required = |schema: &Value| {
        std::collections::BTreeSet::from_iter(
            schema["required"].as_array().into_iter().flatten().map(Value::to_string),
        )
    };
    for name in names {
        let upstream = serde_json::from_slice(
            &std::fs::read(directory.join(format!("{name}_command.json"))).unwrap(),
        )
        .unwrap();
        let ours = own.iter().find(|request| request["title"] == name).expect(name);
        assert_eq!(required(&ours["properties"]["command"]), required(&upstream), "{name}");
    }
}

#[test]
fn frames_may_be_split_and_pipelined() {
    let mut simulated = Simulated::new("");
    let line = simulated.connect_angen();
    let text = "\r\n {\"name\":\"connections/whoami\",\"command\":{\"x\":1}}\r\n{\"name\":\"system/nodes\",\"command\":{},\"message_id\":\"é\"}\n";
    text.bytes().for_each(|byte| simulated.server.write(line, &[byte]));
    simulated.server.write(line, text.as_bytes());
    let replies = [
        json!({ "name": "system/failure", "message": { "command": "connections/whoami", "reason": "You are not logged in" } }),
        json!({ "name": "system/nodes", "message": { "nodes": ["muster"] }, "message_id": "é" }),
    ];
    assert_eq!(simulated.frames(line), [replies.clone(), replies].concat());
    simulated.fails(line, "system/integration_data", json!({}), "Integration not active");
    simulated.fails(line, "enfys/login", json!({ "name": "ada" }), "Not enabled");
    simulated.fails(line, "lobby/open", json!({ "name": "x" }), "Must be logged in");
    simulated.fails(line, "account/user_query", json!({ "filters": {} }), "Must be logged in");
}

#[test]
fn a_bad_frame_gets_an_error_that_quotes_no_value_and_the_connection_lives() {
    let mut simulated = Simulated::new("");
    let line = simulated.connect_angen();
    let deep = format!("{}{}", "[".repeat(30_000), "]".repeat(30_000));
    let cases: [(&[u8], &str); 11] = [
        (b"{\"name\":", "Invalid JSON"),
        (b"{} {}", "Invalid JSON"),
        (b"{\"name\":\"\xFF\"}", "Invalid JSON: not UTF-8"),
        (deep.as_bytes(), "Invalid JSON: nested more than 32 deep"),
        (b"[1]", "Invalid request schema: expected an object"),
        (
            br#"{"name":"system/ping","command":[]}"#,
            "Invalid request schema: command must be an object",
        ),
        (
            br#"{"name":"system/ping","command":{},"message_id":7}"#,
            "Invalid request schema: message_id must be a string",
        ),
        (br#"{"name":"a/b","command":{}}"#, "No command of name 'a/b'"),
        (br#"{"name":"lobby/open","command":{}}"#, "Invalid command schema: missing field `name`"),
        (
            br#"{"name":"account/update","command":{"password":123456}}"#,
            "Invalid command schema: password must be a string",
        ),
        (
            br#"{"name":"matchmaking/join_queue","command":{"queue_id":[]}}"#,
            "Invalid command schema: queue_id must be a queue's id",
        ),
    ];
    for (frame, reason) in cases {
        simulated.server.write(line, &[frame, b"\n"].concat());
        assert_eq!(simulated.pushes(line, "system/error"), [json!({ "reason": reason })]);
    }
    simulated.send(line, r#"{"command":{},"message_id":"9"}"#);
    assert_eq!(simulated.frames(line)[0]["message_id"], "9");
    simulated.get(line, "system/ping", json!({}), "system/pong");
}

#[test]
fn arbitrary_damage_to_a_frame_gets_exactly_one_reply() {
    let mut simulated = Simulated::seeded("", &["ada"]);
    let (ada, mut random) = (simulated.gamer("ada"), fastrand::Rng::with_seed(1));
    let frame = br#"{"name":"lobby/query","command":{"filters":{"exclude_tags":["\ud83d\ude00"],"min_player_count":-1},"limit":1e1}}"#;
    for _ in 0..2000 {
        let mut damaged = frame.to_vec();
        for _ in 0..random.usize(1..4) {
            let byte =
                if random.bool() { random.u8(11..) } else { frame[random.usize(..frame.len())] };
            damaged[random.usize(..frame.len())] = byte;
        }
        simulated.server.write(ada.line, &[&damaged[..], b"\n"].concat());
        assert_eq!(simulated.frames(ada.line).len(), 1);
    }
}

#[test]
fn size_rate_and_time_are_limited() {
    let mut simulated = Simulated::new("[angen]\ncommands_per_minute = 3");
    let [long, fast, slow] = [(); 3].map(|()| simulated.connect_angen());
    simulated.server.write(long, &vec![b' '; 70_000]);
    let ping = "{\"name\":\"system/ping\",\"command\":{}}";
    simulated.send(fast, &[ping; 4].join("\n"));
    assert_eq!(
        simulated.pushes(fast, "system/error"),
        [json!({ "reason": "Rate limit exceeded", "retry?": true })]
    );
    simulated.wait(seconds(45));
    simulated.get(fast, "system/ping", json!({}), "system/pong");
    simulated.wait(seconds(16));
    for (line, reason) in [(long, "Line too long"), (slow, "Login timeout")] {
        assert_eq!(simulated.pushes(line, "system/error"), [json!({ "reason": reason })]);
        assert!(simulated.server.is_closed(line));
    }
}
