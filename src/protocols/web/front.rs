//! Reads requests and frames for a `WebHandler`, and times connections out.

use std::net::SocketAddr;
use std::time::Instant;

use super::connections::{Connection, Connections, Peer, Phase, ReleasedSocket, Web};
use super::{WebHandler, WebLimits};
use crate::protocols::registration::FrontSetup;
use crate::protocols::{AddressLimits, Context, Front, SavedState, SharedSettings, Unfinished};
use muster_engine::{Event, StreamId, Timers, earliest, put_at};
use muster_model::{
    Announcement, ConnectionId, ExportReader, ExportWriter, ImportError, Input, MatchId, Push,
    Refusal, Reply, RoomEvent,
};
use muster_wire::http::{Head, Parsed, Parser, Response, Status};
use muster_wire::websocket::{CloseCode, Message, Opcode};

/// A trusted peer is charged for shorter fragments, of which a message could have any number.
const FREE_FRAGMENT_BYTES_MIN: usize = 1024;

/// While a connection has this much output waiting, its further requests are not read.
const BACKLOG_BYTES_MAX: usize = 64 * 1024;

pub struct WebFront<S> {
    pub handler: S,
    connections: Connections,
    per_address: AddressLimits,
    timers: Timers,
    released: Vec<ReleasedSocket>,
    /// The id that the last connection was given.
    last_id: ConnectionId,
}

impl<S: WebHandler> WebFront<S> {
    pub fn new(handler: S, &FrontSetup { settings, id, now, .. }: &FrontSetup) -> Self {
        let limits = WebLimits::new(&settings.limits);
        Self::with_limits(handler, settings.per_address.clone(), limits, id, now)
    }

    pub fn with_limits(
        handler: S,
        per_address: AddressLimits,
        limits: WebLimits,
        (shard, front): (u16, u8),
        now: Instant,
    ) -> Self {
        let last_id = ConnectionId { shard, front, index: 0, serial: 0 };
        Self {
            handler,
            connections: Connections::new(limits),
            per_address,
            timers: Timers::new(now),
            released: Vec::new(),
            last_id,
        }
    }

    /// Takes a connection that the handler has released. Its stream's events must then go elsewhere.
    pub fn next_released(&mut self) -> Option<ReleasedSocket> {
        self.released.pop()
    }

