//! One viewer: it signs in, subscribes once the lobby is listed, and answers pings.

use std::io;
use std::time::Instant;

use muster_wire::websocket::Message;
use serde_json::{Value, json};

use super::batches::Batches;
use super::checker::Checker;
use super::frames::{Frame, Frames};
use super::script::{batch_of, rpc};
use super::socket::WebSocket;
use crate::tally::{Tally, Violation};

/// What all spectators of one thread use.
pub struct Shared {
    pub token: String,
    pub lobby: String,
    pub frames: Frames,
    pub batches: Batches,
    pub tally: Tally,
    /// Live frames that healthy spectators have read.
    pub frame_count: u64,
}

pub struct Spectator {
    socket: WebSocket,
    pub viewer: Viewer,
}

#[derive(Debug, Default)]
pub struct Viewer {
    pub checker: Checker,
    is_timed: bool,
    id: String,
    has_subscribed: bool,
    calls: Vec<Value>,
    refusal: Option<String>,
}

impl Spectator {
    pub fn new(socket: WebSocket, is_timed: bool) -> Self {
        Self { socket, viewer: Viewer { is_timed, ..Viewer::default() } }
    }

    pub fn serve(
        &mut self,
        buffer: &mut [u8],
        has_hung_up: bool,
        shared: &mut Shared,
    ) -> io::Result<()> {
        let Self { socket, viewer } = self;
        socket.read(buffer, has_hung_up, |message| match message {
            Message::Binary(bytes) => viewer.receive_chunk(bytes, shared),
            Message::Text(text) => viewer.receive_text(text, shared),
            _ => {}
        })?;
        if let Some(refusal) = viewer.refusal.take() {
            return Err(io::Error::other(refusal));
        }
        viewer.calls.drain(..).for_each(|call| socket.queue(&call.to_string()));
        socket.flush()
    }
}

impl Viewer {
    fn receive_chunk(&mut self, bytes: &[u8], shared: &mut Shared) {
        let Shared { frames, batches, tally, frame_count, lobby, .. } = shared;
        let (now, frame) = (Instant::now(), frames.read(bytes));
        self.checker.receive(frame, batches.rpc_count(), tally);
        match frame {
            Frame::Listing { is_ready: true } => self.subscribe(lobby),
            Frame::Live(runs) if self.is_timed => {
                *frame_count += 1;
                // The server may put several of the producer's batches in one frame.
                let numbers =
                    runs.iter().flat_map(|run| batch_of(run.start)..=batch_of(run.end - 1));
                for written_at in numbers.map_while(|batch| batches.written_at(batch)) {
                    tally.relayed.record(written_at, now);
                }
            }
            _ => {}
        }
    }

    fn receive_text(&mut self, text: &str, shared: &mut Shared) {
        let Ok(mut message) = serde_json::from_str::<Value>(text) else {
            return shared.tally.violation(Violation::Corrupt, 1);
        };
        match message["method"].as_str() {
            Some("ping") => self.call("pong", message["args"].take()),
            Some("error" | "invalidateToken") => {
                self.refusal = Some(format!("{} {}", message["method"], message["args"]));
            }
            None if message["type"] == "assignId" => {
                message["id"].as_str().unwrap_or_default().clone_into(&mut self.id);
                self.call("setUser", json!([shared.token]));
            }
            _ if shared.frames.says_ready(&message) => self.subscribe(&shared.lobby),
            _ => {}
        }
    }

    fn subscribe(&mut self, lobby: &str) {
        if !std::mem::replace(&mut self.has_subscribed, true) {
            self.call("subscribe", json!([lobby]));
        }
    }

    fn call(&mut self, method: &str, args: Value) {
        let mut call = rpc("Client", method, &self.id, args);
        call["type"] = "rpcPacket".into();
        self.calls.push(call);
    }
}
