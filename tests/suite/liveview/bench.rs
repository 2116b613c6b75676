//! Producers and viewers on the simulated server.

use std::path::Path;
use std::time::{Duration, Instant};

use muster_wire::vtgr::decode;
use muster_wire::websocket::{Message, Opcode, Reader, masked};
use serde_json::{Value, json};

use crate::support::listeners::LIVEVIEW;
use crate::support::live::PATIENCE;
use crate::support::millis;
use crate::support::simulated::{Line, Simulated};

pub const PASSWORD: &str = "a producer's password";
pub const UPGRADE: &str = "GET / HTTP/1.1\r\nHost: x\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
                       Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n";

#[derive(Debug, PartialEq)]
pub enum Frame {
    Text(String),
    Binary(Vec<u8>),
    Ping,
    Close(u16),
}

pub struct Socket {
    pub line: Line,
    pub id: String,
    /// It answers WebSocket pings.
    pub is_reachable: bool,
    /// It answers the `ping` RPC, which a browser cannot while a prompt is open.
    pub runs_script: bool,
    frames: Vec<Frame>,
}

pub struct Answer {
    pub status: u16,
    pub head: String,
    pub body: Vec<u8>,
}

/// The accounts are ada, bob and eve.
pub struct Bench {
    pub simulated: Simulated,
    pub sockets: Vec<Socket>,
}

pub fn config(more: &str) -> String {
    format!(
        "{more}\n[[liveview.producers]]\npassword = \"{PASSWORD}\"\n\
         [[liveview.producers]]\npassword = \"{PASSWORD} 10\"\ndelay_seconds = 10\n"
    )
}

/// `name` is `Class.method` or `Class.method#id`.
pub fn line(game: Option<&str>, name: &str, args: Value) -> String {
    let (name, id) = name.split_once('#').map_or((name, None), |(name, id)| (name, Some(id)));
    let (class, method) = name.split_once('.').unwrap();
    json!({"className": class, "method": method, "args": args, "id": id, "gameId": game, "type": "rpcPacket"}).to_string()
}

pub fn info(lobby: &str, is_private: bool, is_connected: bool) -> String {
    let players = json!([{"steamId": "76561190000000001", "pilotName": "Göran's"}]);
    let args = json!([
        format!("Lobby {lobby}"),
        "Strike",
        1,
        8,
        is_private,
        is_connected,
        players,
        "9",
        "Hosty",
        true,
        "key"
    ]);
    line(None, &format!("VTOLLobby.UpdateLobbyInfo#{lobby}"), args)
}

pub fn opening(lobby: &str, is_private: bool, is_connected: bool) -> String {
    let mission = json!(["Strike", "m1", "c1", "built-in", "akutan", true]);
    let mission = line(None, &format!("VTOLLobby.UpdateMissionInfo#{lobby}"), mission);
    [
        line(None, "Application.CreateLobby", json!([lobby])),
        mission,
        info(lobby, is_private, is_connected),
    ]
    .join("\n")
}

/// An RPC or a command in one line, with the arguments of the lobby's two long calls left out.
pub fn summary(call: &Value) -> String {
    let Some(method) = call["method"].as_str() else { return call.to_string() };
    let id =
        call["id"].as_str().filter(|_| call["className"] != "Client").map(|id| format!("#{id}"));
    let is_long = ["UpdateLobbyInfo", "UpdateMissionInfo"].contains(&method);
    let args = if is_long { String::new() } else { call["args"].to_string() };
    format!("{method}{}{args}", id.unwrap_or_default())
}

pub fn rpcs(chunk: &[u8]) -> Vec<Value> {
    decode(chunk).unwrap().iter().map(|rpc| serde_json::to_value(rpc).unwrap()).collect()
}

/// For what the recorder's threads do, in real time.
pub fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "it did not happen");
        std::thread::park_timeout(millis(5));
    }
}

impl Answer {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers(name).first().copied()
    }

    pub fn headers(&self, name: &str) -> Vec<&str> {
        self.head.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).collect()
    }
}

impl Bench {
    pub fn new(more: &str) -> Self {
        Self::in_directory(more, None)
    }

    pub fn in_directory(more: &str, directory: Option<&Path>) -> Self {
        let config = config(&format!("{more}\n[limits]\nexempt_addresses = [\"192.0.2.1\"]"));
        Self {
            simulated: Simulated::recording(&config, &["ada", "bob", "eve"], directory),
            sockets: Vec::new(),
        }
    }

    pub fn open(&mut self) -> usize {
        let line = self.simulated.connect_to(LIVEVIEW);
        self.simulated.server.write(line, UPGRADE.as_bytes());
        let mut bytes = self.simulated.server.read(line);
        let start = memchr::memmem::find(&bytes, b"\r\n\r\n").unwrap() + 4;
        let mut frames = read_frames(&mut bytes[start..]);
        let Frame::Text(first) = frames.remove(0) else { panic!("no id came") };
        let first: Value = serde_json::from_str(&first).unwrap();
        assert_eq!(first["type"], "assignId");
        self.sockets.push(Socket {
            line,
            id: first["id"].as_str().unwrap().to_owned(),
            is_reachable: true,
            runs_script: true,
            frames,
        });
        self.sockets.len() - 1
    }

    /// It does not follow the lobby list.
    pub fn producer(&mut self, password: &str) -> usize {
        let socket = self.open();
        self.call(socket, "unsubscribeFromLiveLobbyList", json!([]));
        self.send(socket, password);
        self.frames(socket);
        socket
    }