    fn split<'a>(&'a mut self, context: &'a mut Context) -> (&'a mut S, Web<'a>) {
        let Context { io, to_home, rooms } = context;
        (&mut self.handler, Web { io, to_home, rooms: *rooms, connections: &mut self.connections })
    }

    fn accept(
        &mut self,
        context: &mut Context,
        stream: StreamId,
        [remote, local]: [SocketAddr; 2],
    ) {
        let (index, address) = (stream.index(), remote.ip().to_canonical());
        self.last_id.index = index as u32;
        self.last_id.serial = self.last_id.serial.wrapping_add(1);
        let peer = Peer { id: self.last_id, address, local_address: local.ip().to_canonical() };
        let proxy = self.per_address.proxies.contains(address).then_some(address);
        let (occupancy, resume_at) = match proxy {
            Some(_) => (None, None),
            None => (
                self.per_address.connections.occupy(address),
                self.per_address.charge_message(address, 0, context.io.now),
            ),
        };
        let is_admitted = occupancy.is_some() || proxy.is_some();
        put_at(
            &mut self.connections.slots,
            index,
            Box::new(Connection {
                peer,
                proxy,
                stream,
                phase: Phase::Reading(Parser::default()),
                unread: Vec::new(),
                peer_has_finished: false,
                is_paused: false,
                resume_at,
                is_trusted: false,
                message_bytes: self.connections.limits.message_bytes,
                since: context.io.now,
                occupancy,
            }),
        );
        if is_admitted {
            self.serve(context, index, &mut []);
        } else {
            context.io.counters.count("connections_refused");
            self.split(context).1.refuse(peer.id, Status::SERVICE_UNAVAILABLE);
        }
    }

    /// Parses `fresh` in place, and copies it only if it must queue behind earlier bytes.
    fn serve(&mut self, context: &mut Context, index: usize, fresh: &mut [u8]) {
        let Some(connection) = self.connections.at(index) else { return };
        let mut unread = std::mem::take(&mut connection.unread);
        if is_blank(&unread) && !is_blank(fresh) && matches!(connection.phase, Phase::Reading(_)) {
            connection.since = context.io.now;
        }
        if unread.is_empty() {
            let used = self.read_all(context, index, fresh);
            unread.extend_from_slice(&fresh[used..]);
        } else {
            unread.extend_from_slice(fresh);
            let used = self.read_all(context, index, &mut unread);
            unread.drain(..used);
        }

        let Connections { limits, is_held, .. } = self.connections;
        let Some(connection) = self.connections.at(index) else { return };
        if let Connection { phase: Phase::Released, peer, stream, peer_has_finished, .. } =
            *connection
        {
            self.released.push(ReleasedSocket { peer, stream, unread, peer_has_finished });
            return self.forget(context, index);
        }
        if !unread.is_empty() && !matches!(connection.phase, Phase::Closed) {
            connection.unread = unread;
        }
        let (streams, stream) = (&mut context.io.streams, connection.stream);
        let fragment_bytes = match &connection.phase {
            Phase::WebSocket(Some(reader)) => reader.held_bytes(),
            _ => 0,
        };
        streams.note_unread(stream, connection.unread.capacity() + fragment_bytes);
        let is_held = is_held && matches!(connection.phase, Phase::Reading(_));
        let is_waiting_for_peer = match connection.phase {
            _ if is_held => false,
            Phase::Reading(_) => streams.backlog(stream) < BACKLOG_BYTES_MAX,
            Phase::WebSocket(_) => true,
            _ => false,
        };
        if !is_waiting_for_peer && !is_held && matches!(connection.phase, Phase::Reading(_)) {
            streams.watch_drain(stream);
        }
        streams.set_paused(
            stream,
            connection.is_paused
                || connection.resume_at.is_some()
                || !is_waiting_for_peer && connection.unread.len() > limits.http.head_bytes,
        );
        if is_waiting_for_peer && connection.peer_has_finished && connection.resume_at.is_none() {
            let id = connection.peer.id;
            self.split(context).1.close(id, CloseCode::GOING_AWAY);
        } else if let Some(deadline) = deadline(connection, &limits, is_waiting_for_peer) {
            self.timers.wake_by(index, deadline);
        }
    }

    /// Returns how many bytes were used.
    fn read_all(&mut self, context: &mut Context, index: usize, bytes: &mut [u8]) -> usize {
        let (Context { io, to_home, rooms }, mut used) = (context, 0);
        let web = &mut Web { io, to_home, rooms: *rooms, connections: &mut self.connections };
        while used < bytes.len()
            && let Some(length) =
                read_one(&mut self.handler, web, &self.per_address, index, &mut bytes[used..])
        {
            used += length;
            let Some(&mut Connection { peer, proxy, is_trusted, ref phase, .. }) =
                web.connections.at(index)
            else {
                break;
            };
            // A handler that trusts a peer limits its messages, and never sees their fragments.
            let is_fragment =
                matches!(phase, Phase::WebSocket(Some(reader)) if reader.is_in_message());
            let is_shared = proxy.is_some() && !matches!(phase, Phase::WebSocket(_));
            let is_charged =
                !is_shared && (!is_trusted || is_fragment && length < FREE_FRAGMENT_BYTES_MIN);
            let charge = || self.per_address.charge_message(peer.address, length, web.io.now);
            let resume_at =
                is_charged.then(charge).flatten().max(self.handler.holds_until(web, peer.id));
            web.connections.at(index).into_iter().for_each(|one| one.resume_at = resume_at);
        }
        used
    }

    fn forget(&mut self, context: &mut Context, index: usize) {
        self.timers.cancel(index);
        if let Some(connection) = self.connections.slots[index].take() {
            let (handler, mut web) = self.split(context);
            handler.closed(&mut web, connection.peer);
        }
    }

    fn time_out(&mut self, context: &mut Context, index: usize) {
        let Connections { limits, is_held, .. } = self.connections;
        let Some(connection) = self.connections.at(index) else { return };
        if is_held && matches!(connection.phase, Phase::Reading(_)) {
            return;
        } else if connection.resume_at.take_if(|time| *time <= context.io.now).is_some() {
            connection.since = context.io.now;
            let id = connection.peer.id;
            let (handler, web) = self.split(context);
            let resume_at = handler.holds_until(&web, id);
            web.connections.at(index).into_iter().for_each(|one| one.resume_at = resume_at);
            return self.serve(context, index, &mut []);
        }
        let is_clear = context.io.streams.backlog(connection.stream) < BACKLOG_BYTES_MAX;
        let is_partial =
            matches!(connection.phase, Phase::Reading(_)) && !is_blank(&connection.unread);
        let id = connection.peer.id;
        match deadline(connection, &limits, is_clear) {
            Some(deadline) if deadline > context.io.now => self.timers.wake_by(index, deadline),
            Some(_) if is_partial && is_clear => {
                self.split(context).1.refuse(id, Status::REQUEST_TIMEOUT)
            }
            Some(_) => self.split(context).1.close(id, CloseCode::NORMAL),
            None => {}
        }
    }
}

