//! The state of one viewer's or producer's WebSocket.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::As;
use uuid::Uuid;

use crate::protocols::liveview::mail::LobbyId;
use crate::protocols::liveview::rpcs::{client_call, error_call};
use crate::protocols::liveview::services::Services;
use crate::protocols::liveview::settings::ViewerAge;
use crate::protocols::liveview::tokens::Token;
use crate::protocols::web::{Peer, Web};
use muster_model::{Age, Secret, Spectator, SpectatorCommand};
use muster_wire::vtgr::Rpc;
use muster_wire::websocket::{CloseCode, Opcode};

/// A viewer's script counts as stopped once it lags this far behind its browser's pongs.
const SCRIPT_LAG_MAX: Duration = Duration::from_secs(2);
/// The memory that a buffered frame takes beyond its payload.
const BUFFERED_FRAME_BYTES: usize = 64;

/// Frames for a viewer whose script has stopped. A browser buffers only about 128 KiB for it, and
/// then reads nothing more, not even pings.
#[derive(Default, Serialize, Deserialize)]
pub struct BufferedFrames {
    #[serde(with = "serde_with::As::<Vec<(serde_with::Same, serde_with::Bytes)>>")]
    frames: Vec<(Opcode, Vec<u8>)>,
    bytes: usize,
}

/// What the home has been asked.
#[derive(Serialize, Deserialize)]
pub enum Question {
    User(Token),
    AlphaKey(Token),
    /// A check that the login is still valid.
    Recheck,
    Renewal,
    Search,
    Replay(Uuid),
    Invitation(Secret),
    UserSearch,
    /// A command of which the viewer hears only if it is refused.
    Other,
}

#[derive(Serialize, Deserialize)]
pub struct Viewer {
    pub peer: Peer,
    /// The id that the server assigned to it.
    pub name: String,
    pub age: ViewerAge,
    pub login: Option<(Spectator, Secret)>,
    #[serde(with = "As::<Age>")]
    pub recheck_at: Instant,
    /// Set for a producer: the delay of the lobbies that it opens.
    pub producer_delay: Option<Duration>,
    #[serde(with = "As::<Age>")]
    pub heard_at: Instant,
    /// When its script last answered the `ping` RPC. An open prompt stops the script.
    #[serde(with = "As::<Option<Age>>")]
    pub script_ran_at: Option<Instant>,
    pub buffered: BufferedFrames,
    pub follows_list: bool,
    /// The lobby that it has asked for, and whether its state has come.
    pub subscription: Option<(LobbyId, bool)>,
    /// The last lobby password that it gave.
    pub password: Option<(LobbyId, Secret)>,
    /// Viewers subscribe and then prompt for the password, so the refusal waits until the script
    /// has run at this time or later.
    #[serde(with = "As::<Option<Age>>")]
    pub refuse_at: Option<Instant>,
    pub question: Option<Question>,
    /// Calls that wait until the home has answered the question.
    pub calls: VecDeque<Rpc>,
    #[serde(with = "As::<Age>")]
    pub paid_until: Instant,
    pub backlog_bytes_max: usize,
    /// The largest single message sent to it. Its backlog may exceed the limit by this much.
    pub allowance: usize,
}

impl Viewer {
    pub fn send(&mut self, web: &mut Web, opcode: Opcode, payload: &[u8]) {
        let bytes = self.buffered.bytes + payload.len() + BUFFERED_FRAME_BYTES;
        if self.has_script_stopped() && web.backlog(self.peer.id) + bytes <= self.backlog_bytes_max
        {
            self.buffered.frames.push((opcode, payload.to_vec()));
            self.buffered.bytes = bytes;
            web.note_withheld(self.peer.id, bytes);
        } else {
            self.release_held(web);
            self.send_now(web, opcode, payload);
        }
    }

    /// Sends a `ping` RPC and a WebSocket ping. Browsers answer the second even while no script
    /// runs.
    pub fn ping(&self, web: &mut Web) {
        let call = client_call(&self.name, "ping", [(web.io.unix_micros() / 1000).into()]);
        self.send_now(web, Opcode::Text, call.as_bytes());
        self.send_now(web, Opcode::Ping, &[]);
    }

    /// Call this when the viewer answers the `ping` RPC.
    pub fn note_script_ran(&mut self, web: &mut Web) {
        (self.heard_at, self.script_ran_at) = (web.io.now, Some(web.io.now));
        self.release_held(web);
    }

    fn has_script_stopped(&self) -> bool {
        self.producer_delay.is_none()
            && self.script_ran_at.is_some_and(|time| self.heard_at > time + SCRIPT_LAG_MAX)
    }

    fn release_held(&mut self, web: &mut Web) {
        if self.buffered.bytes > 0 {
            web.note_withheld(self.peer.id, 0);
        }
        for (opcode, payload) in std::mem::take(&mut self.buffered).frames {
            self.send_now(web, opcode, &payload);
        }
    }

    /// Closes the connection instead if the viewer has fallen too far behind.
    fn send_now(&self, web: &mut Web, opcode: Opcode, payload: &[u8]) {
        if web.backlog(self.peer.id) <= self.backlog_bytes_max + self.allowance {
            web.send_batched(self.peer.id, opcode, payload);
        } else {
            self.drop_for_lag(web);
        }
    }

    pub fn drop_for_lag(&self, web: &mut Web) {
        if web.is_open(self.peer.id) {
            web.io.counters.count("spectators_dropped");
            web.close(self.peer.id, CloseCode::TRY_AGAIN_LATER);
        }
    }

    pub fn allow(&mut self, web: &mut Web, bytes: usize) {
        self.allowance = self.allowance.max(bytes);
        web.allow(self.peer.id, bytes);
    }

    pub fn tell(&mut self, web: &mut Web, method: &str, args: impl IntoIterator<Item = Value>) {
        self.send(web, Opcode::Text, client_call(&self.name, method, args).as_bytes());
    }

    pub fn refuse(&mut self, web: &mut Web, message: &str) {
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
