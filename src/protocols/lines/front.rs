//! Reads lines for a `Dialect`, limits their rate, and sends one command at a time to the home.

use std::time::{Duration, Instant};

use super::clients::{Client, Clients, Link, Slot};
use super::frames::Frames;
use super::{CloseReason, Dialect, DialectLimits};
use crate::protocols::registration::FrontSetup;
use crate::protocols::web::{Peer, ReleasedSocket};
use crate::protocols::{AddressLimits, Context, Front, SharedSettings, Unfinished};
use muster_engine::{Event, StreamId, Timers, earliest};
use muster_model::{
    Announcement, Channel, Command, ConnectionId, ExportReader, ExportWriter, ImportError, Input,
    LogoutReason, Push, Refusal, Reply,
};
use muster_wire::lines::{LineBuffer, LineTooLong};
use muster_wire::rate_limit::RateLimit;
use muster_wire::websocket::{CloseCode, Opcode};

const MINUTE: Duration = Duration::from_secs(60);
const BYTES_PER_LINE_CHARGED: usize = 8192;
/// How long a client still has to log in after a slow reply.
const LOGIN_TIME_AFTER_REPLY: Duration = Duration::from_secs(10);

/// For reading the terms of use, or fetching a code from an email.
const CONSENT_TIME: Duration = Duration::from_mins(15);

struct LineLimits {
    line_bytes: usize,
    login_time: Duration,
    dialect: DialectLimits,
}

impl LineLimits {
    fn new<D: Dialect>(settings: &SharedSettings) -> Self {
        Self {
            line_bytes: settings.limits.line_bytes.get() as usize,
            login_time: settings.limits.login_seconds.duration(),
            dialect: D::limits(settings),
        }
    }
}

pub struct LineFront<D: Dialect> {
    dialect: D,
    clients: Clients<D::Session>,
    per_address: AddressLimits,
    limits: LineLimits,
    timers: Timers,
    /// Connections that have had their reply. They are read again once its pushes are written.
    resumed: Vec<usize>,
    /// The id that the last connection was given.
    last_id: ConnectionId,
    /// While this is set no line is read, and so nobody times out.
    is_held: bool,
}

impl<D: Dialect> LineFront<D> {
    pub fn new(dialect: D, setup: &FrontSetup) -> Self {
        let FrontSetup { settings, id: (shard, front), now, .. } = *setup;
        let (per_address, limits) = (settings.per_address.clone(), LineLimits::new::<D>(settings));
        let last_id = ConnectionId { shard, front, index: 0, serial: 0 };
        let (clients, timers) = (Clients(Vec::new()), Timers::new(now));
        Self {
            dialect,
            clients,
            per_address,
            limits,
            timers,
            resumed: Vec::new(),
            last_id,
            is_held: false,
        }
    }

    /// Serves a WebSocket, which keeps its id. A front that adopts must accept no connection itself.
    pub fn adopt(&mut self, context: &mut Context, socket: ReleasedSocket) {
        let ReleasedSocket { peer, stream, unread, peer_has_finished } = socket;
        self.accept(context, stream, peer, true);
        self.receive(context, stream.index(), &unread);
        if peer_has_finished {
            self.handle(context, Event::Finished { stream });
        }
    }

    pub fn has_stream(&self, stream: StreamId) -> bool {
        self.clients.0.get(stream.index()).is_some_and(Option::is_some)
    }

    pub fn has(&mut self, id: ConnectionId) -> bool {
        self.clients.get(id).is_some()
    }

