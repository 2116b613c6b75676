//! The protocols behind a login. An input is lines, of which the first byte says who speaks. An
//! empty line lets time pass.

use muster::protocols::angen::schema;
use muster_wire::websocket::{Opcode, masked};
use serde_json::{Map, Value, json};

use crate::literals;
use crate::server::{Line, Listener, NAMES, PRODUCER_PASSWORD, Server};

pub const UPGRADE: &str = "GET /wss/ HTTP/1.1\r\nHost: h\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
                           Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n";
const BOB: &str = "00000000-0000-0002-0000-000000000000";
/// Of an RLink call. The input's own come later, and so replace them.
const PARAMETERS: &str = "appbinarychecksum=1&datachecksum=1&description=d&mapname=m&matchtype=0&maxplayers=8\
    &options=b3B0&slotinfo=c2xvdA&visible=1&state=1&relayRegion=eu&party=-1&race=0&team=0&advertisementid=1\
    &match_id=1&gatheringid=1&inviteeid=5&profile_ids=[4,5]&results=[1,0]&race_ids=[0,0]&teamIDs=[0,1]\
    &matchTypes=[6]&leaderboard_id=3&start=1&count=9&";

fn script(server: &mut Server, input: &[u8], mut say: impl FnMut(&mut Server, usize, &[u8])) {
    for line in input.split(|&byte| byte == b'\n').take(64) {
        match line.split_first() {
            Some((who, text)) => say(server, usize::from(who % 4), text),
            None => server.wait(1),
        }
    }
}

fn split_at_space(text: &[u8]) -> (&[u8], &[u8]) {
    let mut parts = text.splitn(2, |&byte| byte == b' ');
    (parts.next().unwrap_or_default(), parts.next().unwrap_or_default())
}

fn say_line(server: &mut Server, line: Line, text: &[u8]) -> String {
    let answer = server.say(line, &[text, b"\n"].concat());
    String::from_utf8(answer).expect("lines are UTF-8")
}

fn say_frame(server: &mut Server, line: Line, text: &[u8]) -> Vec<u8> {
    server.say(line, &masked(Opcode::Text, text, [0; 4]))
}

/// The fourth client has not logged in.
pub fn spring(input: &[u8]) {
    Server::with(|server| {
        let lines = [(); 4].map(|()| server.connect(Listener::Spring));
        for (line, name) in lines.into_iter().zip(NAMES) {
            let burst = say_line(server, line, format!("c.user.login {name}\tfuzz").as_bytes());
            assert!(burst.contains("LOGININFOEND") || !server.is_fresh(), "{burst}");
        }
        let mut battle = String::new();
        script(server, input, |server, who, text| {
            let text = text.split(|&byte| byte == b'#').collect::<Vec<_>>().join(battle.as_bytes());
            // After STLS the answers are no longer text.
            let answer = server.say(lines[who], &[&text[..], b"\n"].concat());
            if let Some((_, rest)) = String::from_utf8_lossy(&answer).split_once("\nOPENBATTLE ") {
                battle = rest.chars().take_while(char::is_ascii_digit).collect();
            }
        });
    });
}

/// `#` stands for the battle's number.
pub fn spring_seeds() -> Vec<Vec<u8>> {
    let prelude = "0OPENBATTLE 0 0 * 1 16 1 0 1 e\tv\tm\tt\tg\n1JOINBATTLE # empty x\n0JOINBATTLEACCEPT bob\n0JOIN main";
    let is_command =
        |word: &String| word.starts_with("c.") || word.bytes().all(|one| one.is_ascii_uppercase());
    let seed = |command| {
        format!("{prelude}\n0{command} bob 1 2 3 4\n1{command} 1\n2{command} main a=b\tc").into()
    };
    literals("protocols/spring").into_iter().filter(is_command).map(seed).collect()
}

