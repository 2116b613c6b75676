//! Angen and rooms over WebSocket.

use muster::matrix::Channel::{Reliable, Unreliable};
use muster_wire::websocket::{Message, Opcode, Reader, masked};
use serde_json::{Value, json};

use crate::support::angen::Gamer;
use crate::support::listeners::ANGEN_HTTP;
use crate::support::simulated::{Line, Simulated};
use crate::support::{millis, seconds};

const CONFIG: &str = "angen.origins = ['https://Play.example.org/']\n\
                      queues = [{ id = 1, name = 'duel', ready_seconds = 0, require_sealing = true }]";

#[derive(Debug, PartialEq)]
enum Got {
    Text(Value),
    Binary(Vec<u8>),
    Ping,
    Close(u16),
}

impl Simulated {
    /// Returns the status too.
    fn upgrade(&mut self, path: &str, headers: &str) -> (Line, String) {
        let line = self.connect_to(ANGEN_HTTP);
        let request = format!(
            "GET {path} HTTP/1.1\r\nHost: h\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n{headers}\
             Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n"
        );
        self.write(line, request.as_bytes());
        (line, String::from_utf8_lossy(&self.server.read(line)[9..12]).into_owned())
    }

    fn send_message(&mut self, line: Line, opcode: Opcode, payload: &[u8]) -> Vec<Got> {
        self.write(line, &masked(opcode, payload, [1, 2, 3, 4]));
        self.messages(line)
    }

    fn messages(&mut self, line: Line) -> Vec<Got> {
        self.wait(millis(50));
        let (mut bytes, mut reader) = (self.server.read(line), Reader::new(false, 1 << 20));
        let mut all = Vec::new();
        while let Some((length, message)) = reader.read(&mut bytes).unwrap() {
            all.extend(message.and_then(|message| match message {
                Message::Text(text) => Some(Got::Text(serde_json::from_str(text).unwrap())),
                Message::Binary(bytes) => Some(Got::Binary(bytes.to_vec())),
                Message::Close(code) => Some(Got::Close(code.map_or(0, |code| code.0))),
                Message::Ping(_) => Some(Got::Ping),
                Message::Pong => None,
            }));
            bytes.drain(..length);
        }
        all
    }

    fn enter_by_websocket(&mut self, room: &Value) -> (Line, Vec<Got>) {
        let (line, _) = self.upgrade(room["websocket_url"].as_str().unwrap(), "");
        (line, self.send_message(line, Opcode::Text, room["ticket"].as_str().unwrap().as_bytes()))
    }
}

/// Ada is in the room over WebSocket, and bob over Matrix. Also returns her seat.
fn duel() -> (Simulated, Gamer, Line, usize, u8) {
    let mut simulated = Simulated::seeded(CONFIG, &["ada", "bob"]);
    let [ada, bob] = ["ada", "bob"].map(|name| simulated.gamer(name));
    for gamer in [&ada, &bob] {
        simulated.queue(gamer, "duel");
    }
    let rooms = [&ada, &bob].map(|gamer| simulated.room(gamer));
    let other = simulated.enter_sealed(&rooms[1]);
    let (line, greeting) = simulated.enter_by_websocket(&rooms[0]);
    let seat = rooms[0]["seat"].as_u64().unwrap() as u8;
    assert_eq!(
        greeting[1],
        Got::Binary([&[2, 0x80, seat, seat, 1, 0, 0, 0], &b"ada"[..]].concat())
    );
    simulated.heard(other);
    assert_eq!(simulated.enter_by_websocket(&rooms[0]).1, [Got::Close(1008)], "it works once");
    (simulated, ada, line, other, seat)
}

#[test]
fn only_listed_and_local_pages_may_connect() {
    let mut simulated = Simulated::new(CONFIG);
    for (origin, status) in [
        ("https://play.example.org", "101"),
        ("http://localhost:8000", "101"),
        ("http://play.example.org", "403"),
        ("https://play.example.org.evil.test", "403"),
        ("http://h", "403"),
        ("null", "403"),
    ] {
        for path in ["/ws", "/room"] {
            assert_eq!(
                simulated.upgrade(path, &format!("Origin: {origin}\r\n")).1,
                status,
                "{origin}"
            );
        }
    }
    simulated.reload("angen.origins = ['*']");
    assert_eq!(simulated.upgrade("/ws", "Origin: null\r\n").1, "101");
}

