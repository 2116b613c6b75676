//! Accepts requests and WebSockets on any shard, and forwards them to their session's shard.

use std::time::{Duration, Instant};

use rand::SeedableRng;
use rand::rngs::StdRng;
use rustc_hash::FxHashMap;

use super::config::RlinkConfig;
use super::mail::{Call, Mail, SessionKey};
use super::params::{self, Params};
use super::reachable_nodes::ReachableNodes;

use super::routes::{self, Route};
use super::sessions::{SessionIo, Sessions};
use super::settings::RlinkSettings;
use super::sockets::Sockets;
use super::{cloud, launcher};
use crate::protocols::registration::FrontSetup;
use crate::protocols::web::{Peer, Web, WebHandler};
use crate::protocols::{SavedState, SharedSettings, Unfinished};
use muster_engine::{Mailbox, earliest};
use muster_model::{
    ConnectionId, ExportReader, ExportWriter, ImportError, Input, Push, Refusal, Reply,
};
use muster_wire::http::{Form, Head, Request, Response, Status};
use muster_wire::websocket::{CloseCode, Message};

/// How long a shard caches a successful session check. The next check keeps the session alive.
const VERIFIED_FOR: Duration = Duration::from_secs(10);
/// The key under which `resume.json` holds the sessions.
const RESUME_KEY: &str = "sessions";
const HOST_BYTES_MAX: usize = 255;
/// A longer fixed answer, such as a whole catalogue, counts against its address's requests.
const FREE_ANSWER_BYTES_MAX: usize = 1024;

pub struct Rlink {
    settings: RlinkSettings,
    lane: Mailbox<Mail>,
    sessions: Sessions,
    sockets: Sockets,
    nodes: ReachableNodes,
    /// Until when this shard may answer each session's constant routes without forwarding them.
    verified: FxHashMap<SessionKey, Instant>,
}

impl Rlink {
    pub fn new(lane: Mailbox<Mail>, root_certificate: String, setup: &FrontSetup) -> Self {
        let sessions = Sessions::new(StdRng::from_seed(setup.seed), setup.id, setup.now);
        Self {
            nodes: ReachableNodes::new(lane.shard()),
            settings: RlinkConfig::settings(setup.settings, root_certificate),
            lane,
            sessions,
            sockets: Sockets::default(),
            verified: FxHashMap::default(),
        }
    }

    fn route(
        &mut self,
        web: &mut Web,
        from: Peer,
        route: &'static Route,
        head: &Head,
        form: &Form,
    ) -> Result<(), Status> {
        let (now, mut session) = (web.io.now, None);
        if route.needs_session {
            let id = params::find(form, "sessionID").ok_or(Status::UNAUTHORIZED)?;
            let found =
                SessionKey::parse(id, &self.lane).filter(|&(_, shard)| self.nodes.has(shard));
            session = Some(found.ok_or(Status::UNAUTHORIZED)?);
        }
        let common = route.action.common_answer(&self.settings, params::find(form, "signature"));
        if common.is_some_and(|body| body.len() > FREE_ANSWER_BYTES_MAX)
            && !self.settings.per_address.requests.admit(from.address, now)
        {
            return Err(Status::TOO_MANY_REQUESTS);
        }
        if let Some(body) = common
            && session
                .is_none_or(|(key, _)| self.verified.get(&key).is_some_and(|&until| now < until))
        {
            web.respond(from.id, &Response::json(Status::OK, body.as_bytes()));
            return Ok(());
        } else if session.is_some_and(|(_, shard)| self.lane.is_congested(shard)) {
            return Err(Status::SERVICE_UNAVAILABLE);
        } else if session.is_none() && !self.settings.per_address.requests.admit(from.address, now)
        {
            return Err(Status::TOO_MANY_REQUESTS);
        }
        let (key, shard) = session.unzip();
        let host = head.header("host").filter(|host| host.len() <= HOST_BYTES_MAX);
        let host = host.unwrap_or_default().to_owned();
        let call = Call { route, from, key, params: Params::new(form), host };
        shard.into_iter().for_each(|shard| self.nodes.note_call(from.id, shard));
        self.lane.send(shard.unwrap_or(self.lane.shard()), Mail::Call(Box::new(call)));
        Ok(())
    }

    fn dispatch(
        &mut self,
        web: &mut Web,
        peer: Peer,
        Request { head, query, body }: Request,
    ) -> Result<(), Status> {
        let mut form = Form::default();
        form.add(query)?;
        if !matches!(head.method, "GET" | "POST" | "HEAD") {
            web.refuse_method(peer.id, "GET, HEAD, POST");
            return Ok(());
        } else if let Some(route) = routes::find(head.path) {
            form.add(body)?;
            return self.route(web, peer, route, &head, &form);
        } else if head.path.trim_end_matches('/').eq_ignore_ascii_case("/wss") {
            if web.upgrade(peer.id, &head) {
                self.sockets.add(peer.id, web.io.now);
            }
            return Ok(());
        }
        let clock = web.clock();
        let respond = |response: &Response| web.respond(peer.id, response);
        match head.path.strip_prefix(cloud::PATH_PREFIX) {
            Some(key) => cloud::download(&self.settings, key, &form, clock, respond),
            None => launcher::serve(&self.settings, head.path, body, respond),
        }
    }