/// Some clients send a line end after a body. It does not begin a request.
fn is_blank(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| b"\r\n".contains(byte))
}

fn deadline(
    connection: &Connection,
    limits: &WebLimits,
    is_waiting_for_peer: bool,
) -> Option<Instant> {
    let timeout = match connection.phase {
        _ if connection.resume_at.is_some() => return connection.resume_at,
        Phase::Answering(_) | Phase::Released | Phase::Closed => return None,
        // The server is not reading it, so its silence must not time it out.
        Phase::WebSocket(_) if connection.is_paused => return None,
        Phase::Reading(_) if is_waiting_for_peer && !is_blank(&connection.unread) => {
            limits.request_time
        }
        _ => limits.idle_time,
    };
    Some(connection.since + timeout)
}

/// Handles the request or frame that `bytes` start with, if it can yet. Returns its length.
fn read_one(
    handler: &mut impl WebHandler,
    web: &mut Web,
    per_address: &AddressLimits,
    index: usize,
    bytes: &mut [u8],
) -> Option<usize> {
    let (limits, is_held) = (web.connections.limits.http, web.connections.is_held);
    let connection = web.connections.at(index).filter(|one| one.resume_at.is_none())?;
    let (peer, stream) = (connection.peer, connection.stream);
    match &mut connection.phase {
        Phase::Reading(parser)
            if !is_held && web.io.streams.backlog(stream) < BACKLOG_BYTES_MAX =>
        {
            match parser.parse(bytes, limits) {
                Ok(Parsed::Whole(request, length)) => {
                    (connection.phase, connection.since) =
                        (Phase::Answering(request.head.framing), web.io.now);
                    match admit_client(connection, per_address, &request.head, length, web.io.now) {
                        Ok(peer) => handler.request(web, peer, request),
                        Err(status) => web.respond(peer.id, &Response::plain(status)),
                    }
                    return Some(length);
                }
                Ok(Parsed::Partial { wants_continue }) => {
                    let head = parser.pending_head(bytes);
                    if head.is_some_and(|head| !count_client(connection, per_address, &head)) {
                        web.refuse(peer.id, Status::SERVICE_UNAVAILABLE);
                    } else if wants_continue {
                        web.io.streams.write(stream, &[Response::CONTINUE]);
                    }
                }
                Err(status) => web.refuse(peer.id, status),
            }
            None
        }
        Phase::WebSocket(reader) => {
            let mut reader = reader.take()?;
            reader.raise_limit(connection.message_bytes);
            let frame = reader.read(bytes).unwrap_or_else(|code| {
                web.io.counters.count("websocket_refused");
                web.close(peer.id, code);
                None
            });
            let length = frame.map(|(length, message)| {
                message.into_iter().for_each(|message| deliver(handler, web, peer, message));
                length
            });
            let connection = web.connections.at(index)?;
            if let Phase::WebSocket(place) = &mut connection.phase {
                *place = Some(reader);
                connection.since = length.map_or(connection.since, |_| web.io.now);
            }
            length
        }
        _ => None,
    }
}

/// A proxy sends many clients' requests on one connection. Pausing it would punish the next client,
/// so one who is over a limit is refused.
fn admit_client(
    connection: &mut Connection,
    per_address: &AddressLimits,
    head: &Head,
    length: usize,
    now: Instant,
) -> Result<Peer, Status> {
    if !count_client(connection, per_address, head) {
        return Err(Status::SERVICE_UNAVAILABLE);
    } else if connection.proxy.is_some() {
        if !per_address.messages.permits(connection.peer.address, now) {
            return Err(Status::TOO_MANY_REQUESTS);
        }
        per_address.charge_message(connection.peer.address, length, now);
    }
    Ok(connection.peer)
}

/// Counts a proxy's connection as its client's, until the response ends. Returns false if that
/// client has too many.
fn count_client(connection: &mut Connection, per_address: &AddressLimits, head: &Head) -> bool {
    if let (Some(proxy), None) = (connection.proxy, &connection.occupancy) {
        let client = per_address.proxies.client(proxy, head.values("x-forwarded-for"));
        connection.peer.address = client;
        connection.occupancy = per_address.connections.occupy(client);
    }
    connection.occupancy.is_some()
}

fn deliver(handler: &mut impl WebHandler, web: &mut Web, peer: Peer, message: Message) {
    match message {
        Message::Close(code) => web.close(peer.id, code.unwrap_or(CloseCode::NORMAL)),
        Message::Ping(payload) => _ = web.send(peer.id, Opcode::Pong, payload),
        _ => {}
    }
    handler.message(web, peer, message);
}

