//! The WebSockets on one shard, whichever shards their sessions are on.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_with::{As, Same};

use super::mail::{Mail, SessionKey};
use super::reachable_nodes::ReachableNodes;
use crate::protocols::web::{Peer, Web};
use muster_engine::Mailbox;
use muster_model::{Age, ConnectionId, NodeId};
use muster_wire::websocket::{CloseCode, Message, Opcode};

const BINDING_TIME: Duration = Duration::from_secs(60);
const BINDINGS_MAX: u32 = 100;
const BIND: i64 = 0;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Operation {
    operation: i64,
    session_token: Option<String>,
    ack_count: Option<u32>,
}

#[derive(Default, Serialize, Deserialize)]
struct Socket {
    /// The session's key, and the shard that owns it.
    session: Option<(SessionKey, usize)>,
    binding_count: u32,
    written: u64,
    /// Acknowledgements that have not yet been reported to the session.
    acknowledgements: u64,
    has_news: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Sockets {
    open: FxHashMap<ConnectionId, Socket>,
    with_news: Vec<ConnectionId>,
    /// New WebSockets, each with the time by which it must name its session.
    #[serde(with = "As::<VecDeque<(Age, Same)>>")]
    unbound: VecDeque<(Instant, ConnectionId)>,
}

impl Socket {
    fn report(&mut self, socket: ConnectionId, has_closed: bool, lane: &mut Mailbox<Mail>) {
        let (written, acknowledgements) =
            (self.written, std::mem::take(&mut self.acknowledgements));
        self.has_news = false;
        if let Some((key, shard)) = self.session {
            lane.send(shard, Mail::Heard { key, socket, written, acknowledgements, has_closed });
        }
    }
}

impl Sockets {
    pub fn add(&mut self, id: ConnectionId, now: Instant) {
        self.open.insert(id, Socket::default());
        self.unbound.push_back((now + BINDING_TIME, id));
    }

    pub fn remove(&mut self, id: ConnectionId, lane: &mut Mailbox<Mail>) {
        self.open.remove(&id).into_iter().for_each(|mut socket| socket.report(id, true, lane));
    }

    pub fn receive_message(
        &mut self,
        web: &mut Web,
        peer: Peer,
        message: Message,
        lane: &mut Mailbox<Mail>,
        nodes: &ReachableNodes,
    ) {
        let Some(socket) = self.open.get_mut(&peer.id) else { return };
        let operation = match message {
            Message::Text(text) => serde_json::from_str::<Operation>(text).ok(),
            _ => None,
        };
        match operation {
            Some(Operation { operation: BIND, session_token, .. }) => {
                let session = session_token
                    .and_then(|token| SessionKey::parse(&token, lane))
                    .filter(|&(_, shard)| nodes.has(shard));
                let Some((key, shard)) = session.filter(|_| socket.binding_count < BINDINGS_MAX)
                else {
                    return web.close(peer.id, CloseCode::NORMAL);
                };
                if socket.session != session {
                    socket.report(peer.id, true, lane);
                    let binding_count = socket.binding_count + 1;
                    *socket = Socket { session, binding_count, ..Socket::default() };
                    lane.send(shard, Mail::Bind { key, socket: peer });
                }
            }
            _ if socket.session.is_none()
                && matches!(message, Message::Text(_) | Message::Binary(_)) =>
            {
                return web.close(peer.id, CloseCode::NORMAL);
            }
            other => {
                socket.acknowledgements +=
                    u64::from(other.and_then(|one| one.ack_count).unwrap_or(0))
            }
        }
        if !std::mem::replace(&mut socket.has_news, true) {
            self.with_news.push(peer.id);
        }
    }

    /// `None` if the WebSocket has closed, or has moved to another session.
    fn of_session(&mut self, id: ConnectionId, key: SessionKey) -> Option<&mut Socket> {
        self.open.get_mut(&id).filter(|socket| socket.session.is_some_and(|bound| bound.0 == key))
    }

    pub fn push(
        &mut self,
        web: &mut Web,
        (id, key): (ConnectionId, SessionKey),
        number: u64,
        text: &[u8],
    ) {
        if let Some(socket) = self.of_session(id, key)
            && web.send(id, Opcode::Text, text)
        {
            socket.written = number + 1;
        }
    }

    pub fn hang_up(&mut self, web: &mut Web, id: ConnectionId, key: SessionKey) {
        if self.of_session(id, key).is_some() {
            web.close(id, CloseCode::NORMAL);
        }
    }

    /// Closes the WebSockets whose sessions are on a node whose link has gone down.
    pub fn lose(&self, web: &mut Web, node: NodeId) {
        let orphans = self.open.iter().filter(|(_, socket)| {
            socket.session.is_some_and(|(_, shard)| NodeId::of_shard(shard) == node)
        });
        orphans.for_each(|(&id, _)| web.close(id, CloseCode::NORMAL));
    }

    pub fn turn(&mut self, web: &mut Web, lane: &mut Mailbox<Mail>) -> Option<Instant> {
        self.with_news.retain(|&id| {
            let Some(socket) = self.open.get_mut(&id) else { return false };
            let must_wait = socket.session.is_some_and(|(_, shard)| lane.is_congested(shard));
            if !must_wait {
                socket.report(id, false, lane);
            }
            must_wait
        });
        while let Some(&(deadline, id)) = self.unbound.front() {
            if self.open.get(&id).is_some_and(|socket| socket.session.is_none()) {
                if deadline > web.io.now {
                    return Some(deadline);
                }
                web.close(id, CloseCode::NORMAL);
            }
            self.unbound.pop_front();
        }
        None
    }
}
