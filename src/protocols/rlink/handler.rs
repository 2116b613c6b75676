//! Takes requests and sockets on any shard, and finds their sessions.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rand::SeedableRng;
use rand::rngs::StdRng;
use rustc_hash::FxHashMap;

use super::mail::{Call, Letter, Mail, SessionKey};
use super::params::{self, Params};
use super::reach::Reach;
use super::resume::SessionRecord;
use super::routes::{self, Route};
use super::sessions::{Post, Sessions};
use super::settings::Settings;
use super::sockets::Sockets;
use super::{cloud, launcher};
use crate::protocols::web::{Peer, Site, Web};
use muster_engine::{Mailbox, earliest};
use muster_model::{ConnectionId, Input, Push, Refusal, Reply};
use muster_wire::http::{Form, Head, Request, Response, Status};
use muster_wire::websocket::Message;

/// How long a shard takes a session's word for it. Asking again also keeps the session alive.
const VOUCH_TIME: Duration = Duration::from_secs(10);
const HOST_BYTES_MAX: usize = 255;
/// A longer fixed answer, such as a whole catalogue, counts against its address's requests.
const FREE_ANSWER_BYTES_MAX: usize = 1024;

pub struct Rlink {
    pub settings: Arc<Settings>,
    lane: Mailbox<Mail>,
    sessions: Sessions,
    sockets: Sockets,
    reach: Reach,
    /// Sessions on any shard, each with the time until which its fixed answers need no hop.
    vouched: FxHashMap<SessionKey, Instant>,
}

impl Rlink {
    /// `seed` must be secret: session ids are drawn from it.
    pub fn new(
        settings: Arc<Settings>,
        lane: Mailbox<Mail>,
        seed: [u8; 32],
        front: u8,
        now: Instant,
    ) -> Self {
        let sessions = Sessions::new(StdRng::from_seed(seed), (lane.shard() as u16, front), now);
        Self {
            reach: Reach::new(lane.shard()),
            settings,
            lane,
            sessions,
            sockets: Sockets::default(),
            vouched: FxHashMap::default(),
        }
    }

    pub fn pack_sessions(&self) -> Vec<SessionRecord> {
        self.sessions.pack()
    }

