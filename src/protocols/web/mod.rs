//! What protocols on HTTP and WebSocket share: connections, their limits and their timeouts.

mod connections;
mod front;

use std::time::{Duration, Instant};

pub use self::connections::{Peer, Web};
pub use self::front::WebFront;
use muster_model::{Announcement, ConnectionId, MatchId, Push, Refusal, Reply, RoomEvent};
use muster_wire::http::{self, Request};
use muster_wire::websocket::Message;

#[derive(Clone, Copy, Debug)]
pub struct WebLimits {
    pub http: http::Limits,
    pub message_bytes: usize,
    /// From a request's first byte to its last.
    pub request_time: Duration,
    /// Between requests, between a WebSocket's frames, and for a reader to take what it is sent.
    pub idle_time: Duration,
}

/// The part that differs between such protocols.
pub trait Site {
    /// The connection's next request is not read before this one is answered, which may be later.
    fn request(&mut self, web: &mut Web, peer: Peer, request: Request);

    /// Any but a close. A ping has been answered already.
    fn message(&mut self, _web: &mut Web, _peer: Peer, _message: Message) {}

    /// All of a streamed response so far has left, so it is time for more.
    fn drained(&mut self, _web: &mut Web, _id: ConnectionId) {}

    fn closed(&mut self, web: &mut Web, peer: Peer);

    fn reply(&mut self, web: &mut Web, to: ConnectionId, result: Result<Reply, Refusal>);

    fn push(&mut self, _web: &mut Web, _to: &[ConnectionId], _push: &Push) {}

    fn announce(&mut self, _web: &mut Web, _announcement: &Announcement) {}

    fn witness(&mut self, _web: &mut Web, _room: MatchId, _event: RoomEvent) {}

    /// Comes before the connections are closed.
    fn stop(&mut self, _web: &mut Web) {}

    fn turn(&mut self, _web: &mut Web) -> Option<Instant> {
        None
    }
}