#[test]
fn each_text_message_is_one_frame_of_angen() {
    let mut simulated = Simulated::seeded(CONFIG, &["ada", "bob"]);
    let (line, _) = simulated.upgrade("/ws", "");
    let login = json!({ "name": "auth/login", "command": { "token": "ada", "user_agent": "a" } });
    let answers = simulated.send_message(line, Opcode::Text, format!("{login:#}").as_bytes());
    let [Got::Text(answer)] = &answers[..] else { panic!("{answers:?}") };
    let (bob, ada) = (simulated.gamer("bob"), &answer["message"]["user"]["id"]);
    let message = json!({ "to_id": ada, "content": "hi" });
    simulated.request(bob.line, "communication/send_direct_message", message);
    let pushes = simulated.messages(line);
    assert!(
        matches!(&pushes[..], [Got::Text(push)] if push["message"]["message"]["content"] == "hi")
    );
    assert_eq!(simulated.send_message(line, Opcode::Binary, b"{}").last(), Some(&Got::Close(1003)));
}

#[test]
fn a_browser_and_a_matrix_player_share_a_room_and_its_result() {
    let (mut simulated, _, ada, bob, seat) = duel();
    for channel in [Reliable, Unreliable] {
        simulated.send_message(ada, Opcode::Binary, &[channel as u8, 0, 0, 7]);
        assert_eq!(simulated.network.gamers[bob].received.pop(), Some((channel, vec![0, seat, 7])));
        simulated.say(bob, channel, &[0, 0, 8]);
        assert_eq!(simulated.messages(ada), [Got::Binary(vec![channel as u8, 0, 1 - seat, 8])]);
    }
    simulated.say(bob, Reliable, &[3, 1]);
    simulated.wait(millis(50));
    assert_eq!(
        simulated.send_message(ada, Opcode::Binary, &[2, 3, 1]),
        [Got::Binary(vec![2, 0x83, 2])]
    );
}

#[test]
fn a_page_that_is_reloaded_or_falls_silent_has_dropped_and_one_that_closes_has_left() {
    for (code, has_dropped) in [(Some(1000u16), false), (Some(1001), true), (None, true)] {
        let (mut simulated, gamer, ada, bob, seat) = duel();
        match code {
            Some(code) => _ = simulated.send_message(ada, Opcode::Close, &code.to_be_bytes()),
            None => simulated.wait(seconds(41)),
        }
        assert_eq!(simulated.heard(bob), [[0x81, seat, has_dropped.into()]], "{code:?}");
        assert_eq!(simulated.pushes(gamer.line, "lobby/joined").len(), usize::from(has_dropped));
    }
}

#[test]
fn a_page_that_answers_pings_stays() {
    let (mut simulated, _, ada, bob, _) = duel();
    for _ in 0..12 {
        simulated.wait(seconds(10));
        assert_eq!(simulated.send_message(ada, Opcode::Pong, b""), [Got::Ping]);
    }
    assert!(simulated.heard(bob).is_empty());
}

#[test]
fn a_page_is_held_to_the_rooms_rate_and_loses_nothing() {
    let (mut simulated, _, ada, bob, _) = duel();
    let frame = masked(Opcode::Binary, &[&[2, 0, 0][..], &[9; 8190]].concat(), [0; 4]);
    // Eight seconds' share, of which four may go at once.
    simulated.write(ada, &frame.repeat(128));
    simulated.wait(seconds(2));
    let early = simulated.heard(bob).len();
    assert!((64..=100).contains(&early), "{early}");
    simulated.wait(seconds(4));
    assert_eq!(early + simulated.heard(bob).len(), 128);
}

#[test]
fn a_page_gains_nothing_by_empty_fragments() {
    let (mut simulated, _, ada, bob, _) = duel();
    let mut fragments =
        [&[0x02, 0x83, 0, 0, 0, 0, 2, 0, 0][..], &[0x00, 0x80, 0, 0, 0, 0].repeat(9000)].concat();
    fragments.extend([0x80, 0x80, 0, 0, 0, 0]);
    (0..4).for_each(|_| simulated.write(ada, &fragments));
    assert!(simulated.heard(bob).len() < 4);
}
