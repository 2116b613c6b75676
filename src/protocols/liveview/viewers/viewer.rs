//! One WebSocket.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde_json::Value;
use uuid::Uuid;

use crate::domain::{Secret, Spectator, SpectatorCommand};
use crate::protocols::liveview::mail::LobbyId;
use crate::protocols::liveview::rpcs::{client_call, error_call};
use crate::protocols::liveview::services::Services;
use crate::protocols::liveview::settings::ViewerAge;
use crate::protocols::liveview::tokens::Token;
use crate::protocols::web::{Peer, Web};
use crate::wire::vtgr::Rpc;
use crate::wire::websocket::{CloseCode, Opcode};

/// What the home has been asked.
pub enum Question {
    User(Token),
    AlphaKey(Token),
    /// Whether the login still holds.
    Recheck,
    Renewal,
    Search,
    Replay(Uuid),
    Invitation(Secret),
    UserSearch,
    /// Only a refusal is passed on.
    Other,
}

pub struct Viewer {
    pub peer: Peer,
    /// The id that it was assigned.
    pub name: String,
    pub age: ViewerAge,
    pub login: Option<(Spectator, Secret)>,
    pub recheck_at: Instant,
    /// Set for a producer: the delay of the lobbies that it opens.
    pub producer_delay: Option<Duration>,
    pub heard_at: Instant,
    /// When its script last answered the `ping` RPC. An open prompt stops the script.
    pub script_ran_at: Instant,
    pub follows_list: bool,
    /// The lobby that it has asked for, and whether its state has come.
    pub subscription: Option<(LobbyId, bool)>,
    /// The last one that it gave.
    pub password: Option<(LobbyId, Secret)>,
    /// Viewers subscribe and then prompt for the password, so the refusal waits until the script
    /// has run at this time or later.
    pub refuse_at: Option<Instant>,
    pub question: Option<Question>,
    /// Calls that came behind the question.
    pub calls: VecDeque<Rpc>,
    pub paid_until: Instant,
    pub backlog_bytes_max: usize,
    /// The largest piece that it has been sent at once. That is no fault of its own.
    pub allowance: usize,
}

impl Viewer {
    /// One that has fallen too far behind is dropped instead.
    pub fn send(&self, web: &mut Web, opcode: Opcode, payload: &[u8]) {
        if web.backlog(self.peer.id) <= self.backlog_bytes_max + self.allowance {
            web.send(self.peer.id, opcode, payload);
        } else if web.is_open(self.peer.id) {
            web.io.counters.count("spectators_dropped");
            web.close(self.peer.id, CloseCode::TRY_AGAIN_LATER);
        }
    }

    pub fn allow(&mut self, web: &mut Web, bytes: usize) {
        self.allowance = self.allowance.max(bytes);
        web.allow(self.peer.id, bytes);
    }

    pub fn tell(&self, web: &mut Web, method: &str, args: impl IntoIterator<Item = Value>) {
        self.send(web, Opcode::Text, client_call(&self.name, method, args).as_bytes());
    }

    pub fn refuse(&self, web: &mut Web, message: &str) {
        self.send(web, Opcode::Text, error_call(&self.name, message).as_bytes());
    }

    pub fn ask(
        &mut self,
        web: &mut Web,
        question: Question,
        command: SpectatorCommand,
        services: &mut Services,
    ) {
        self.question = Some(question);
        services.callers.ask(web, self.peer, command);
    }

    pub fn sees_private(&self) -> bool {
        self.login.as_ref().is_some_and(|(spectator, _)| spectator.sees_private())
    }

    pub fn password_for(&self, lobby: &str) -> Option<Secret> {
        self.password.clone().filter(|(id, _)| **id == *lobby).map(|(_, password)| password)
    }
}
