//! Angen's HTTP API. Like the upstream server, it refuses requests with status 500.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::api_orders::{Body, Endpoint};
use super::types::Token;
use crate::protocols::web::{Peer, Web, WebHandler};
use crate::protocols::{AddressLimits, SharedSettings, Unfinished};
use muster_model::{
    Command, ConnectionId, ExportReader, ExportWriter, ImportError, Input, JsonObject, Refusal,
    Reply, Secret, ServiceCommand,
};
use muster_wire::http::{Form, Request, Response, Status};

pub struct AngenApi {
    per_address: AddressLimits,
    /// Every connection that the home knows of, with the request that it is answering.
    callers: FxHashMap<ConnectionId, Option<Pending>>,
}

struct Pending {
    peer: Peer,
    endpoint: Endpoint,
    /// The command to send once the token is checked. `Some(None)` if the request was unusable.
    deferred: Option<Option<Command>>,
}

impl AngenApi {
    pub fn new(shared: &SharedSettings) -> Self {
        Self { per_address: shared.per_address.clone(), callers: FxHashMap::default() }
    }

    fn take(&mut self, web: &mut Web, peer: Peer, request: Request) -> Result<(), Status> {
        let (head, now) = (request.head, web.io.now);
        let endpoint = Endpoint::find(head.path).ok_or(Status::NOT_FOUND)?;
        if !matches!((endpoint, head.method), (Endpoint::Ping, "GET" | "HEAD") | (_, "POST")) {
            let is_ping = endpoint == Endpoint::Ping;
            web.refuse_method(peer.id, if is_ping { "GET, HEAD, POST" } else { "POST" });
            return Ok(());
        } else if !self.per_address.requests.admit(peer.address, now) {
            return Err(Status::TOO_MANY_REQUESTS);
        }
        let token = Secret::new(head.bearer_token().unwrap_or_default());
        let (pairs, json) = read_input(request)?;
        let command = endpoint.translate(token.clone(), pairs, json);
        // The limit is charged first, so that neither parallel requests nor hanging up evade it.
        let command = command.filter(|_| {
            endpoint != Endpoint::CreateUser
                || self.per_address.registrations.admit(peer.address, now)
        });
        match command {
            _ if endpoint == Endpoint::Start => {
                respond(web, peer, Status::CREATED, json!({ "result": { "up": true } }))
            }
            None if endpoint.is_open() => refuse(web, peer, endpoint, None),
            Some(command) if endpoint != Endpoint::RenewToken => {
                self.ask(web, Pending { peer, endpoint, deferred: None }, command)
            }
            // The token is checked first, since a bad token is reported before any other error.
            deferred => {
                let check = Command::Service(token, ServiceCommand::CheckToken);
                self.ask(web, Pending { peer, endpoint, deferred: Some(deferred) }, check)
            }
        }
        Ok(())
    }

    fn ask(&mut self, web: &mut Web, pending: Pending, command: Command) {
        web.to_home.push(Input::Command { from: pending.peer.caller(), command });
        self.callers.insert(pending.peer.id, Some(pending));
    }
}

/// Far more than any route stores. Only a list of events may be larger, and it needs no sorting.
const OBJECT_BYTES_MAX: usize = 32 << 10;

/// Returns the fields of the query and of any form, and the JSON body.
fn read_input(Request { query, body, .. }: Request<'_>) -> Result<(JsonObject, Body<'_>), Status> {
    let mut form = Form::default();
    form.add(query)?;
    let json = match body.trim_ascii_start().first() {
        Some(b'{') if body.len() > OBJECT_BYTES_MAX => return Err(Status::CONTENT_TOO_LARGE),
        Some(b'{') => serde_json::from_slice(body).map(Body::Object),
        Some(b'[') => serde_json::from_slice(body).map(Body::List),
        _ => form.add(body).map(|()| Ok(Body::Object(JsonObject::default())))?,
    };
    let pairs = JsonObject::new(&BTreeMap::from_iter(form.iter().copied()));
    Ok((pairs, json.or(Err(Status::BAD_REQUEST))?))
}

