//! Angen's line protocol: parses each frame, and writes replies and pushes.

use serde::{Deserialize, Serialize};

use super::answers::Pending;
use super::config::AngenConfig;
use super::frame::{Parsed, Parser, encode};
use super::orders::{self, Order};
use super::{messages, pushes};
use crate::protocols::lines::{self, Clients, CloseReason, Dialect, DialectLimits};
use crate::protocols::{Context, RoomAddress, SharedSettings};
use muster_model::{
    Announcement, ConnectionId, ExportReader, ExportWriter, ImportError, Push, Refusal, Reply,
};

type Client = lines::Client<Session>;

#[derive(Default, Serialize, Deserialize)]
pub struct Session {
    #[serde(skip)]
    pending: Option<Box<Pending>>,
}

pub struct Angen {
    config: AngenConfig,
    node_name: String,
    room_address: RoomAddress,
    parser: Parser,
    /// The names of the cluster's nodes. `None` outside a cluster.
    nodes: Option<Vec<String>>,
}

impl Angen {
    pub fn new(shared: &SharedSettings) -> Self {
        Self {
            config: shared.section::<AngenConfig>().clone(),
            node_name: shared.node_name.clone(),
            room_address: shared.room_address.clone(),
            parser: Parser::default(),
            nodes: None,
        }
    }
}

fn write(context: &mut Context, client: &Client, frame: &[u8]) {
    client.link.write_line(context, frame);
}

fn error(reason: String) -> messages::Error {
    messages::Error { reason, is_transient: false, is_final: false }
}

impl Dialect for Angen {
    type Session = Session;

    fn limits(shared: &SharedSettings) -> DialectLimits {
        let lines_per_minute = shared.section::<AngenConfig>().commands_per_minute;
        DialectLimits { silence: None, lines_per_minute }
    }

    fn reconfigure(&mut self, shared: &SharedSettings) {
        *self = Self { nodes: self.nodes.take(), ..Self::new(shared) };
    }

    fn export(&self, out: &mut ExportWriter) {
        out.put("nodes", &self.nodes);
    }

    fn import(&mut self, from: ExportReader) -> Result<(), ImportError> {
        self.nodes = from.get("nodes")?;
        Ok(())
    }

    fn greet(&mut self, _: &mut Context, _: &mut Client) {}

    fn line(&mut self, context: &mut Context, client: &mut Client, line: &[u8]) {
        let Parsed { message_id, request } = self.parser.parse(line);
        let (command, request) = match request {
            Ok(request) => request,
            Err(reason) => {
                return write(context, client, &encode(&error(reason), message_id.as_deref()));
            }
        };
        let pending = Pending { command, message_id, filter: None };
        let id = pending.message_id.as_deref();
        let order = orders::translate(
            request,
            client.link.user_id(),
            client.link.is_encrypted(context),
            &self.config,
        );
        let (command, filter) = match order {
            Order::Ask(command) => (command, None),
            Order::AskAndFilter(command, filter) => (command, Some(filter)),
            Order::Fail(reason) => return write(context, client, &pending.fail(reason, false)),
            Order::Pong => return write(context, client, &encode(&messages::Pong {}, id)),
            Order::ListNodes => {
                let nodes = self.nodes.clone().unwrap_or_else(|| vec![self.node_name.clone()]);
                return write(context, client, &encode(&messages::Nodes { nodes }, id));
            }
            Order::Disconnect => {
                write(context, client, &pending.answer(Ok(Reply::Done)));
                return client.link.close(context, true);
            }
        };
        client.session.pending = Some(Box::new(Pending { filter, ..pending }));
        client.link.submit(command);
    }

    fn flood(&mut self, context: &mut Context, client: &mut Client, line: &[u8]) {
        let message_id = self.parser.parse(line).message_id;
        let error =
            messages::Error { is_transient: true, ..error("Rate limit exceeded".to_owned()) };
        write(context, client, &encode(&error, message_id.as_deref()));
    }

    fn announce(&mut self, _: &mut Context, _: &mut Clients<Session>, announcement: &Announcement) {
        if let Announcement::Nodes(names) = announcement {
            self.nodes = Some(names.clone());
        }
    }

    fn part(&mut self, context: &mut Context, client: &mut Client, why: CloseReason) {
        // A client that revokes its tokens has had its success, and expects the close.
        if why != CloseReason::Revoked {
            let is_final =
                matches!(why, CloseReason::Replaced | CloseReason::Banned | CloseReason::Kicked);
            write(
                context,
                client,
                &encode(&messages::Error { is_final, ..error(why.to_string()) }, None),
            );
        }
    }

    fn reply(
        &mut self,
        context: &mut Context,
        client: &mut Client,
        result: Result<Reply, Refusal>,
    ) {
        if let Some(pending) = client.session.pending.take() {
            write(context, client, &pending.answer(result));
        }
    }

    fn push(
        &mut self,
        context: &mut Context,
        clients: &mut Clients<Session>,
        to: &[ConnectionId],
        push: &Push,
    ) {
        let frame = pushes::render(push);
        for &id in to {
            let Some(client) = clients.get(id) else { continue };
            match (push, &frame) {
                (Push::MemberLeft { user, .. }, _) if client.link.user_id() == Some(user.id) => {}
                (Push::RoomTicket(ticket), _) => {
                    let address = self.room_address.seen_from(client.link.local_address, ticket);
                    let secret = self.room_address.secret_of(ticket);
                    write(context, client, &pushes::room_ticket(ticket, &address, &secret));
                }
                (_, Some(frame)) => write(context, client, frame),
                (_, None) => {}
            }
        }
    }
}
