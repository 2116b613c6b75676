//! The state of a line protocol's connections on one shard.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use serde_with::As;

use super::frames::Frames;
use crate::protocols::Context;
use muster_engine::{Occupancy, StreamId, TlsIdentity};
use muster_model::{Age, Caller, Command, ConnectionId, Input, UserId, UserView};
use muster_wire::lines::LineBuffer;
use muster_wire::websocket::{self, CloseCode, Opcode};

#[derive(Debug, Serialize, Deserialize)]
pub struct Client<S> {
    pub link: Link,
    pub session: S,
}

/// The part of a connection that all dialects share.
#[derive(Debug, Serialize, Deserialize)]
pub struct Link {
    pub id: ConnectionId,
    pub stream: StreamId,
    pub address: IpAddr,
    pub local_address: IpAddr,
    /// Set on a WebSocket: the code with which it will be closed.
    pub(super) close_code: Option<CloseCode>,
    pub(super) user: Option<Arc<UserView>>,
    /// Set when the bytes that were received in clear must be thrown away.
    pub(super) has_started_tls: bool,
    pub(super) submitted: Option<Command>,
    pub(super) is_known_at_home: bool,
    pub(super) is_open: bool,
}

impl Link {
    pub fn user_id(&self) -> Option<UserId> {
        self.user.as_ref().map(|user| user.person.id)
    }

    pub fn is_encrypted(&self, context: &Context) -> bool {
        context.io.streams.is_encrypted(self.stream)
    }

    pub fn is_bot(&self) -> bool {
        self.user.as_ref().is_some_and(|user| user.status.is_bot)
    }

    /// Discards any text that followed the request for TLS, since an attacker could have added it.
    pub fn start_tls(&mut self, context: &mut Context, identity: &TlsIdentity) {
        context.io.streams.start_tls(self.stream, identity);
        self.has_started_tls = true;
    }

    /// `line` ends with `\n`. On a WebSocket it goes without that, as one text message.
    pub fn write_line(&self, context: &mut Context, line: &[u8]) {
        match self.close_code {
            Some(_) => self.write_frame(context, Opcode::Text, line.trim_ascii_end()),
            None => context.io.streams.write(self.stream, &[line]),
        }
    }

    pub(super) fn write_frame(&self, context: &mut Context, opcode: Opcode, payload: &[u8]) {
        context
            .io
            .streams
            .write(self.stream, &[&websocket::header(opcode, payload.len()), payload]);
    }

    /// Sends a command to the home. No further line is read until the dialect has had the reply.
    pub fn submit(&mut self, command: Command) {
        self.submitted = Some(command);
    }

    pub(super) fn caller(&self) -> Caller {
        Caller { connection: self.id, address: self.address }
    }

    /// Sends what is queued, then closes. After a `deliberate` exit the user gets no grace period.
    pub fn close(&mut self, context: &mut Context, deliberate: bool) {
        if std::mem::take(&mut self.is_open) {
            if let Some(CloseCode(code)) = self.close_code {
                self.write_frame(context, Opcode::Close, &code.to_be_bytes());
            }
            context.io.streams.close(self.stream, context.io.now);
            if self.is_known_at_home {
                context.to_home.push(Input::Disconnected { from: self.caller(), deliberate });
            }
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Slot<S> {
    pub client: Client<S>,
    pub lines: LineBuffer,
    /// Set on a WebSocket.
    pub frames: Option<Box<Frames>>,
    pub is_waiting: bool,
    pub is_registering: bool,
    pub peer_has_finished: bool,
    #[serde(with = "As::<Age>")]
    pub login_by: Instant,
    #[serde(with = "As::<Age>")]
    pub heard_at: Instant,
    /// The rate limiter's clock: each line moves it forward by its cost.
    #[serde(with = "As::<Age>")]
    pub paid_until: Instant,
    /// Set while its address has sent too much, and no line is read.
    #[serde(with = "As::<Option<Age>>")]
    pub resume_at: Option<Instant>,
    #[serde(skip)]
    pub unauthenticated: Option<Occupancy>,
    #[serde(skip)]
    pub _connection: Option<Occupancy>,
}

/// One protocol's connections on one shard, by the index of their stream.
#[derive(Debug, Serialize, Deserialize)]
pub struct Clients<S>(pub(super) Vec<Option<Box<Slot<S>>>>);

impl<S> Clients<S> {
    /// `None` if the connection has closed since the home last heard of it.
    pub fn get(&mut self, id: ConnectionId) -> Option<&mut Client<S>> {
        self.at(id.index as usize).filter(|client| client.link.id == id)
    }

    /// The open connection at an index below `index_end`, if there is one.
    pub fn at(&mut self, index: usize) -> Option<&mut Client<S>> {
        self.open_slot(index).map(|slot| &mut slot.client)
    }

    pub fn index_end(&self) -> usize {
        self.0.len()
    }

    pub(super) fn open_slot(&mut self, index: usize) -> Option<&mut Slot<S>> {
        self.0.get_mut(index)?.as_deref_mut().filter(|slot| slot.client.link.is_open)
    }
}