    pub fn token(&mut self, name: &str) -> String {
        let answer =
            self.http("POST /api/auth/token", &format!("Authorization: Bearer {name}\r\n"), "");
        answer.json()["token"].as_str().unwrap().to_owned()
    }

    /// It is signed in, and its greeting has been read.
    pub fn viewer(&mut self, name: &str) -> usize {
        let (token, socket) = (self.token(name), self.open());
        self.call(socket, "setUser", json!([token]));
        self.frames(socket);
        socket
    }

    /// It does not follow the lobby list.
    pub fn spectator(&mut self, name: &str, lobby: &str) -> usize {
        let socket = self.viewer(name);
        self.call(socket, "unsubscribeFromLiveLobbyList", json!([]));
        self.call(socket, "subscribe", json!([lobby]));
        socket
    }

    pub fn send(&mut self, socket: usize, text: &str) {
        self.simulated
            .server
            .write(self.sockets[socket].line, &masked(Opcode::Text, text.as_bytes(), [1, 2, 3, 4]));
    }

    /// A bare method is one of `Client`.
    pub fn call(&mut self, socket: usize, name: &str, args: Value) {
        let own = format!("Client.{name}#{}", self.sockets[socket].id);
        self.send(socket, &line(None, if name.contains('.') { name } else { &own }, args));
    }

    pub fn wait(&mut self, mut duration: Duration) {
        while !duration.is_zero() {
            let step = duration.min(Duration::from_secs(10));
            self.simulated.wait(step);
            duration -= step;
            (0..self.sockets.len()).for_each(|socket| self.collect(socket));
        }
    }

    /// All but pings, after a batch's time.
    pub fn frames(&mut self, socket: usize) -> Vec<Frame> {
        self.wait(millis(20));
        std::mem::take(&mut self.sockets[socket].frames)
    }

    pub fn calls(&mut self, socket: usize) -> Vec<Value> {
        let calls = self.frames(socket).into_iter().flat_map(|frame| match frame {
            Frame::Text(text) => vec![serde_json::from_str(&text).unwrap_or(text.into())],
            Frame::Binary(chunk) => rpcs(&chunk),
            Frame::Close(code) => vec![code.into()],
            Frame::Ping => vec![],
        });
        calls.collect()
    }

    pub fn heard(&mut self, socket: usize) -> Vec<String> {
        self.calls(socket).iter().map(summary).collect()
    }

    pub fn ask(&mut self, socket: usize, name: &str, args: Value) -> Vec<String> {
        self.call(socket, name, args);
        self.heard(socket)
    }

    pub fn start_request(&mut self, request: &str, headers: &str, body: &str) -> Line {
        let line = self.simulated.connect_to(LIVEVIEW);
        let request =
            format!("{request} HTTP/1.0\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len());
        self.simulated.server.write(line, request.as_bytes());
        line
    }

    pub fn http(&mut self, request: &str, headers: &str, body: &str) -> Answer {
        let line = self.start_request(request, headers, body);
        while !self.simulated.server.is_closed(line) {
            self.wait(millis(100));
        }
        let bytes = self.simulated.server.read(line);
        let (head, body) = bytes.split_at(memchr::memmem::find(&bytes, b"\r\n\r\n").unwrap() + 4);
        let head = String::from_utf8(head.to_vec()).unwrap();
        Answer { status: head[9..12].parse().unwrap(), head, body: body.to_vec() }
    }

    pub fn get(&mut self, path: &str) -> Answer {
        self.http(&format!("GET {path}"), "", "")
    }

    /// Waits until the catalogue has so many.
    pub fn recordings(&mut self, count: usize, headers: &str) -> Vec<Value> {
        eventually(|| {
            let list = self.http("GET /api/replay/recordings", headers, "").json();
            list.as_array().filter(|list| list.len() == count).cloned()
        })
    }

    fn collect(&mut self, socket: usize) {
        let mut frames = read_frames(&mut self.simulated.server.read(self.sockets[socket].line));
        let is_ping = |frame: &mut Frame| matches!(frame, Frame::Text(text) if text.contains(r#""method":"ping""#));
        if frames.extract_if(.., is_ping).count() > 0 && self.sockets[socket].runs_script {
            self.call(socket, "pong", json!([0]));
        }
        if frames.extract_if(.., |frame| *frame == Frame::Ping).count() > 0
            && self.sockets[socket].is_reachable
        {
            self.simulated
                .server
                .write(self.sockets[socket].line, &masked(Opcode::Pong, &[], [1, 2, 3, 4]));
        }
        self.sockets[socket].frames.extend(frames);
    }
}

pub fn read_frames(mut bytes: &mut [u8]) -> Vec<Frame> {
    let (mut reader, mut frames) = (Reader::new(false, usize::MAX), Vec::new());
    while let Some((length, message)) = reader.read(bytes).unwrap() {
        frames.extend(match message.unwrap() {
            Message::Text(text) => Some(Frame::Text(text.to_owned())),
            Message::Binary(chunk) => Some(Frame::Binary(chunk.to_vec())),
            Message::Close(code) => Some(Frame::Close(code.unwrap().0)),
            Message::Ping(_) => Some(Frame::Ping),
            Message::Pong => None,
        });
        bytes = &mut bytes[length..];
    }
    frames
}