    /// Takes those that belong on this shard.
    pub fn resume_sessions(
        &mut self,
        records: &[SessionRecord],
        now: Instant,
        to_home: &mut Vec<Input>,
    ) {
        for record in records {
            if let Some((key, shard)) = SessionKey::parse(&record.key, &self.lane)
                && shard == self.lane.shard()
            {
                to_home.push(self.sessions.resume(key, record, now));
            }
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
            session = Some(
                SessionKey::parse(id, &self.lane)
                    .filter(|&(_, shard)| self.reach.has(shard))
                    .ok_or(Status::UNAUTHORIZED)?,
            );
        }
        let common = route.action.common_answer(&self.settings, params::find(form, "signature"));
        if common.is_some_and(|body| body.len() > FREE_ANSWER_BYTES_MAX)
            && !self.settings.gate.requests.admit(from.address, now)
        {
            return Err(Status::TOO_MANY_REQUESTS);
        }
        if let Some(body) = common
            && session
                .is_none_or(|(key, _)| self.vouched.get(&key).is_some_and(|&until| now < until))
        {
            web.respond(from.id, &Response::json(Status::OK, body.as_bytes()));
            return Ok(());
        } else if self.lane.is_congested() {
            return Err(Status::SERVICE_UNAVAILABLE);
        } else if session.is_none() && !self.settings.gate.requests.admit(from.address, now) {
            return Err(Status::TOO_MANY_REQUESTS);
        }
        let (key, shard) = session.unzip();
        let host = head
            .header("host")
            .filter(|host| host.len() <= HOST_BYTES_MAX)
            .unwrap_or_default()
            .to_owned();
        let call = Call { route, from, key, params: Params::new(form), host };
        shard.into_iter().for_each(|shard| self.reach.note_call(from.id, shard));
        self.lane.send(shard.unwrap_or(self.lane.shard()), Mail(Letter::Call(Box::new(call))));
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
            return Err(Status::METHOD_NOT_ALLOWED);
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

    fn read(&mut self, web: &mut Web, letter: Letter, bytes: &[u8]) {
        let (now, post) =
            (web.io.now, &mut Post { web, lane: &mut self.lane, settings: &self.settings });
        match letter {
            Letter::Call(call) => self.sessions.call(post, *call),
            Letter::Bind { key, socket } => self.sessions.bind(post, key, socket),
            Letter::Heard { key, socket, written, acknowledgements, has_closed } => self
                .sessions
                .note_progress(key, socket, now, (written, acknowledgements), has_closed),
            Letter::Answer { to, key } => {
                self.reach.note_end(to);
                // Only its own node hears of a session's end, and so may keep it.
                let key = key.filter(|key| {
                    SessionKey::parse(key.text(), &self.lane)
                        .is_some_and(|(_, shard)| self.lane.shards().contains(&shard))
                });
                self.vouched.extend(key.map(|key| (key, now + VOUCH_TIME)));
                web.respond(to, &Response::json(Status::OK, bytes));
            }
            Letter::Refusal { to, is_too_often } => {
                self.reach.note_end(to);
                web.respond(
                    to,
                    &Response::plain(if is_too_often {
                        Status::TOO_MANY_REQUESTS
                    } else {
                        Status::UNAUTHORIZED
                    }),
                );
            }
            Letter::Link(node, true) => self.reach.add(node),
            Letter::Link(node, false) => {
                self.reach
                    .remove(node)
                    .for_each(|to| web.respond(to, &Response::plain(Status::UNAUTHORIZED)));
                self.sockets.lose(web, node);
                self.sessions.lose(node);
            }
            Letter::Push { socket, key, number } => {
                self.sockets.push(web, (socket, key), number, bytes)
            }
            Letter::HangUp { socket, key } => self.sockets.hang_up(web, socket, key),
            Letter::Ended(key) => _ = self.vouched.remove(&key),
        }
    }
}

impl Site for Rlink {
    fn request(&mut self, web: &mut Web, peer: Peer, request: Request) {
        if let Err(status) = self.dispatch(web, peer, request) {
            web.respond(peer.id, &Response::plain(status));
        }
    }

    fn message(&mut self, web: &mut Web, peer: Peer, message: Message) {
        self.sockets.hear(web, peer, message, &mut self.lane, &self.reach);
    }

    fn closed(&mut self, _: &mut Web, peer: Peer) {
        self.reach.note_end(peer.id);
        self.sockets.remove(peer.id, &mut self.lane);
    }

    fn reply(&mut self, web: &mut Web, to: ConnectionId, result: Result<Reply, Refusal>) {
        self.sessions.reply(
            &mut Post { web, lane: &mut self.lane, settings: &self.settings },
            to,
            result,
        );
    }

    fn push(&mut self, web: &mut Web, to: &[ConnectionId], push: &Push) {
        let post = &mut Post { web, lane: &mut self.lane, settings: &self.settings };
        to.iter().for_each(|&to| self.sessions.push(post, to, push));
    }

    fn turn(&mut self, web: &mut Web) -> Option<Instant> {
        let (now, sockets_at) = (web.io.now, self.sockets.turn(web, &mut self.lane));
        // Twice, so that a call to a session on this shard is answered within the turn.
        for _ in 0..2 {
            self.lane.flush(now);
            self.lane.incoming().read_all(|Mail(letter), bytes| self.read(web, letter, bytes));
        }
        let sessions_at =
            self.sessions.turn(&mut Post { web, lane: &mut self.lane, settings: &self.settings });
        earliest([sockets_at, sessions_at, self.lane.flush(now)])
    }
}