/// The fourth client uses the HTTP API.
pub fn angen(input: &[u8]) {
    Server::with(|server| {
        let lines = NAMES.map(|name| {
            let (line, login) =
                (server.connect(Listener::Angen), json!({ "token": name, "user_agent": "" }));
            let answer = say_line(
                server,
                line,
                json!({ "name": "auth/login", "command": login }).to_string().as_bytes(),
            );
            assert!(answer.contains("auth/logged_in") || !server.is_fresh(), "{answer}");
            line
        });
        script(server, input, |server, who, text| {
            let Some(&line) = lines.get(who) else {
                let (path, body) = split_at_space(text);
                return drop(server.request(
                    Listener::AngenHttp,
                    &[b"POST ", path].concat(),
                    "ada",
                    body,
                ));
            };
            for frame in say_line(server, line, text).lines() {
                assert!(frame.starts_with('{') && frame.ends_with('}'), "{frame}");
            }
        });
    });
}

/// A value that fits the schema of the field with this name.
pub fn example(name: &str, shape: &Value) -> Value {
    match shape["type"].as_str().or(shape["type"][0].as_str()) {
        _ if shape["format"] == "uuid" => json!(BOB),
        _ if name == "queue_id" => json!("quick"),
        Some("object") => {
            let fields = shape["properties"].as_object().into_iter().flatten();
            Map::from_iter(fields.map(|(name, field)| (name.clone(), example(name, field)))).into()
        }
        Some("array") => json!([example(name, &shape["items"])]),
        Some("integer" | "number") => json!(1),
        Some("boolean") => json!(true),
        Some("string") => json!("bob"),
        _ => json!({}),
    }
}