    fn read(&mut self, web: &mut Web, mail: Mail, bytes: &[u8]) {
        let (now, out) =
            (web.io.now, &mut SessionIo { web, lane: &mut self.lane, settings: &self.settings });
        match mail {
            Mail::Call(call) => self.sessions.call(out, *call),
            Mail::Bind { key, socket } => self.sessions.bind(out, key, socket),
            Mail::Heard { key, socket, written, acknowledgements, has_closed } => self
                .sessions
                .note_progress(key, socket, now, (written, acknowledgements), has_closed),
            Mail::Answer { to, key } => {
                self.nodes.note_end(to);
                // Only a session's own node is told when it ends, so only that node may cache the
                // check.
                let key = key.filter(|key| {
                    SessionKey::parse(key.text(), &self.lane)
                        .is_some_and(|(_, shard)| self.lane.shards().contains(&shard))
                });
                self.verified.extend(key.map(|key| (key, now + VERIFIED_FOR)));
                web.respond(to, &Response::json(Status::OK, bytes));
            }
            Mail::Refusal { to, is_too_often } => {
                self.nodes.note_end(to);
                let status =
                    if is_too_often { Status::TOO_MANY_REQUESTS } else { Status::UNAUTHORIZED };
                web.respond(to, &Response::plain(status));
            }
            Mail::Link(node, true) => self.nodes.add(node),
            Mail::Link(node, false) => {
                let refusal = Response::plain(Status::UNAUTHORIZED);
                for to in self.nodes.remove(node) {
                    web.respond(to, &refusal);
                    // A late answer must not reach the next request, which a proxy may send for
                    // another client.
                    web.close(to, CloseCode::NORMAL);
                }
                self.sockets.lose(web, node);
                self.sessions.lose(node);
            }
            Mail::Push { socket, key, number } => {
                self.sockets.push(web, (socket, key), number, bytes)
            }
            Mail::HangUp { socket, key } => self.sockets.hang_up(web, socket, key),
            Mail::Ended(key) => _ = self.verified.remove(&key),
        }
    }
}

impl WebHandler for Rlink {
    fn request(&mut self, web: &mut Web, peer: Peer, request: Request) {
        if let Err(status) = self.dispatch(web, peer, request) {
            web.respond(peer.id, &Response::plain(status));
        }
    }

    fn message(&mut self, web: &mut Web, peer: Peer, message: Message) {
        self.sockets.receive_message(web, peer, message, &mut self.lane, &self.nodes);
    }

    fn closed(&mut self, _: &mut Web, peer: Peer) {
        self.nodes.note_end(peer.id);
        self.sockets.remove(peer.id, &mut self.lane);
    }

    fn reply(&mut self, web: &mut Web, to: ConnectionId, result: Result<Reply, Refusal>) {
        let out = &mut SessionIo { web, lane: &mut self.lane, settings: &self.settings };
        self.sessions.reply(out, to, result);
    }

    fn push(&mut self, web: &mut Web, to: &[ConnectionId], push: &Push) {
        let out = &mut SessionIo { web, lane: &mut self.lane, settings: &self.settings };
        to.iter().for_each(|&to| self.sessions.push(out, to, push));
    }

    fn reconfigure(&mut self, shared: &SharedSettings) {
        let root_certificate = std::mem::take(&mut self.settings.root_certificate);
        self.settings = RlinkConfig::settings(shared, root_certificate);
    }

    fn save(&self, saved: &mut SavedState) {
        let records = self.sessions.pack().into_iter().map(|record| serde_json::json!(record));
        saved.entry(RESUME_KEY.to_owned()).or_default().extend(records);
    }

    fn resume(&mut self, saved: &SavedState, now: Instant, to_home: &mut Vec<Input>) {
        for record in saved.get(RESUME_KEY).into_iter().flatten() {
            let key = record["key"].as_str().and_then(|key| SessionKey::parse(key, &self.lane));
            let Some((key, _)) = key.filter(|&(_, shard)| shard == self.lane.shard()) else {
                continue;
            };
            match serde::Deserialize::deserialize(record) {
                Ok(record) => to_home.push(self.sessions.resume(key, &record, now)),
                Err(error) => tracing::warn!("a saved RLink session cannot be read: {error}"),
            }
        }
    }

    fn set_held(&mut self, is_held: bool) {
        self.sessions.set_held(is_held);
    }

    fn unfinished(&self) -> Unfinished {
        Unfinished::Commands.only_if(self.sessions.awaits_home())
    }

    fn has_mail(&self) -> bool {
        !self.lane.is_empty()
    }

    fn export(&self, out: &mut ExportWriter) {
        self.sessions.export(out);
        out.put("sockets", &self.sockets);
        out.put("nodes", &self.nodes);
    }

    fn import(&mut self, _: &mut Web, from: ExportReader) -> Result<(), ImportError> {
        (self.sockets, self.nodes) = (from.get("sockets")?, from.get("nodes")?);
        self.sessions.import(from)
    }

    fn turn(&mut self, web: &mut Web) -> Option<Instant> {
        let (now, sockets_at) = (web.io.now, self.sockets.turn(web, &mut self.lane));
        // Twice, so that a call to a session on this shard is answered within the turn.
        for _ in 0..2 {
            self.lane.flush(now);
            self.lane.incoming().read_all(|mail, bytes| self.read(web, mail, bytes));
        }
        let out = &mut SessionIo { web, lane: &mut self.lane, settings: &self.settings };
        let sessions_at = self.sessions.turn(out);
        earliest([sockets_at, sessions_at, self.lane.flush(now)])
    }
}
