//! Angen clients. With the simulated server, every frame in either direction is checked.

use std::io::{BufRead, Write};

use serde_json::{Value, json};

use super::live::LiveLobby;
use super::process::Process;
use super::schemas;
use super::simulated::{Line, Simulated};
use crate::support::listeners::ANGEN_PLAIN;

/// A logged-in connection.
#[derive(Clone, Debug)]
pub struct Gamer {
    pub line: Line,
    pub id: Value,
}

impl Simulated {
    pub fn connect_angen(&mut self) -> Line {
        self.connect_to(ANGEN_PLAIN)
    }

    /// Logs in by a seeded account's token.
    pub fn gamer(&mut self, name: &str) -> Gamer {
        let line = self.connect_angen();
        self.send(
            line,
            &json!({ "name": "auth/login", "command": { "token": name, "user_agent": "test" } })
                .to_string(),
        );
        // Only the first frame is taken, so that what follows the login stays to be read.
        let frame: Value = serde_json::from_str(&self.read_one(line)).unwrap();
        schemas::check(&frame, "message");
        assert_eq!(frame["name"], "auth/logged_in", "{frame}");
        Gamer { line, id: frame["message"]["user"]["id"].clone() }
    }

    pub fn frames(&mut self, line: Line) -> Vec<Value> {
        let frames = self.read(line).into_iter().map(|line| serde_json::from_str(&line).unwrap());
        frames.inspect(|frame| schemas::check(frame, "message")).collect()
    }

    pub fn names(&mut self, line: Line) -> Vec<String> {
        self.frames(line).iter().map(|frame| frame["name"].as_str().unwrap().to_owned()).collect()
    }

    /// The bodies of the unread pushes of one kind. All others are discarded.
    pub fn pushes(&mut self, line: Line, name: &str) -> Vec<Value> {
        let frames = self.frames(line).into_iter().filter(|frame| frame["name"] == name);
        frames.map(|mut frame| frame["message"].take()).collect()
    }

    /// Discards what is unread, and returns the direct reply. It must come before any push.
    pub fn request(&mut self, line: Line, name: &str, command: Value) -> Value {
        self.frames(line);
        let frame = json!({ "name": name, "command": command, "message_id": "7" });
        schemas::check(&frame, "command");
        self.send(line, &frame.to_string());
        let reply: Value = serde_json::from_str(&self.read_one(line)).unwrap();
        schemas::check(&reply, "message");
        assert_eq!(reply["message_id"], "7", "{reply}");
        reply
    }

    #[track_caller]
    pub fn get(&mut self, line: Line, name: &str, command: Value, reply_name: &str) -> Value {
        let mut reply = self.request(line, name, command);
        assert_eq!(reply["name"], reply_name, "{reply}");
        reply["message"].take()
    }

    #[track_caller]
    pub fn ok(&mut self, line: Line, name: &str, command: Value) {
        assert_eq!(self.get(line, name, command, "system/success"), json!({ "command": name }));
    }

    #[track_caller]
    pub fn fails(&mut self, line: Line, name: &str, command: Value, reason: &str) {
        assert_eq!(
            self.get(line, name, command, "system/failure"),
            json!({ "command": name, "reason": reason })
        );
    }

    pub fn client(&mut self, gamer: &Gamer) -> Value {
        self.get(gamer.line, "connections/whoami", json!({}), "connections/youare")["client"].take()
    }

    pub fn form_party(&mut self, leader: &Gamer, member: &Gamer) -> Value {
        let id =
            self.get(leader.line, "party/create", json!({}), "party/created")["party"]["id"].take();
        self.bring_in(leader, member, &id);
        id
    }

    pub fn bring_in(&mut self, leader: &Gamer, member: &Gamer, party: &Value) {
        self.ok(leader.line, "party/invite", json!({ "user_id": member.id }));
        self.ok(member.line, "party/accept", json!({ "party_id": party }));
    }

    pub fn queue(&mut self, gamer: &Gamer, name: &str) {
        self.ok(gamer.line, "matchmaking/join_queue", json!({ "queue_id": name }));
    }

    /// In a queue with no ready check. Returns the match's id.
    pub fn start(&mut self, queue: &str, gamers: &[&Gamer]) -> Value {
        gamers.iter().for_each(|gamer| self.queue(gamer, queue));
        self.pushes(gamers[0].line, "lobby/match_start").remove(0)["match_id"].take()
    }

    /// Returns the state of the result.
    pub fn report(&mut self, gamer: &Gamer, id: &Value, outcome: &str) -> Value {
        let report = json!({ "match_id": id, "outcome": outcome });
        self.get(gamer.line, "rating/report", report, "rating/result")["result"]["state"].take()
    }

    pub fn is_queued(&mut self, gamer: &Gamer) -> bool {
        let list =
            self.get(gamer.line, "matchmaking/list_queues", json!({}), "matchmaking/queue_list");
        list["queues"].as_array().unwrap().iter().any(|queue| queue["joined?"] == true)
    }
}

impl LiveLobby {
    pub fn angen(server: &Process, name: &str) -> Self {
        let mut client = Self::connect(server.listener("angen_plain"));
        client.call("enfys/login", json!({ "name": name }));
        client
    }

    /// `None` once the server is gone.
    pub fn try_call(&mut self, name: &str, command: Value) -> Option<Value> {
        let frame = json!({ "name": name, "command": command, "message_id": "1" });
        self.0.get_mut().write_all(format!("{frame}\n").as_bytes()).ok()?;
        self.frames().find(|frame| frame["message_id"] == "1")
    }

    pub fn next_push(&mut self, name: &str) -> Option<Value> {
        Some(self.frames().find(|frame| frame["name"] == name)?["message"].take())
    }

    fn frames(&mut self) -> impl Iterator<Item = Value> {
        (&mut self.0).lines().map_while(|line| serde_json::from_str(&line.ok()?).ok())
    }

    #[track_caller]
    pub fn call(&mut self, name: &str, command: Value) -> Value {
        let mut reply = self.try_call(name, command).unwrap();
        assert!(reply["name"] != "system/failure" && reply["name"] != "system/error", "{reply}");
        reply["message"].take()
    }
}