pub fn angen_seeds() -> Vec<Vec<u8>> {
    let (schema, prelude) = (schema(), r#"0{"name":"lobby/open","command":{"name":"x"}}"#);
    let mut seeds = Vec::new();
    for envelope in schema["definitions"]["Request"]["oneOf"].as_array().unwrap() {
        let frame = json!({ "name": envelope["title"], "command": example("", &envelope["properties"]["command"]) });
        seeds.push(format!("{prelude}\n0{frame}\n1{frame}\n2{frame}").into());
    }
    let body = json!({ "name": "bob", "id": BOB, "events": [{ "name": "x", "details": {} }] });
    seeds.extend(
        literals("protocols/angen/api_orders.rs")
            .iter()
            .map(|route| format!("3/api/{route} {body}\n3/api/{route}?name=bob ").into()),
    );
    seeds
}

/// A line is a route and its form. The fourth client speaks on the first one's WebSocket.
pub fn rlink(input: &[u8]) {
    Server::with(|server| {
        let sessions = [1, 2, 3].map(|number| {
            let form = format!(
                "accountType=STEAM&platformUserID={number}&alias=P{number}&clientLibVersion=194&macAddress=a"
            );
            let welcome = server.request(
                Listener::Rlink,
                b"POST /game/login/platformlogin",
                "",
                form.as_bytes(),
            );
            assert!(welcome.starts_with("[0,") || !server.is_fresh(), "{welcome}");
            welcome.split('"').nth(1).unwrap_or_default().to_owned()
        });
        let socket = server.connect(Listener::Rlink);
        server.say(socket, UPGRADE.as_bytes());
        say_frame(
            server,
            socket,
            json!({ "operation": 0, "sessionToken": sessions[0] }).to_string().as_bytes(),
        );
        let mut advert = "1".to_owned();
        script(server, input, |server, who, text| {
            let Some(session) = sessions.get(who) else {
                return drop(say_frame(server, socket, text));
            };
            let (route, form) = split_at_space(text);
            let own = format!(
                "sessionID={session}&advertisementid={advert}&match_id={advert}&gatheringid={advert}&"
            );
            let form = [PARAMETERS.as_bytes(), own.as_bytes(), form].concat();
            let answer = server.request(Listener::Rlink, &[b"POST ", route].concat(), "", &form);
            if answer.starts_with("[0,") {
                let answer: Value = serde_json::from_str(&answer).expect("an answer is JSON");
                if route.ends_with(b"/host") {
                    advert = answer[1].to_string();
                }
            }
        });
    });
}

pub fn rlink_seeds() -> Vec<Vec<u8>> {
    let prelude = "0/game/advertisement/host advertisementid=-1&state=-1\n1/game/advertisement/join \n3{\"ackCount\":1}";
    let routes = literals("protocols/rlink").into_iter().filter(|word| word.starts_with('/'));
    routes
        .map(|route| format!("{prelude}\n0{route} count=1\n1{route} ids=[1,\"a\"]").into())
        .collect()
}

/// The first client is a producer, the next two are viewers, and the fourth makes HTTP requests.
pub fn liveview(input: &[u8]) {
    Server::with(|server| {
        let answer = server.request(Listener::LiveView, b"POST /api/auth/token", "ada", b"");
        let token = serde_json::from_str::<Value>(&answer).unwrap_or_default()["token"].take();
        assert!(token.is_string() || !server.is_fresh(), "{answer}");
        let sockets = [(); 3].map(|()| {
            let line = server.connect(Listener::LiveView);
            let greeting =
                String::from_utf8_lossy(&server.say(line, UPGRADE.as_bytes())).into_owned();
            (line, greeting.split('"').nth(3).unwrap_or_default().to_owned())
        });
        say_frame(server, sockets[0].0, PRODUCER_PASSWORD.as_bytes());
        let sign_in = format!("1{}\n", call("Client.setUser", "#", json!([token])));
        script(server, &[sign_in.as_bytes(), input].concat(), |server, who, text| {
            match sockets.get(who) {
                Some((line, id)) => {
                    let text =
                        text.split(|&byte| byte == b'#').collect::<Vec<_>>().join(id.as_bytes());
                    say_frame(server, *line, &text);
                }
                None => {
                    let (path, body) = split_at_space(text);
                    let method: &[u8] = if body.is_empty() { b"GET " } else { b"POST " };
                    server.request(
                        Listener::LiveView,
                        &[method, path].concat(),
                        token.as_str().unwrap_or_default(),
                        body,
                    );
                }
            }
        });
    });
}

fn call(name: &str, id: &str, args: Value) -> Value {
    let (class, method) = name.split_once('.').unwrap();
    let game = (class == "MessageHandler").then_some("7");
    json!({ "className": class, "method": method, "id": id, "args": args, "gameId": game, "type": "rpcPacket" })
}

/// `#` stands for the speaker's id.
pub fn liveview_seeds() -> Vec<Vec<u8>> {
    let info = json!(["L", "M", 1, 8, false, true, [{ "steamId": "1", "pilotName": "p" }], "9", "h", true, ""]);
    let prelude = format!(
        "0{}\n0{}\n0{}\n1{}\n",
        call("Application.CreateLobby", "", json!(["7"])),
        call("VTOLLobby.UpdateMissionInfo", "7", json!(["M", "m", "c", "built-in", "sea", true])),
        call("VTOLLobby.UpdateLobbyInfo", "7", info),
        call("Client.subscribe", "#", json!(["7"])),
    );
    let seed = |word: String| {
        let args = json!(["7", 1, "Units/A", { "x": 1, "y": 2.5, "z": 3 }, true]);
        let calls = [
            (0, "MessageHandler", "7"),
            (0, "VTOLLobby", "7"),
            (1, "Client", "#"),
            (1, "Application", ""),
        ];
        let calls = calls.map(|(who, class, id)| {
            format!("{who}{}\n", call(&format!("{class}.{word}"), id, args.clone()))
        });
        format!("{prelude}{}3/api/auth/{word} a=b\n3/api/replay/{word}?{word}=1", calls.concat())
            .into()
    };
    literals("protocols/liveview").into_iter().map(seed).collect()
}