    fn accept(&mut self, context: &mut Context, stream: StreamId, peer: Peer, is_websocket: bool) {
        let (index, now, Peer { id, address, local_address }) =
            (stream.index(), context.io.now, peer);
        let link = Link {
            id,
            stream,
            address,
            local_address,
            close_code: is_websocket.then_some(CloseCode::NORMAL),
            user: None,
            has_started_tls: false,
            submitted: None,
            is_known_at_home: false,
            is_open: true,
        };
        let connection = self.per_address.connections.occupy(address);
        let unauthenticated = self.per_address.unauthenticated.occupy(address);
        let is_admitted = connection.is_some() && unauthenticated.is_some();
        let slot = muster_engine::put_at(
            &mut self.clients.0,
            index,
            Box::new(Slot {
                client: Client { link, session: D::Session::default() },
                lines: LineBuffer::default(),
                frames: is_websocket.then(|| Box::new(Frames::new(self.limits.line_bytes))),
                is_waiting: false,
                is_registering: false,
                peer_has_finished: false,
                login_by: now + self.limits.login_time,
                heard_at: now,
                paid_until: now,
                resume_at: self.per_address.charge_message(address, 0, now),
                unauthenticated,
                _connection: connection,
            }),
        );
        if is_admitted {
            self.dialect.greet(context, &mut slot.client);
            self.serve(context, index);
        } else {
            context.io.counters.count("connections_refused");
            self.dismiss(context, index, CloseReason::Crowded);
        }
    }

    fn receive(&mut self, context: &mut Context, index: usize, bytes: &[u8]) {
        let Some(slot) = self.clients.open_slot(index) else { return };
        let link = &mut slot.client.link;
        match &mut slot.frames {
            None => slot.lines.extend(bytes),
            Some(_) if slot.peer_has_finished => {}
            Some(frames) => {
                let answer_ping = |payload: &[u8]| link.write_frame(context, Opcode::Pong, payload);
                if let Err(code) = frames.read(bytes, &mut slot.lines, answer_ping) {
                    (link.close_code, slot.peer_has_finished) = (Some(code), true);
                }
            }
        }
        self.serve(context, index);
    }

    /// Handles lines until one needs the home, or none is left.
    fn serve(&mut self, context: &mut Context, index: usize) {
        let now = context.io.now;
        let Some(slot) = self.clients.open_slot(index) else { return };
        while slot.client.link.is_open && !slot.is_waiting {
            if let Some(command) = slot.client.link.submitted.take() {
                let link = &mut slot.client.link;
                let is_registration = matches!(command, Command::Register { .. });
                if is_registration && !self.per_address.registrations.admit(link.address, now) {
                    self.dialect.reply(context, &mut slot.client, Err(Refusal::TooManyAttempts));
                    continue;
                }

                (slot.is_waiting, slot.is_registering) = (true, is_registration);
                link.is_known_at_home = true;
                context.to_home.push(Input::Command { from: link.caller(), command });
                break;
            }
            if std::mem::take(&mut slot.client.link.has_started_tls) {
                slot.lines = LineBuffer::default();
            }
            if self.is_held {
                break;
            }
            slot.resume_at.take_if(|time| *time <= now);
            if let Some(time) = slot.resume_at {
                self.timers.wake_by(index, time);
                break;
            }
            let line = match slot.lines.next_line(self.limits.line_bytes) {
                Ok(Some(line)) => line,
                Ok(None) if slot.peer_has_finished => {
                    return slot.client.link.close(context, false);
                }
                Ok(None) => break,
                Err(LineTooLong) => return self.dismiss(context, index, CloseReason::LineTooLong),
            };
            slot.heard_at = now;
            let weight = if slot.client.link.is_bot() {
                0
            } else {
                slot.resume_at =
                    self.per_address.charge_message(slot.client.link.address, line.len(), now);
                1 + (line.len() / BYTES_PER_LINE_CHARGED) as u32
            };
            let limit = RateLimit::new(self.limits.dialect.lines_per_minute.get(), MINUTE);
            slot.paid_until = limit.after_taking(weight, slot.paid_until, now);
            let overdrawn_until = limit.overdrawn_until(slot.paid_until, now);
            if overdrawn_until > Some(now + MINUTE) {
                return self.dismiss(context, index, CloseReason::Flood);
            } else if line.trim_ascii().is_empty() {
                continue;
            } else if overdrawn_until.is_none() {
                self.dialect.line(context, &mut slot.client, line);
            } else {
                context.io.counters.count("lines_over_rate");
                self.dialect.flood(context, &mut slot.client, line);
            }
        }
        let frame_bytes = slot.frames.as_ref().map_or(0, |frames| frames.held_bytes());
        context
            .io
            .streams
            .note_unread(slot.client.link.stream, slot.lines.held_bytes() + frame_bytes);
        let is_backed_up = slot.lines.unread_bytes() > self.limits.line_bytes;
        context.io.streams.set_paused(slot.client.link.stream, is_backed_up);
        if let Some((deadline, _)) = timeout(slot, &self.limits) {
            self.timers.wake_by(index, deadline);
        }
    }

