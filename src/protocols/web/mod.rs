//! What protocols on HTTP and WebSocket share: connections, their limits and their timeouts.

mod connections;
mod front;

use std::time::{Duration, Instant};

pub use self::connections::{Peer, ReleasedSocket, Web};
pub use self::front::WebFront;
use super::config::Limits;
use super::front::{SavedState, Unfinished};
use super::shared_settings::SharedSettings;
use muster_model::{
    Announcement, ConnectionId, ExportReader, ExportWriter, ImportError, Input, MatchId, Push,
    Refusal, Reply, RoomEvent,
};
use muster_wire::http::{self, Request};
use muster_wire::websocket::Message;

#[derive(Clone, Copy, Debug)]
pub struct WebLimits {
    pub http: http::Limits,
    pub message_bytes: usize,
    /// The longest time from a request's first byte to its last.
    pub request_time: Duration,
    /// The longest wait between requests or frames, or for a client to read what it is sent.
    pub idle_time: Duration,
}

impl WebLimits {
    fn new(limits: &Limits) -> Self {
        Self {
            http: http::Limits {
                head_bytes: limits.http_head_bytes.get() as usize,
                body_bytes: limits.http_body_bytes.get() as usize,
            },
            message_bytes: limits.websocket_message_bytes.get() as usize,
            request_time: limits.http_request_seconds.duration(),
            idle_time: limits.http_idle_seconds.duration(),
        }
    }
}

/// The part that differs between protocols. Methods named as in `Front` have the same meaning.
pub trait WebHandler: 'static {
    const OBSERVES_ROOMS: bool = false;

    /// The connection's next request is not read before this one is answered, which may be later.
    fn request(&mut self, web: &mut Web, peer: Peer, request: Request);

    /// Handles a WebSocket message. A ping or a close has been answered already.
    fn message(&mut self, _web: &mut Web, _peer: Peer, _message: Message) {}

    /// Asked after each request or frame. Nothing more is read before the time that it returns, and
    /// then it is asked again.
    fn holds_until(&self, _web: &Web, _id: ConnectionId) -> Option<Instant> {
        None
    }

    /// Called when all that was streamed so far has been sent, so that more can follow.
    fn drained(&mut self, _web: &mut Web, _id: ConnectionId) {}

    fn closed(&mut self, web: &mut Web, peer: Peer);

    fn reply(&mut self, web: &mut Web, to: ConnectionId, result: Result<Reply, Refusal>);

    fn push(&mut self, _web: &mut Web, _to: &[ConnectionId], _push: &Push) {}

    fn announce(&mut self, _web: &mut Web, _announcement: &Announcement) {}

    fn room_event(&mut self, _web: &mut Web, _room: MatchId, _event: RoomEvent) {}

    fn reconfigure(&mut self, _settings: &SharedSettings) {}

    fn save(&self, _saved: &mut SavedState) {}

    fn resume(&mut self, _saved: &SavedState, _now: Instant, _to_home: &mut Vec<Input>) {}

    /// The front itself holds requests back.
    fn set_held(&mut self, _is_held: bool) {}

    fn unfinished(&self) -> Unfinished {
        Unfinished::Nothing
    }

    fn has_mail(&self) -> bool {
        false
    }

    fn export(&self, _out: &mut ExportWriter) {}

    fn import(&mut self, _web: &mut Web, _from: ExportReader) -> Result<(), ImportError> {
        Ok(())
    }

    /// Called before the connections are closed.
    fn stop(&mut self, _web: &mut Web) {}

    fn turn(&mut self, _web: &mut Web) -> Option<Instant> {
        None
    }
}
