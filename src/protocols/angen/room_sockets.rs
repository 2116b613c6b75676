//! Rooms over WebSocket, for players in browsers. See `docs/rooms.md`.

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_with::As;

use crate::protocols::RoomNotice;
use crate::protocols::web::Web;
use muster_model::{Age, ConnectionId, RoomKey};
use muster_wire::matrix::{Channel, Limits};
use muster_wire::websocket::{CloseCode, Message, Opcode};

/// A page cannot send pings, but its browser answers ours.
const PING_INTERVAL: Duration = Duration::from_secs(10);
/// After this many intervals without a frame the member is dropped, as a silent Matrix one is.
const SILENT_INTERVALS_MAX: u8 = 3;
/// How soon a member whom the room holds back is looked at again.
const RETRY_INTERVAL: Duration = Duration::from_millis(10);
/// An unreliable message that would wait behind more than this would be stale.
const UNRELIABLE_BACKLOG_BYTES: usize = 64 * 1024;

#[derive(Debug, Default, Serialize, Deserialize)]
struct Socket {
    stage: Stage,
    silent_intervals: u8,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
enum Stage {
    #[default]
    AwaitingTicket,
    Presented,
    Seated,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RoomSockets {
    sockets: FxHashMap<ConnectionId, Socket>,
    #[serde(with = "As::<Option<Age>>")]
    ping_at: Option<Instant>,
}

impl RoomSockets {
    /// For a connection that has just become a WebSocket.
    pub fn add(&mut self, web: &mut Web, id: ConnectionId) {
        self.sockets.insert(id, Socket::default());
        self.ping_at.get_or_insert(web.io.now + PING_INTERVAL);
    }

    pub fn message(&mut self, web: &mut Web, id: ConnectionId, message: Message) {
        let Some(socket) = self.sockets.get_mut(&id) else { return };
        let now = web.io.now;
        match (socket.stage, message) {
            // A browser sends GOING_AWAY when its page is reloaded, and that player may come back.
            (_, Message::Close(code)) => {
                return self.remove(web, id, code.is_some_and(|code| code != CloseCode::NORMAL));
            }
            (Stage::AwaitingTicket, Message::Text(ticket))
                if let Some(key) = RoomKey::parse(ticket.as_bytes()) =>
            {
                socket.stage = Stage::Presented;
                // The listener has TLS wherever others can reach it, or a proxy that does.
                web.rooms.present(id, key, true);
            }
            (Stage::AwaitingTicket, Message::Ping(_) | Message::Pong) => return,
            (Stage::AwaitingTicket, _) => return web.close(id, CloseCode::POLICY_VIOLATION),
            (_, Message::Binary([2, body @ ..])) if !body.is_empty() => {
                web.rooms.send(id, Channel::Reliable, body, now)
            }
            (_, Message::Binary([3, body @ ..])) if !body.is_empty() => {
                web.rooms.send(id, Channel::Unreliable, body, now)
            }
            // The room ignores channel 1, but charges the member for it.
            (_, Message::Ping(_) | Message::Pong) => web.rooms.send(id, Channel::Matrix, &[], now),
            _ => return web.close(id, CloseCode::UNSUPPORTED_DATA),
        }
        socket.silent_intervals = 0;
    }

    pub fn holds_until(&self, web: &Web, id: ConnectionId) -> Option<Instant> {
        let is_held = self.sockets.contains_key(&id) && !web.rooms.accepts(id, web.io.now);
        is_held.then(|| web.io.now + RETRY_INTERVAL)
    }

    pub fn remove(&mut self, web: &mut Web, id: ConnectionId, dropped: bool) {
        if self.sockets.remove(&id).is_some() {
            web.rooms.leave(id, dropped);
        }
    }

    pub fn turn(&mut self, web: &mut Web) -> Option<Instant> {
        while let Some(notice) = web.rooms.next_notice() {
            match notice {
                RoomNotice::Deliver { to, channel, message } => {
                    to.into_iter().for_each(|id| self.deliver(web, id, channel, &message))
                }
                RoomNotice::Close(id) => match self.sockets.get(&id).map(|socket| socket.stage) {
                    Some(Stage::Seated) => web.close(id, CloseCode::NORMAL),
                    _ => web.close(id, CloseCode::POLICY_VIOLATION),
                },
            }
        }
        if self.ping_at.is_some_and(|time| time <= web.io.now) {
            self.ping_all(web);
        }
        self.ping_at
    }

    fn deliver(&mut self, web: &mut Web, id: ConnectionId, channel: Channel, message: &[u8]) {
        let Some(socket) = self.sockets.get_mut(&id) else { return };
        if std::mem::replace(&mut socket.stage, Stage::Seated) != Stage::Seated {
            // From now on the room's rate limit applies, in place of the address's.
            web.trust(id, 1 + Limits::default().message_bytes);
        }
        if channel != Channel::Unreliable || web.backlog(id) < UNRELIABLE_BACKLOG_BYTES {
            web.send_parts(id, Opcode::Binary, [&[channel as u8], message]);
        }
    }

    fn ping_all(&mut self, web: &mut Web) {
        for (&id, socket) in &mut self.sockets {
            socket.silent_intervals = socket.silent_intervals.saturating_add(1);
            match socket.silent_intervals > SILENT_INTERVALS_MAX {
                true => web.close(id, CloseCode::GOING_AWAY),
                false => _ = web.send(id, Opcode::Ping, &[]),
            }
        }
        self.ping_at = (!self.sockets.is_empty()).then(|| web.io.now + PING_INTERVAL);
    }
}
