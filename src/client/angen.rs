//! Writes Angen's commands and reads its messages. It does no I/O.

use std::time::Instant;

use muster_wire::matrix::{self, SealSecret};
use muster_wire::room::Receipt;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::event::{Event, Match, Party, User};

const INVITE_TAG: &str = "invite";
/// Marks the requests that a client makes for itself after a login.
pub const SURVEY_TAG: &str = "survey";

#[derive(Clone, Copy)]
pub enum Request<'a> {
    Register {
        name: &'a str,
        password: &'a str,
        email: &'a str,
    },
    LogIn {
        name: &'a str,
        password: &'a str,
    },
    LogInByToken(&'a str),
    CreateParty,
    /// By the player's name.
    Invite(&'a str),
    AcceptInvitation(&'a str),
    DeclineInvitation(&'a str),
    LeaveParty,
    ListQueues,
    JoinQueue(&'a str),
    /// `None` leaves them all.
    LeaveQueue(Option<&'a str>),
    AcceptMatch,
    DeclineMatch,
    Rejoin,
    GiveUpSeat,
    Report {
        match_id: &'a str,
        outcome: &'a str,
    },
    Ladder {
        name: &'a str,
        start: u32,
        count: u32,
    },
    Ping,
    Disconnect,
    Other(&'a str, &'a Value),
}

#[derive(Debug)]
pub enum Incoming {
    Event(Event),
    Registered,
    Ticket(Ticket),
    Queues(Vec<Queue>),
    /// A command that has no other answer has succeeded.
    Done {
        command: String,
    },
    Pong,
    Failure(Failure),
}

impl Incoming {
    /// The match that it sends the player to.
    pub fn place(&self) -> Option<&Match> {
        match self {
            Self::Ticket(Ticket { place, .. }) => Some(place),
            Self::Event(Event::HostedMatch(hosted)) => Some(&hosted.place),
            _ => None,
        }
    }

    /// What it means as the answer to a report. One that is only spooled gets a bare success.
    pub fn as_receipt(&self) -> Receipt {
        match self {
            Self::Failure(Failure { is_transient: true, .. }) => Receipt::TryAgain,
            Self::Failure(_) => Receipt::Refused,
            Self::Event(Event::Result(result)) if result.is_decided() => Receipt::Decided,
            Self::Event(Event::Result(result)) if result.state == "disputed" => Receipt::Disputed,
            _ => Receipt::Claimed,
        }
    }
}

/// A refusal, or with no `command` the server's reason to reject a frame or to hang up.
#[derive(Debug, Deserialize)]
pub struct Failure {
    pub command: Option<String>,
    pub reason: String,
    #[serde(default, rename = "retry?")]
    pub is_transient: bool,
    #[serde(default, rename = "final?")]
    pub is_final: bool,
}

#[derive(Debug, Deserialize)]
pub struct Queue {
    pub id: String,
    pub name: String,
    #[serde(rename = "joined?")]
    pub is_joined: bool,
}

#[derive(Debug)]
pub struct Ticket {
    pub place: Match,
    pub address: String,
    pub key: String,
    pub secret: SealSecret,
}

impl Ticket {
    /// The Matrix client that takes this seat.
    pub fn redeem(&self, seals: bool, now: Instant) -> std::io::Result<matrix::Client> {
        if !seals {
            return Ok(matrix::Client::new(self.key.as_bytes(), now));
        }
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(|error| std::io::Error::other(error.to_string()))?;
        Ok(matrix::Client::sealed(self.key.as_bytes(), self.secret, random, now))
    }

    pub fn read(lobby: &Value) -> serde_json::Result<Self> {
        let room = &lobby["host_data"]["room"];
        let place = Match {
            match_id: read(&lobby["match_id"])?,
            seat: read(&room["seat"])?,
            seats: read(&room["seats"])?,
            team: read(&room["team"])?,
            map: read::<Option<_>>(&lobby["map"])?.unwrap_or_default(),
            region: read(&room["region"])?,
            settings: read(&lobby["settings"])?,
        };
        let secret = SealSecret(hex::deserialize(&room["secret"])?);
        Ok(Self { place, address: read(&room["address"])?, key: read(&room["ticket"])?, secret })
    }
}

/// One connection's state. A login by password and an invitation each take two commands, of which
/// `receive` sends the second.
#[derive(Default)]
pub struct Session {
    user_agent: String,
    accepts_terms: bool,
    token: String,
    user_id: String,
}

#[derive(Deserialize)]
struct Frame {
    name: String,
    message: Value,
    message_id: Option<String>,
}

impl Session {
    pub fn new(user_agent: &str) -> Self {
        Self { user_agent: user_agent.to_owned(), ..Self::default() }
    }

    /// Says with the first login whether the player has accepted the operator's terms of use.
    pub fn accepting_terms(self, accepts_terms: bool) -> Self {
        Self { accepts_terms, ..self }
    }

    /// The reply comes with the same `tag`.
    pub fn send(&mut self, request: Request, mut tag: Option<&str>, out: &mut Vec<u8>) {
        let (agent, nothing) = (&self.user_agent, json!({}));
        let (name, command) = match request {
            Request::Register { name, password, email } => {
                ("account/register", json!({ "name": name, "password": password, "email": email }))
            }
            Request::LogIn { name, password } => (
                "auth/get_token",
                json!({ "name": name, "password": password, "user_agent": agent }),
            ),
            Request::LogInByToken(token) => {
                token.clone_into(&mut self.token);
                (
                    "auth/login",
                    json!({ "token": token, "user_agent": agent, "accept_terms?": self.accepts_terms }),
                )
            }
            Request::CreateParty => ("party/create", nothing),
            Request::Invite(name) => {
                tag = Some(INVITE_TAG);
                ("account/user_query", json!({ "filters": { "name": name } }))
            }
            Request::AcceptInvitation(party) => ("party/accept", json!({ "party_id": party })),
            Request::DeclineInvitation(party) => ("party/decline", json!({ "party_id": party })),
            Request::LeaveParty => ("party/leave", nothing),
            Request::ListQueues => ("matchmaking/list_queues", nothing),
            Request::JoinQueue(queue) => ("matchmaking/join_queue", json!({ "queue_id": queue })),
            Request::LeaveQueue(queue) => ("matchmaking/leave_queue", json!({ "queue_id": queue })),
            Request::AcceptMatch => ("matchmaking/accept", nothing),
            Request::DeclineMatch => ("matchmaking/decline", nothing),
            Request::Rejoin => ("matchmaking/rejoin", nothing),
            Request::GiveUpSeat => ("lobby/leave", nothing),
            Request::Report { match_id, outcome } => {
                ("rating/report", json!({ "match_id": match_id, "outcome": outcome }))
            }
            Request::Ladder { name, start, count } => {
                ("rating/get_ladder", json!({ "ladder": name, "start": start, "limit": count }))
            }
            Request::Ping => ("system/ping", nothing),
            Request::Disconnect => ("connections/disconnect", nothing),
            Request::Other(name, command) => (name, command.clone()),
        };
        let mut frame = json!({ "name": name, "command": command });
        if let Some(tag) = tag {
            frame["message_id"] = tag.into();
        }
        out.extend(frame.to_string().bytes().chain([b'\n']));
    }

    /// Returns the line's meaning and its tag, or `None` if it only led to another command.
    pub fn receive(
        &mut self,
        line: &[u8],
        out: &mut Vec<u8>,
    ) -> serde_json::Result<Option<(Incoming, Option<String>)>> {
        let Frame { name, message, message_id: tag } = serde_json::from_slice(line)?;
        let incoming = match &*name {
            "auth/token" => {
                let token = read(&message["token"]["identifier_code"])?;
                self.send(Request::LogInByToken(token), tag.as_deref(), out);
                return Ok(None);
            }
            "account/user_list" if tag.as_deref() == Some(INVITE_TAG) => {
                // The server refuses an empty id as it does any unknown player.
                let id = message["users"][0]["id"].as_str().unwrap_or_default();
                self.send(Request::Other("party/invite", &json!({ "user_id": id })), None, out);
                return Ok(None);
            }
            "account/registered" => Incoming::Registered,
            "system/success" => Incoming::Done { command: read(&message["command"])? },
            "system/pong" => Incoming::Pong,
            "system/failure" | "system/error" => Incoming::Failure(read(&message)?),
            "matchmaking/queue_list" if tag.as_deref() == Some(SURVEY_TAG) => {
                Incoming::Queues(read(&message["queues"])?)
            }
            // A player who hosts a lobby writes its `host_data`, and must not choose where we connect.
            "lobby/joined" if is_hosted_by_server(&message["lobby"]) => {
                Incoming::Ticket(Ticket::read(&message["lobby"])?)
            }
            _ => Incoming::Event(self.event(name, message)?),
        };
        Ok(Some((incoming, tag)))
    }

    fn event(&mut self, name: String, message: Value) -> serde_json::Result<Event> {
        Ok(match &*name {
            "auth/logged_in" => {
                let user: User = read(&message["user"])?;
                self.user_id.clone_from(&user.id);
                // The terms may change, and the player has seen only these.
                self.accepts_terms = false;
                Event::LoggedIn { user, token: self.token.clone() }
            }
            "system/notice" => Event::Notice { text: read(&message["text"])? },
            "party/created" | "party/updated" => {
                let party: Party = read(&message["party"])?;
                match party.invited.contains(&self.user_id) {
                    true => Event::Invited(party),
                    false => Event::Party(party),
                }
            }
            "matchmaking/match_found" => {
                Event::ReadyCheck { seconds: read(&message["timeout_seconds"])? }
            }
            "matchmaking/match_cancelled" => Event::MatchCancelled,
            "matchmaking/removed" => Event::QueueLeft { reason: read(&message["reason"])? },
            "matchmaking/match_server" => Event::HostedMatch(read(&message)?),
            "rating/result" => Event::Result(read(&message["result"])?),
            "rating/ladder" => Event::Ladder(read(&message)?),
            _ => Event::Other { name, message },
        })
    }
}

fn is_hosted_by_server(lobby: &Value) -> bool {
    lobby["host_id"] == "00000000-0000-0000-0000-000000000000"
        && lobby["host_data"]["room"].is_object()
}

fn read<'a, T: Deserialize<'a>>(value: &'a Value) -> serde_json::Result<T> {
    T::deserialize(value)
}
