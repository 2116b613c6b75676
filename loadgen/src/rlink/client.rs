//! One player's keep-alive HTTP connection and WebSocket.

use std::future::poll_fn;
use std::task::Poll;
use std::time::{Duration, Instant};

use muster_wire::websocket::{self, Message, Opcode, Reader};
use serde_json::{Value, json};

use super::shared::Shared;
use crate::tally::Violation;
use muster_client::parts::SecureStream;

const HOST: &str = "Host: aoe-api.worldsedgelink.com";
const UPGRADE: &str = "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==";
const PUSH_BYTES_MAX: usize = 1 << 20;
/// Half the time after which a server closes an idle connection, by default.
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(30);

pub type Outcome<T = ()> = Result<T, Failure>;

/// Either kind ends the player's run.
#[derive(Debug)]
pub enum Failure {
    Error(String),
    Violation(Violation),
}

pub struct Client<'a> {
    pub shared: &'a Shared,
    /// Its place among this thread's clients.
    pub index: usize,
    /// Its place in the whole run, which chooses its account and its address.
    pub number: usize,
    /// The profile's id.
    pub id: u64,
    pub session: String,
    /// The player's row on the ladder, as the login and then the result's push gave it.
    pub stat: Value,
    pub has_failed: bool,
    /// Names and payloads that no step has asked for yet. Presence is left out.
    pub pushes: Vec<(String, Value)>,
    http: Option<SecureStream>,
    socket: Option<(SecureStream, Reader)>,
    /// How many answers to keep-alive requests will come before that of the next call.
    unread_answers: usize,
    keep_alive_at: Instant,
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::Error(error.to_string())
    }
}

impl From<Violation> for Failure {
    fn from(violation: Violation) -> Self {
        Self::Violation(violation)
    }
}

pub fn require(is_kept: bool, violation: Violation) -> Outcome {
    if is_kept { Ok(()) } else { Err(violation.into()) }
}

pub fn list(value: &Value) -> Outcome<&[Value]> {
    Ok(value.as_array().ok_or(Violation::WrongShape)?)
}

pub fn number(value: &Value) -> Outcome<u64> {
    Ok(value.as_u64().ok_or(Violation::WrongShape)?)
}

pub fn expect_fields(record: &Value, count: usize) -> Outcome {
    require(list(record)?.len() == count, Violation::WrongShape)
}

impl<'a> Client<'a> {
    pub fn new(shared: &'a Shared, index: usize, number: usize) -> Self {
        Self {
            shared,
            index,
            number,
            id: 0,
            session: String::new(),
            stat: Value::Null,
            has_failed: false,
            pushes: Vec::new(),
            http: None,
            socket: None,
            unread_answers: 0,
            keep_alive_at: Instant::now(),
        }
    }

    pub fn fail(&mut self, failure: Failure) {
        match failure {
            Failure::Error(what) => self.shared.tally.borrow_mut().error(&what),
            Failure::Violation(violation) => self.shared.tally.borrow_mut().violation(violation, 1),
        }
        self.has_failed = true;
        self.hang_up();
    }

    pub fn hang_up(&mut self) {
        (self.http, self.socket, self.unread_answers) = (None, None, 0);
    }

    /// Makes a call, connecting if needed. The answer must report success and have this many fields.
    pub async fn call(&mut self, route: &str, form: &str, fields: usize) -> Outcome<Value> {
        self.keep_alive()?;
        let (shared, began) = (self.shared, Instant::now());
        let answer_count = 1 + std::mem::take(&mut self.unread_answers);
        let (http, mut body) = (self.post(route, form)?, Vec::new());
        for _ in 0..answer_count {
            body = read_answer(shared, http, route, "200").await?;
        }
        shared.tally.borrow_mut().requests.record(began, Instant::now());
        let answer: Value = serde_json::from_slice(&body).or(Err(Violation::Corrupt))?;
        expect_fields(&answer, fields).and_then(|()| match answer[0].as_u64() {
            Some(0) => Ok(answer),
            _ => Err(Failure::Error(format!("{route} was refused"))),
        })
    }

    fn post(&mut self, route: &str, form: &str) -> Outcome<&mut SecureStream> {
        let body = format!("{form}&sessionID={}", self.session);
        let head =
            format!("POST /game/{route} HTTP/1.1\r\n{HOST}\r\nContent-Length: {}", body.len());
        let http =
            self.http.take().map_or_else(|| self.shared.connect(self.index, self.number), Ok)?;
        let http = self.http.insert(http);
        http.send(format!("{head}\r\n\r\n{body}").as_bytes())?;
        Ok(http)
    }

    pub async fn open_socket(&mut self) -> Outcome {
        let mut stream = self.shared.connect(self.index, self.number)?;
        stream.send(format!("GET /wss/ HTTP/1.1\r\n{HOST}\r\n{UPGRADE}\r\n\r\n").as_bytes())?;
        read_answer(self.shared, &mut stream, "wss", "101").await?;
        say(&mut stream, &json!({ "operation": 0, "sessionToken": self.session }))?;
        self.socket = Some((stream, Reader::new(false, PUSH_BYTES_MAX)));
        // A random delay keeps clients that connected together from staying in step.
        self.keep_alive_at =
            Instant::now() + KEEP_ALIVE_INTERVAL.mul_f64(0.5 + rand::random::<f64>() / 2.0);
        Ok(())
    }