fn respond(web: &mut Web, peer: Peer, status: Status, body: Value) {
    web.respond(peer.id, &Response::json(status, body.to_string().as_bytes()));
}

fn refuse(web: &mut Web, peer: Peer, endpoint: Endpoint, refusal: Option<Refusal>) {
    let body = match endpoint {
        Endpoint::RequestToken | Endpoint::RenewToken => {
            let reason = match refusal {
                None => "Bad parameters",
                Some(Refusal::BadToken) => "No token",
                Some(Refusal::Busy | Refusal::Storage) => "Unable to generate token",
                Some(_) => "Bad authentication",
            };
            json!({ "result": "Error", "reason": reason })
        }
        Endpoint::UpdateMatch => json!({ "result": "Update failed" }),
        _ => json!({ "result": "Creation failure" }),
    };
    respond(web, peer, Status::INTERNAL_SERVER_ERROR, body);
}

fn describe(endpoint: Endpoint, reply: Reply) -> Value {
    match reply {
        Reply::Token { owner, token } => {
            json!({ "result": "Token", "token": Token::new(&owner, &token) })
        }
        Reply::Registered(user) => {
            json!({ "result": "User created", "id": user.uuid, "name": user.name })
        }
        Reply::MatchCreated(id) => json!({ "result": "Match created", "id": id.0 }),
        Reply::Count(0) => json!({ "result": "No events created" }),
        Reply::Count(count) => json!({ "result": "Event(s) created", "count": count }),
        _ if endpoint == Endpoint::Ping => json!({ "result": "Pong" }),
        _ => json!({ "result": "Match updated" }),
    }
}

impl WebHandler for AngenApi {
    fn reconfigure(&mut self, shared: &SharedSettings) {
        self.per_address = shared.per_address.clone();
    }

    fn unfinished(&self) -> Unfinished {
        Unfinished::Commands.only_if(self.callers.values().any(Option::is_some))
    }

    fn export(&self, out: &mut ExportWriter) {
        out.put("callers", &Vec::from_iter(self.callers.keys()));
    }

    fn import(&mut self, _: &mut Web, from: ExportReader) -> Result<(), ImportError> {
        self.callers = from.get::<Vec<_>>("callers")?.into_iter().map(|id| (id, None)).collect();
        Ok(())
    }

    fn request(&mut self, web: &mut Web, peer: Peer, request: Request) {
        if let Err(status) = self.take(web, peer, request) {
            web.respond(peer.id, &Response::plain(status));
        }
    }

    fn closed(&mut self, web: &mut Web, peer: Peer) {
        if self.callers.remove(&peer.id).is_some() {
            web.to_home.push(Input::Disconnected { from: peer.caller(), deliberate: true });
        }
    }

    fn reply(&mut self, web: &mut Web, to: ConnectionId, result: Result<Reply, Refusal>) {
        let pending = self.callers.get_mut(&to).and_then(Option::take);
        let Some(Pending { peer, endpoint, deferred }) = pending else { return };
        if endpoint == Endpoint::CreateUser && deferred.is_none() && result.is_err() {
            self.per_address.registrations.refund(peer.address);
        }
        match (result, deferred) {
            (Err(Refusal::BadToken), deferred)
                if deferred.is_some() || endpoint != Endpoint::RenewToken =>
            {
                web.respond(peer.id, &Response::text(Status::UNAUTHORIZED, "Unauthorised"))
            }
            (Err(refusal), _) => refuse(web, peer, endpoint, Some(refusal)),
            (Ok(_), Some(None)) => refuse(web, peer, endpoint, None),
            (Ok(_), Some(Some(command))) => {
                self.ask(web, Pending { peer, endpoint, deferred: None }, command)
            }
            (Ok(reply), None) => {
                let status = if endpoint == Endpoint::Ping { Status::OK } else { Status::CREATED };
                respond(web, peer, status, describe(endpoint, reply));
            }
        }
    }
}
