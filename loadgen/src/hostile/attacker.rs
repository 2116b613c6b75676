//! One hostile connection. It sends each command as soon as the last is answered, and connects
//! again whenever it is closed.

use std::io;
use std::sync::atomic::Ordering::Relaxed;

use muster_model::Password;
use muster_wire::websocket::Opcode;

use super::Shared;
use super::connection::Connection;
use super::script::{Facts, Script, expand};

/// How to find facts in an answer: each fact's name, the text before it, and the character after it.
const FACT_PATTERNS: [(&str, &str, char); 7] = [
    ("lobby", "\"lobby_id\":\"", '"'),
    ("party", "party_id=", '\n'),
    ("battle", "BATTLEOPENED ", ' '),
    ("match", "\"id\":\"", '"'),
    ("token", "\"identifier_code\":\"", '"'),
    ("viewer_token", "\"token\":\"", '"'),
    ("viewer", "\"id\":\"", '"'),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Front {
    Spring,
    Angen,
    AngenSocket,
    AngenHttp,
    Rlink,
    LiveView,
    LiveViewHttp,
    Services,
}

pub struct Attacker<'a> {
    pub shared: &'a Shared,
    pub front: Front,
    pub source: usize,
    /// An attacker without an account never logs in.
    pub account: Option<usize>,
    pub facts: Facts,
}

impl Front {
    pub const ALL: [Self; 8] = [
        Self::Spring,
        Self::Angen,
        Self::AngenSocket,
        Self::AngenHttp,
        Self::Rlink,
        Self::LiveView,
        Self::LiveViewHttp,
        Self::Services,
    ];

    pub fn listener(self) -> &'static str {
        match self {
            Self::Spring => "spring",
            Self::Angen => "angen_plain",
            Self::AngenSocket | Self::AngenHttp => "angen_http",
            Self::Services => "admin",
            Self::Rlink => "rlink_plain",
            Self::LiveView | Self::LiveViewHttp => "liveview",
        }
    }

    pub fn script(self) -> Script {
        Script::new(match self {
            Self::Spring => include_str!("scripts/spring.txt"),
            Self::Services => include_str!("scripts/services.txt"),
            Self::Angen | Self::AngenSocket => include_str!("scripts/angen.txt"),
            Self::AngenHttp => include_str!("scripts/angen_http.txt"),
            Self::Rlink => include_str!("scripts/rlink.txt"),
            Self::LiveView => include_str!("scripts/liveview.txt"),
            Self::LiveViewHttp => include_str!("scripts/liveview_http.txt"),
        })
    }
}

impl<'a> Attacker<'a> {
    pub fn run(mut self) {
        while !self.shared.is_over.load(Relaxed) {
            // An error is expected, since closing the connection is one of the server's defences.
            let _ = self.attack();
        }
    }

    fn connect(&self, front: Front) -> io::Result<Connection<'a>> {
        Connection::open(self.shared.listeners[front as usize], self.source, &self.shared.is_over)
    }

    fn attack(&mut self) -> io::Result<()> {
        let connection = &mut self.connect(self.front)?;
        self.open_session(connection)?;
        loop {
            let (commands, number) = self.shared.scripts[self.front as usize].take();
            for template in commands {
                let command = expand(template, number, &self.facts);
                self.shared.sent_bytes.fetch_add(command.len(), Relaxed);
                self.send(connection, &command)?;
                self.shared.answered.fetch_add(1, Relaxed);
                if command.starts_with("POST /game/login/") {
                    self.open_session(connection)?;
                }
            }
        }
    }

    fn open_session(&mut self, connection: &mut Connection) -> io::Result<()> {
        if self.front == Front::LiveView {
            connection.upgrade("/")?;
            self.learn(&connection.read_line()?);
        } else if self.front == Front::AngenSocket {
            connection.upgrade("/ws")?;
        }
        let Some(account) = self.account else { return Ok(()) };
        let (name, password) = (self.facts["name"].clone(), self.facts["password"].clone());
        let credentials =
            format!(r#"{{"name":"{name}","password":"{password}","user_agent":"a"}}"#);
        match self.front {
            Front::Spring => {
                let digest = Password::from_plain(&password);
                self.send(connection, &format!("LOGIN {name} {} 0 * a", digest.digest()))?;
            }
            Front::Angen | Front::AngenSocket => {
                self.learn(&connection.call("auth/get_token", &credentials)?);
                self.send(
                    connection,
                    &expand(r#"auth/login {"token":"<token>","user_agent":"a"}"#, 0, &self.facts),
                )?;
            }
            Front::AngenHttp => {
                self.learn(&self.connect(Front::Angen)?.call("auth/get_token", &credentials)?)
            }
            Front::LiveView => {
                let mut form = self.connect(Front::LiveViewHttp)?;
                self.learn(&form.request("POST", "/api/auth/token", "", &credentials)?);
            }
            Front::Rlink => {
                let form = format!(
                    "accountType=STEAM&platformUserID=765611970000{account:05}&alias={name}&clientLibVersion=194&macAddress=a"
                );
                let answer = connection.request("POST", "/game/login/platformlogin", "", &form)?;
                self.facts
                    .insert("session", answer.split('"').nth(1).unwrap_or_default().to_owned());
            }
            Front::LiveViewHttp | Front::Services => {}
        }
        Ok(())
    }

    /// Sends a command, and returns once the server has dealt with it.
    fn send(&mut self, connection: &mut Connection, command: &str) -> io::Result<()> {
        let (first, rest) = command.split_once(' ').unwrap_or((command, ""));
        let (second, body) = rest.split_once(' ').unwrap_or((rest, ""));
        let fact = |name| self.facts.get(name).cloned().unwrap_or_default();
        match self.front {
            Front::Spring => {
                connection.send(format!("{command}\n#1 PING\n").as_bytes())?;
                loop {
                    match connection.read_line()? {
                        line if line == "#1 PONG\n" => break,
                        line => self.learn(&line),
                    }
                }
            }
            Front::Angen | Front::AngenSocket => self.learn(&connection.call(first, rest)?),
            Front::AngenHttp | Front::LiveViewHttp | Front::Services => {
                let token =
                    fact(if self.front == Front::Services { "service_token" } else { "token" });
                let header = format!("Authorization: Bearer {token}\r\n");
                let header = if self.front == Front::LiveViewHttp { "" } else { &header };
                self.learn(&connection.request(first, second, header, body)?);
            }
            Front::Rlink => {
                let path = format!("{second}?sessionID={}", fact("session"));
                let answer = connection.request(first, &path, "", body)?;
                if second.ends_with("/host") {
                    self.facts.extend(answer.split(',').nth(1).map(|id| ("advert", id.to_owned())));
                } else if answer.starts_with("Unauthorized") && self.account.is_some() {
                    return Err(io::ErrorKind::PermissionDenied.into());
                }
            }
            Front::LiveView => {
                let id = fact("viewer");
                let call = format!(
                    r#"{{"className":"{first}","method":"{second}","args":{body},"id":"{id}"}}"#
                );
                connection.send_frame(Opcode::Text, call.as_bytes())?;
                connection.send_frame(Opcode::Ping, b"")?;
                while connection.read_frame()?.0 != Opcode::Pong as u8 {}
            }
        }
        Ok(())
    }

    fn learn(&mut self, answer: &str) {
        let start = &answer[..answer.floor_char_boundary(1024)];
        for (name, before, after) in FACT_PATTERNS {
            let fact = start.split_once(before).and_then(|(_, rest)| rest.split_once(after));
            self.facts.extend(fact.map(|(fact, _)| (name, fact.to_owned())));
        }
    }
}