    pub fn keep_alive(&mut self) -> Outcome {
        if let Some((stream, _)) = &mut self.socket
            && self.keep_alive_at <= Instant::now()
        {
            self.keep_alive_at += KEEP_ALIVE_INTERVAL;
            stream.send(&masked(Opcode::Ping, b""))?;
            self.post("chat/getChatChannels", "")?;
            self.unread_answers += 1;
        }
        Ok(())
    }

    /// Waits for a push that the server must send, and returns its payload.
    pub async fn push(&mut self, name: &str) -> Outcome<Value> {
        Ok(self.push_within(name, self.shared.patience).await?.ok_or(Violation::Lost)?)
    }

    pub async fn push_within(&mut self, name: &str, time: Duration) -> Outcome<Option<Value>> {
        retry(time, || {
            self.keep_alive()?;
            let is_open = self.read_pushes()?;
            let position = self.pushes.iter().position(|push| push.0 == name);
            if position.is_none() && !is_open {
                return Err(Failure::Error("the server closed a WebSocket".to_owned()));
            }
            Ok(position.map(|position| self.pushes.remove(position).1))
        })
        .await
    }

    pub async fn idle(&mut self, time: Duration) -> Outcome {
        retry(time, || self.keep_alive().map(|()| None::<()>)).await.map(drop)
    }

    /// Reads until the server closes the socket, after which no more pushes can arrive.
    pub async fn drain_socket(&mut self) -> Outcome {
        let closing = retry(self.shared.patience, || Ok((!self.read_pushes()?).then_some(())));
        Ok(closing.await?.ok_or(Violation::Stuck)?)
    }

    /// Reads and acknowledges pushes, and returns whether the socket is still open.
    fn read_pushes(&mut self) -> Outcome<bool> {
        let Some((stream, reader)) = &mut self.socket else { return Ok(false) };
        stream.serve(&mut self.shared.buffer.borrow_mut())?;
        let (mut count, mut is_open) = (0, !stream.has_ended);
        while let Some((length, message)) =
            reader.read(&mut stream.received).or(Err(Violation::Corrupt))?
        {
            is_open &= !matches!(message, Some(Message::Close(_)));
            if let Some(Message::Text(text)) = message {
                let (_, name, to, payload): (u8, String, u64, Value) =
                    serde_json::from_str(text).or(Err(Violation::WrongShape))?;
                require(to == self.id, Violation::Corrupt)?;
                self.pushes.extend((name != "PresenceMessage").then_some((name, payload)));
                count += 1;
            }
            stream.received.drain(..length);
        }
        self.shared.messages.update(|messages| messages + count);
        if !is_open {
            self.socket = None;
        } else if count > 0 {
            say(stream, &json!({ "operation": 1, "ackCount": count }))?;
        }
        Ok(is_open)
    }
}

fn masked(opcode: Opcode, payload: &[u8]) -> Vec<u8> {
    websocket::masked(opcode, payload, rand::random())
}

fn say(stream: &mut SecureStream, message: &Value) -> Outcome {
    Ok(stream.send(&masked(Opcode::Text, message.to_string().as_bytes()))?)
}

/// Calls `attempt` each time the client is polled. Returns `None` if the time runs out.
async fn retry<T>(
    time: Duration,
    mut attempt: impl FnMut() -> Outcome<Option<T>>,
) -> Outcome<Option<T>> {
    let deadline = Instant::now() + time;
    poll_fn(|_| match attempt() {
        Ok(None) if Instant::now() < deadline => Poll::Pending,
        outcome => Poll::Ready(outcome),
    })
    .await
}

/// Reads a response that must have this status, and returns its body.
async fn read_answer(
    shared: &Shared,
    stream: &mut SecureStream,
    route: &str,
    status: &str,
) -> Outcome<Vec<u8>> {
    let answer = retry(shared.patience, || {
        stream.serve(&mut shared.buffer.borrow_mut())?;
        match take_answer(&mut stream.received) {
            None if stream.has_ended => Err(Failure::Error("closed by the server".to_owned())),
            answer => Ok(answer),
        }
    });
    match answer.await?.ok_or(Violation::Stuck)? {
        (got, body) if got == status => {
            shared.messages.update(|messages| messages + 1);
            Ok(body)
        }
        (got, _) => Err(Failure::Error(format!("{route} got status {got}"))),
    }
}

/// Removes a complete response from `received`, and returns its status and body.
fn take_answer(received: &mut Vec<u8>) -> Option<(String, Vec<u8>)> {
    let start = memchr::memmem::find(received, b"\r\n\r\n")? + 4;
    let head = String::from_utf8_lossy(&received[..start]);
    let length = head.lines().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
    let end = start + length.unwrap_or(0_usize);
    let answer = (head.split(' ').nth(1)?.to_owned(), received.get(start..end)?.to_vec());
    received.drain(..end);
    Some(answer)
}