impl<S: WebHandler> Front for WebFront<S> {
    fn handle(&mut self, context: &mut Context, event: Event) {
        match event {
            Event::Accepted { stream, peer, local, .. } => {
                self.accept(context, stream, [peer, local])
            }
            Event::Received { stream, bytes } => self.serve(context, stream.index(), bytes),
            Event::Finished { stream } => {
                self.connections
                    .at(stream.index())
                    .into_iter()
                    .for_each(|one| one.peer_has_finished = true);
                self.serve(context, stream.index(), &mut []);
            }
            Event::Drained { stream } => {
                let Some(connection) = self.connections.at(stream.index()) else { return };
                connection.since = context.io.now;
                if let (Phase::Streaming { .. } | Phase::WebSocket(_), id) =
                    (&connection.phase, connection.peer.id)
                {
                    let (handler, mut web) = self.split(context);
                    handler.drained(&mut web, id);
                }
                self.serve(context, stream.index(), &mut []);
            }
            Event::Closed { stream, .. } => self.forget(context, stream.index()),
            Event::Datagram { .. } => {}
        }
    }

    fn turn(&mut self, context: &mut Context) -> Option<Instant> {
        while let Some(index) = self.timers.pop_due(context.io.now) {
            self.time_out(context, index);
        }
        loop {
            let (handler, mut web) = self.split(context);
            let handler_at = handler.turn(&mut web);
            if self.connections.resumed.is_empty() {
                return earliest([handler_at, self.timers.deadline()]);
            }
            while let Some(index) = self.connections.resumed.pop() {
                self.serve(context, index, &mut []);
            }
        }
    }

    fn reconfigure(&mut self, settings: &SharedSettings) {
        self.per_address = settings.per_address.clone();
        self.connections.limits = WebLimits::new(&settings.limits);
        self.handler.reconfigure(settings);
    }

    fn save(&self, saved: &mut SavedState) {
        self.handler.save(saved);
    }

    fn resume(&mut self, saved: &SavedState, now: Instant, to_home: &mut Vec<Input>) {
        self.handler.resume(saved, now, to_home);
    }

    fn set_held(&mut self, is_held: bool, now: Instant) {
        let connections = &mut self.connections;
        if std::mem::replace(&mut connections.is_held, is_held) && !is_held {
            connections.resumed.extend(0..connections.slots.len());
            // The hold may be what has kept a request incomplete.
            let all = connections.slots.iter_mut().flatten();
            all.filter(|one| matches!(one.phase, Phase::Reading(_)))
                .for_each(|one| one.since = now);
        }
        self.handler.set_held(is_held);
    }

    fn unfinished(&self) -> Unfinished {
        self.handler.unfinished()
    }

    fn has_mail(&self) -> bool {
        self.handler.has_mail()
    }

    fn export(&self, out: &mut ExportWriter) {
        out.put("connections", &self.connections.slots);
        out.put("last_connection", &self.last_id);
        self.handler.export(out);
    }

    fn import(&mut self, context: &mut Context, from: ExportReader) -> Result<(), ImportError> {
        self.connections.slots = from.get("connections")?;
        self.last_id = from.get("last_connection")?;
        // That sets the timers of the WebSockets, which go on while requests are held.
        self.connections.resumed.extend(0..self.connections.slots.len());
        for connection in self.connections.slots.iter_mut().flatten() {
            if connection.proxy.is_none() || !matches!(connection.phase, Phase::Reading(_)) {
                connection.occupancy = self.per_address.connections.occupy(connection.peer.address);
            }
        }
        let (handler, mut web) = self.split(context);
        handler.import(&mut web, from)
    }

    fn observes_rooms(&self) -> bool {
        S::OBSERVES_ROOMS
    }

    fn stop(&mut self, context: &mut Context) {
        let (handler, mut web) = self.split(context);
        handler.stop(&mut web);
        let ids = Vec::from_iter(self.connections.slots.iter().flatten().map(|one| one.peer.id));
        ids.into_iter().for_each(|id| self.split(context).1.close(id, CloseCode::GOING_AWAY));
    }

    fn reply(&mut self, context: &mut Context, to: ConnectionId, result: Result<Reply, Refusal>) {
        let (handler, mut web) = self.split(context);
        handler.reply(&mut web, to, result);
    }

    fn push(&mut self, context: &mut Context, to: &[ConnectionId], push: &Push) {
        let (handler, mut web) = self.split(context);
        handler.push(&mut web, to, push);
    }

    fn room_event(&mut self, context: &mut Context, room: MatchId, event: RoomEvent) {
        let (handler, mut web) = self.split(context);
        handler.room_event(&mut web, room, event);
    }

    fn announce(&mut self, context: &mut Context, announcement: &Announcement) {
        let (handler, mut web) = self.split(context);
        handler.announce(&mut web, announcement);
    }
}