    /// Skips chat for a client that is far behind, so that a busy room cannot overflow its backlog.
    fn push_chat(&mut self, context: &mut Context, to: &[ConnectionId], push: &Push) {
        let streams = &context.io.streams;
        let keeps_up = |id: &ConnectionId| {
            let client = self.clients.get(*id);
            client.is_some_and(|client| {
                streams.backlog(client.link.stream) < streams.backlog_bytes_max / 4
            })
        };
        let listeners = Vec::from_iter(to.iter().copied().filter(keeps_up));
        self.dialect.push(context, &mut self.clients, &listeners, push);
    }

    fn dismiss(&mut self, context: &mut Context, index: usize, why: CloseReason) {
        if let Some(client) = self.clients.at(index) {
            self.dialect.part(context, client, why);
            client.link.close(context, false);
        }
    }
}

/// When and why the connection ends if nothing more comes from it.
fn timeout<S>(slot: &Slot<S>, limits: &LineLimits) -> Option<(Instant, CloseReason)> {
    match slot.client.link.user {
        _ if slot.is_waiting || slot.resume_at.is_some() => None,
        None => Some((slot.login_by, CloseReason::LoginTimeout)),
        Some(_) => Some((slot.heard_at + limits.dialect.silence?, CloseReason::Silent)),
    }
}

impl<D: Dialect> Front for LineFront<D> {
    fn handle(&mut self, context: &mut Context, event: Event) {
        match event {
            Event::Accepted { stream, peer, local, .. } => {
                self.last_id.index = stream.index() as u32;
                self.last_id.serial = self.last_id.serial.wrapping_add(1);
                let (address, local_address) = (peer.ip().to_canonical(), local.ip());
                self.accept(
                    context,
                    stream,
                    Peer { id: self.last_id, address, local_address },
                    false,
                )
            }
            Event::Received { stream, bytes } => self.receive(context, stream.index(), bytes),
            Event::Finished { stream } => {
                if let Some(slot) = self.clients.open_slot(stream.index()) {
                    slot.peer_has_finished = true;
                    self.serve(context, stream.index());
                }
            }
            Event::Closed { stream, .. } => {
                self.timers.cancel(stream.index());
                if let Some(mut slot) = self.clients.0[stream.index()].take() {
                    slot.client.link.close(context, false);
                }
            }
            Event::Datagram { .. } | Event::Drained { .. } => {}
        }
    }

    fn turn(&mut self, context: &mut Context) -> Option<Instant> {
        while let Some(index) = self.resumed.pop() {
            self.serve(context, index);
        }
        if self.is_held {
            return self.dialect.turn(context, &mut self.clients);
        }
        while let Some(index) = self.timers.pop_due(context.io.now) {
            if self.clients.open_slot(index).is_some_and(|slot| slot.resume_at.is_some()) {
                self.serve(context, index);
                continue;
            }
            match self.clients.open_slot(index).and_then(|slot| timeout(slot, &self.limits)) {
                Some((deadline, _)) if deadline > context.io.now => {
                    self.timers.wake_by(index, deadline)
                }
                Some((_, why)) => self.dismiss(context, index, why),
                None => {}
            }
        }
        earliest([self.dialect.turn(context, &mut self.clients), self.timers.deadline()])
    }

    /// Open connections follow the new limits too.
    fn reconfigure(&mut self, settings: &SharedSettings) {
        self.per_address = settings.per_address.clone();
        self.limits = LineLimits::new::<D>(settings);
        self.dialect.reconfigure(settings);
    }

