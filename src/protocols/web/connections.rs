//! A `WebHandler`'s connections on one shard, and what it can send on them.

use std::net::IpAddr;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use serde_with::As;

use super::WebLimits;
use crate::protocols::RoomAccess;
use muster_engine::{Io, Occupancy, StreamId};
use muster_model::{Age, Caller, ConnectionId, Input, Timestamp};
use muster_wire::http::{Dates, Framing, Head, Parser, Response, Status, write_chunk};
use muster_wire::websocket::{self, CloseCode, Opcode, Reader};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Peer {
    pub id: ConnectionId,
    pub address: IpAddr,
    /// The server's address, as the client connected to it.
    pub local_address: IpAddr,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Phase {
    Reading(Parser),
    Answering(Framing),
    Streaming {
        framing: Framing,
        is_chunked: bool,
    },
    /// `None` while the reader is taken out to read a frame.
    WebSocket(Option<Reader>),
    /// A WebSocket that another front is about to take.
    Released,
    Closed,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Connection {
    pub peer: Peer,
    /// Set if it comes from a trusted proxy. `peer` then has the address of the latest request's client.
    pub proxy: Option<IpAddr>,
    pub stream: StreamId,
    pub phase: Phase,
    /// What is left of earlier reads: an incomplete message, or requests behind the current one.
    #[serde(with = "serde_with::As::<serde_with::Bytes>")]
    pub unread: Vec<u8>,
    pub peer_has_finished: bool,
    /// Set while the handler wants nothing read.
    pub is_paused: bool,
    /// Set while its address has sent too much, and nothing is read.
    #[serde(with = "As::<Option<Age>>")]
    pub resume_at: Option<Instant>,
    /// If set, its messages do not count against its address's limit.
    pub is_trusted: bool,
    pub message_bytes: usize,
    /// When the present wait for the peer began.
    #[serde(with = "As::<Age>")]
    pub since: Instant,
    #[serde(skip)]
    pub occupancy: Option<Occupancy>,
}

#[derive(Debug)]
pub(super) struct Connections {
    /// Indexed by stream.
    pub slots: Vec<Option<Box<Connection>>>,
    /// Connections that may have more to read, now that their response is out.
    pub resumed: Vec<usize>,
    pub limits: WebLimits,
    /// While this is set no request is read. WebSockets go on.
    pub is_held: bool,
    dates: Dates,
    head: Vec<u8>,
}

/// What a handler acts through. A call that names a closed connection does nothing.
pub struct Web<'a> {
    pub io: &'a mut Io,
    pub to_home: &'a mut Vec<Input>,
    pub rooms: &'a mut dyn RoomAccess,
    pub(super) connections: &'a mut Connections,
}

/// A WebSocket that has left its `WebFront`.
#[derive(Debug)]
pub struct ReleasedSocket {
    pub peer: Peer,
    pub stream: StreamId,
    /// What came after the request to upgrade.
    pub unread: Vec<u8>,
    pub peer_has_finished: bool,
}

impl Peer {
    pub fn caller(self) -> Caller {
        Caller { connection: self.id, address: self.address }
    }
}

impl Connections {
    pub fn new(limits: WebLimits) -> Self {
        Self {
            slots: Vec::new(),
            resumed: Vec::new(),
            limits,
            is_held: false,
            dates: Dates::default(),
            head: Vec::new(),
        }
    }

    pub fn at(&mut self, index: usize) -> Option<&mut Connection> {
        self.slots.get_mut(index)?.as_deref_mut()
    }

    fn get(&mut self, id: ConnectionId) -> Option<&mut Connection> {
        self.at(id.index as usize).filter(|connection| connection.peer.id == id)
    }
}

impl Web<'_> {
    pub fn clock(&self) -> Timestamp {
        Timestamp((self.io.unix_micros() / 1_000_000) as i64)
    }

    pub fn respond(&mut self, id: ConnectionId, response: &Response) {
        if let Some(framing) = self.write_response(id, response, Some(response.body.len() as u64)) {
            self.end_response(id, framing);
        }
    }

    pub fn refuse_method(&mut self, id: ConnectionId, allowed: &str) {
        let headers = &[("Allow", allowed)];
        self.respond(id, &Response { headers, ..Response::plain(Status::METHOD_NOT_ALLOWED) });
    }

    /// Sends the head, and the response's body as a first part. `WebHandler::drained` asks for the next.
    /// Returns false if no more is wanted.
    pub fn start_stream(
        &mut self,
        id: ConnectionId,
        response: &Response,
        length: Option<u64>,
    ) -> bool {
        let Some(framing) = self.write_response(id, &Response { body: &[], ..*response }, length)
        else {
            return false;
        };
        if framing.is_head {
            self.end_response(id, framing);
        } else if let Some(connection) = self.connections.get(id) {
            connection.phase =
                Phase::Streaming { framing, is_chunked: length.is_none() && !framing.is_http_1_0 };
            self.stream(id, response.body);
        }
        !framing.is_head
    }

    pub fn stream(&mut self, id: ConnectionId, part: &[u8]) {
        let Some(connection) = self.connections.get(id) else { return };
        let (streams, stream) = (&mut self.io.streams, connection.stream);
        match connection.phase {
            Phase::Streaming { is_chunked: true, .. } if !part.is_empty() => {
                write_chunk(part, |parts| streams.write(stream, parts))
            }
            Phase::Streaming { .. } => streams.write(stream, &[part]),
            _ => return,
        }
        streams.watch_drain(stream);
        connection.since = self.io.now;
        // Serving the connection again sets its timer.
        self.connections.resumed.push(stream.index());
    }

    pub fn end_stream(&mut self, id: ConnectionId) {
        let Some(connection) = self.connections.get(id) else { return };
        let Phase::Streaming { framing, is_chunked } = connection.phase else { return };
        if is_chunked {
            write_chunk(&[], |parts| self.io.streams.write(connection.stream, parts));
        }
        self.end_response(id, framing);
    }

    /// Answers the request, and returns whether the connection is now a WebSocket.
    pub fn upgrade(&mut self, id: ConnectionId, head: &Head) -> bool {
        let reader = Reader::new(true, self.connections.limits.message_bytes);
        match (websocket::accept(head), self.connections.get(id)) {
            (Ok(response), Some(connection)) => {
                self.io.streams.write(connection.stream, &[response.as_bytes()]);
                connection.phase = Phase::WebSocket(Some(reader));
                return true;
            }
            (Err(status), _) => {
                let headers = &[("Upgrade", "websocket"), ("Sec-WebSocket-Version", "13")];
                self.respond(id, &Response { headers, ..Response::plain(status) });
            }
            (_, None) => {}
        }
        false
    }

    /// Gives up a connection that has just been upgraded. `WebFront::next_released` then has it.
    pub fn release(&mut self, id: ConnectionId) {
        self.connections.get(id).into_iter().for_each(|one| one.phase = Phase::Released);
    }

    /// Returns whether the WebSocket is open.
    pub fn send(&mut self, id: ConnectionId, opcode: Opcode, payload: &[u8]) -> bool {
        self.send_parts(id, opcode, [payload, &[]])
    }

    /// Like `send`, for a message in two parts.
    pub fn send_parts(
        &mut self,
        id: ConnectionId,
        opcode: Opcode,
        [head, tail]: [&[u8]; 2],
    ) -> bool {
        let header = websocket::header(opcode, head.len() + tail.len());
        self.websocket(id)
            .map(|stream| self.io.streams.write(stream, &[&header, head, tail]))
            .is_some()
    }

    /// Like `send`, but under load the frame may wait to share a write with later ones.
    pub fn send_batched(&mut self, id: ConnectionId, opcode: Opcode, payload: &[u8]) {
        if let Some(stream) = self.websocket(id) {
            let header = websocket::header(opcode, payload.len());
            self.io.streams.write_batched(stream, &[&header, payload]);
        }
    }

    fn websocket(&mut self, id: ConnectionId) -> Option<StreamId> {
        let connection = self.connections.get(id)?;
        matches!(connection.phase, Phase::WebSocket(_)).then_some(connection.stream)
    }

    pub fn is_open(&mut self, id: ConnectionId) -> bool {
        self.connections.get(id).is_some_and(|one| !matches!(one.phase, Phase::Closed))
    }

    /// Returns how many written bytes the kernel has not yet taken.
    pub fn backlog(&mut self, id: ConnectionId) -> usize {
        self.connections.get(id).map_or(0, |one| self.io.streams.backlog(one.stream))
    }

    /// Charges the shard's memory budget for all that the handler is keeping to send later.
    pub fn note_withheld(&mut self, id: ConnectionId, bytes: usize) {
        if let Some(connection) = self.connections.get(id) {
            self.io.streams.note_withheld(connection.stream, bytes);
        }
    }

    /// Lets the backlog exceed its limit by one large message.
    pub fn allow(&mut self, id: ConnectionId, bytes: usize) {
        self.connections
            .get(id)
            .into_iter()
            .for_each(|one| self.io.streams.allow(one.stream, bytes));
    }

    /// Asks for one `WebHandler::drained` on a WebSocket.
    pub fn watch_drain(&mut self, id: ConnectionId) {
        self.connections
            .get(id)
            .into_iter()
            .for_each(|one| self.io.streams.watch_drain(one.stream));
    }

    /// Stops or resumes receiving. What has been received already is still delivered.
    pub fn set_paused(&mut self, id: ConnectionId, is_paused: bool) {
        if let Some(connection) = self.connections.get(id) {
            self.io.streams.set_paused(connection.stream, is_paused);
            if std::mem::replace(&mut connection.is_paused, is_paused) && !is_paused {
                connection.since = self.io.now;
                // Serving the connection again sets its timer.
                self.connections.resumed.push(id.index as usize);
            }
        }
    }

    /// Lets the peer send longer messages, and at any rate.
    pub fn trust(&mut self, id: ConnectionId, message_bytes: usize) {
        if let Some(connection) = self.connections.get(id) {
            (connection.is_trusted, connection.message_bytes) = (true, message_bytes);
        }
    }

    /// Closes the connection. A WebSocket is first sent a close frame with `code`.
    pub fn close(&mut self, id: ConnectionId, code: CloseCode) {
        self.send(id, Opcode::Close, &code.0.to_be_bytes());
        if let Some(connection) = self.connections.get(id) {
            (connection.phase, connection.unread) = (Phase::Closed, Vec::new());
            self.io.streams.close(connection.stream, self.io.now);
        }
    }

    /// Answers a request that cannot be parsed, and closes, since the next one's start is unknown.
    pub(super) fn refuse(&mut self, id: ConnectionId, status: Status) {
        self.io.counters.count("http_refused");
        if let Some(connection) = self.connections.get(id) {
            connection.phase = Phase::Answering(Framing::default());
            self.respond(id, &Response::plain(status));
        }
    }

    fn write_response(
        &mut self,
        id: ConnectionId,
        response: &Response,
        length: Option<u64>,
    ) -> Option<Framing> {
        let (now, connection) = (self.clock(), self.connections.get(id)?);
        let (&Phase::Answering(mut framing), stream) = (&connection.phase, connection.stream)
        else {
            return None;
        };
        framing.fit_to(length);
        let Connections { head, dates, .. } = self.connections;
        head.clear();
        response.write_head(length, framing, dates.of(now.0), head);
        let body = if framing.is_head { &[] } else { response.body };
        self.io.streams.allow(stream, body.len());
        self.io.streams.write(stream, &[head, body]);
        Some(framing)
    }

    fn end_response(&mut self, id: ConnectionId, framing: Framing) {
        match self.connections.get(id) {
            Some(connection) if framing.keeps_alive => {
                (connection.phase, connection.since) =
                    (Phase::Reading(Parser::default()), self.io.now);
                connection.occupancy.take_if(|_| connection.proxy.is_some());
                self.connections.resumed.push(id.index as usize);
            }
            _ => self.close(id, CloseCode::NORMAL),
        }
    }
}