    fn set_held(&mut self, is_held: bool, now: Instant) {
        if std::mem::replace(&mut self.is_held, is_held) && !is_held {
            self.resumed.extend(0..self.clients.index_end());
            for slot in self.clients.0.iter_mut().flatten() {
                slot.login_by = slot.login_by.max(now + LOGIN_TIME_AFTER_REPLY);
            }
        }
    }

    fn unfinished(&self) -> Unfinished {
        let mut slots = self.clients.0.iter().flatten();
        Unfinished::Commands.only_if(slots.any(|slot| slot.is_waiting && slot.client.link.is_open))
    }

    fn export(&self, out: &mut ExportWriter) {
        out.put("clients", &self.clients);
        out.put("last_client", &self.last_id);
        self.dialect.export(out);
    }

    fn import(&mut self, _: &mut Context, from: ExportReader) -> Result<(), ImportError> {
        (self.clients, self.last_id) = (from.get("clients")?, from.get("last_client")?);
        for slot in self.clients.0.iter_mut().flatten() {
            let Link { address, ref user, .. } = slot.client.link;
            slot._connection = self.per_address.connections.occupy(address);
            if user.is_none() {
                slot.unauthenticated = self.per_address.unauthenticated.occupy(address);
            }
        }
        self.dialect.import(from)
    }

    fn stop(&mut self, context: &mut Context) {
        (0..self.clients.index_end())
            .for_each(|index| self.dismiss(context, index, CloseReason::Stopping));
    }

    fn reply(&mut self, context: &mut Context, to: ConnectionId, result: Result<Reply, Refusal>) {
        let (index, now) = (to.index as usize, context.io.now);
        let slot = self.clients.open_slot(index).filter(|slot| slot.client.link.id == to);
        let Some(slot) = slot else { return };
        slot.is_waiting = false;
        // Only a slow reply extends the time to log in, or a client could stay for ever without a
        // login.
        if now > slot.heard_at + Duration::from_secs(1) {
            slot.login_by = slot.login_by.max(now + LOGIN_TIME_AFTER_REPLY);
        }
        slot.heard_at = now;
        match &result {
            Err(_) if slot.is_registering => {
                self.per_address.registrations.refund(slot.client.link.address)
            }
            Err(Refusal::NeedsConsent { .. }) => slot.login_by = now + CONSENT_TIME,
            Ok(Reply::LoggedIn(user)) => {
                slot.client.link.user = Some(user.clone());
                slot.unauthenticated = None;
            }
            _ => {}
        }
        self.dialect.reply(context, &mut slot.client, result);
        self.resumed.push(index);
    }

    fn push(&mut self, context: &mut Context, to: &[ConnectionId], push: &Push) {
        if let Push::UserChanged { after, .. } = push {
            for &id in to {
                if let Some(client) = self
                    .clients
                    .get(id)
                    .filter(|client| client.link.user_id() == Some(after.person.id))
                {
                    client.link.user = Some(after.clone());
                }
            }
        }
        if let Push::Said { channel: Channel::Room(_) | Channel::Lobby(..), .. } = push {
            return self.push_chat(context, to, push);
        }
        let Push::Dismissed(dismissal) = push else {
            return self.dialect.push(context, &mut self.clients, to, push);
        };
        let why = match dismissal {
            LogoutReason::Replaced => CloseReason::Replaced,
            LogoutReason::Revoked => CloseReason::Revoked,
            LogoutReason::Banned => CloseReason::Banned,
            LogoutReason::Kicked => CloseReason::Kicked,
            LogoutReason::Renamed => CloseReason::Renamed,
            LogoutReason::Interrupted => CloseReason::Interrupted,
        };
        for &id in to {
            if self.clients.get(id).is_some() {
                self.dismiss(context, id.index as usize, why);
            }
        }
    }

    fn announce(&mut self, context: &mut Context, announcement: &Announcement) {
        self.dialect.announce(context, &mut self.clients, announcement);
    }
}
