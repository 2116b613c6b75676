//! The sessions that one shard owns. Each takes its calls one at a time.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_with::{As, Same};
use slab::Slab;

use super::mail::{Call, Mail, SessionKey};
use super::outbox::Outbox;
use super::pushes;
use super::records::Lib;
use super::resume::SessionRecord;
use super::route_context::{Continuation, Member, Recipient, RouteContext, Step, client_info};
use super::routes::Action;
use super::settings::RlinkSettings;
use crate::protocols::web::{Peer, Web};
use muster_engine::{Mailbox, Timers};
use muster_model::{
    Age, Caller, ClientInfo, Command, ConnectionId, ExportReader, ExportWriter, ImportError, Input,
    LogoutReason, NodeId, Origin, Push, Refusal, Reply, UserId,
};
use muster_wire::http::Status;
use muster_wire::rate_limit::RateLimit;

const SESSION_LIFE: Duration = Duration::from_mins(5);
const LONG_POLL_TIME: Duration = Duration::from_secs(19);
const CALLS_WAITING_MAX: usize = 16;
const REMARKS: RateLimit = RateLimit::new(100, Duration::from_mins(1));

#[derive(Serialize, Deserialize)]
struct Session {
    caller: Caller,
    key: SessionKey,
    member: Option<Member>,
    machine: Option<Origin>,
    /// The connection that carried its latest request.
    last_peer: Peer,
    #[serde(with = "As::<Age>")]
    heard_at: Instant,
    #[serde(with = "As::<Age>")]
    paid_until: Instant,
    /// Waiting calls. The first is under way if there is a continuation.
    calls: VecDeque<Call>,
    #[serde(skip)]
    continuation: Option<Continuation>,
    is_known_at_home: bool,
    outbox: Outbox,
    socket: Option<ConnectionId>,
    #[serde(with = "As::<Option<(Same, Age)>>")]
    long_poll: Option<(ConnectionId, Instant)>,
}

pub struct Sessions {
    slots: Slab<Session>,
    by_key: FxHashMap<SessionKey, usize>,
    timers: Timers,
    random: StdRng,
    last_id: ConnectionId,
    remarks_paid_until: Instant,
    /// While this is set, no call is begun.
    is_held: bool,
    /// The sessions that have not been looked at since they were held.
    released: Vec<usize>,
}

/// What a session needs to answer, to push and to reach the home.
pub struct SessionIo<'a, 'b> {
    pub web: &'a mut Web<'b>,
    pub lane: &'a mut Mailbox<Mail>,
    pub settings: &'a RlinkSettings,
}

impl SessionIo<'_, '_> {
    fn answer(&mut self, to: ConnectionId, key: Option<SessionKey>, body: &[u8]) {
        self.lane.send_with(to.shard.into(), Mail::Answer { to, key }, &[body]);
    }

    fn refuse(&mut self, to: ConnectionId, status: Status) {
        let is_too_often = status == Status::TOO_MANY_REQUESTS;
        self.lane.send(to.shard.into(), Mail::Refusal { to, is_too_often });
    }

    fn hang_up(&mut self, socket: Option<ConnectionId>, key: SessionKey) {
        socket
            .into_iter()
            .for_each(|socket| self.lane.send(socket.shard.into(), Mail::HangUp { socket, key }));
    }
}

impl Session {
    fn recipient<'a>(&self, settings: &'a RlinkSettings) -> Recipient<'a> {
        let (user, lib) =
            self.member.map_or((UserId(0), Default::default()), |member| (member.user, member.lib));
        Recipient { settings, user, lib, local_address: self.last_peer.local_address }
    }

    fn end_long_poll(&mut self, out: &mut SessionIo) {
        if let Some((to, _)) = self.long_poll.take() {
            out.answer(to, None, &self.outbox.as_poll_answer());
        }
    }

    fn deliver(&mut self, out: &mut SessionIo) {
        if let Some(socket) = self.socket {
            for (number, push) in self.outbox.take_unsent() {
                let mail = Mail::Push { socket, key: self.key, number };
                out.lane.send_with(socket.shard.into(), mail, &[push]);
            }
        } else if !self.outbox.is_empty() {
            self.end_long_poll(out);
        }
    }

    fn deadline(&self) -> Instant {
        self.long_poll.map_or(self.heard_at + SESSION_LIFE, |(_, deadline)| deadline)
    }
}

impl Sessions {
    pub fn new(random: StdRng, (shard, front): (u16, u8), now: Instant) -> Self {
        Self {
            slots: Slab::new(),
            by_key: FxHashMap::default(),
            timers: Timers::new(now),
            random,
            last_id: ConnectionId { shard, front, index: 0, serial: 0 },
            remarks_paid_until: now,
            is_held: false,
            released: Vec::new(),
        }
    }

    /// A call with no key gets a session of its own, which lasts only if it logs in.
    pub fn call(&mut self, out: &mut SessionIo, call: Call) {
        let (now, to) = (out.web.io.now, call.from.id);
        let index = match call.key.map(|key| self.by_key.get(&key)) {
            Some(Some(&index)) => index,
            Some(None) => return out.refuse(to, Status::UNAUTHORIZED),
            None => self.open(call.from, now),
        };
        let (session, settings) = (&mut self.slots[index], out.settings);
        (session.heard_at, session.last_peer) = (now, call.from);
        if let Some(body) = call.route.action.common_answer(settings, call.params.get("signature"))
        {
            return out.answer(to, call.key, body.as_bytes());
        }
        let allowance = RateLimit::new(settings.requests_per_minute, Duration::from_mins(1));
        let is_paid = settings.per_address.requests.is_exempt(call.from.address)
            || allowance.try_take(1, &mut session.paid_until, now);
        if !is_paid || session.calls.len() >= CALLS_WAITING_MAX {
            out.refuse(to, Status::TOO_MANY_REQUESTS);
        } else if let Action::ReadSession = call.route.action {
            let Some(acknowledged) = call.params.number("ack") else {
                return out.answer(to, None, b"0,[[]]");
            };
            session.end_long_poll(out);
            session.outbox.forget_before(acknowledged);
            session.long_poll = Some((to, now + LONG_POLL_TIME));
            session.deliver(out);
            self.timers.wake_by(index, session.deadline());
        } else {
            session.calls.push_back(call);
            if session.continuation.is_none() && !self.is_held {
                self.serve(out, index, None);
            }
        }
    }

    pub fn set_held(&mut self, is_held: bool) {
        self.is_held = is_held;
        if !is_held {
            self.released = self.slots.iter().map(|(index, _)| index).collect();
        }
    }

    pub fn awaits_home(&self) -> bool {
        self.slots.iter().any(|(_, session)| session.continuation.is_some())
    }

    pub fn export(&self, out: &mut ExportWriter) {
        out.put("sessions", &self.slots);
        out.put("last_session", &self.last_id);
    }

    pub fn import(&mut self, from: ExportReader) -> Result<(), ImportError> {
        (self.slots, self.last_id) = (from.get("sessions")?, from.get("last_session")?);
        for (index, session) in self.slots.iter().filter(|(_, one)| one.member.is_some()) {
            self.by_key.insert(session.key, index);
            self.timers.wake_by(index, session.deadline());
        }
        Ok(())
    }

    pub fn pack(&self) -> Vec<SessionRecord> {
        let record = |(_, session): (_, &Session)| {
            let (Member { user, lib }, (first_push, pushes)) =
                (session.member?, session.outbox.pack());
            let Peer { address, local_address, .. } = session.last_peer;
            let (key, lib) = (session.key.text().to_owned(), lib.0);
            let machine = session.machine.clone();
            Some(SessionRecord {
                key,
                user,
                lib,
                address,
                local_address,
                machine,
                first_push,
                pushes,
            })
        };
        self.slots.iter().filter_map(record).collect()
    }

    /// Restores a saved session. Returns the input that tells the home of it.
    pub fn resume(&mut self, key: SessionKey, record: &SessionRecord, now: Instant) -> Input {
        let SessionRecord { user, address, local_address, .. } = *record;
        let index = self.open(Peer { id: self.last_id, address, local_address }, now);
        let session = &mut self.slots[index];
        (session.key, session.member, session.is_known_at_home) =
            (key, Some(Member { user, lib: Lib(record.lib) }), true);
        session.outbox = Outbox::unpack(record.first_push, &record.pushes);
        self.by_key.insert(key, index);
        self.timers.wake_by(index, session.deadline());
        session.machine.clone_from(&record.machine);
        let client = ClientInfo { machine: record.machine.clone(), ..client_info() };
        Input::Resumed { from: session.caller, user, client }
    }

    fn open(&mut self, from: Peer, now: Instant) -> usize {
        self.last_id.index = self.slots.vacant_key() as u32;
        self.last_id.serial = self.last_id.serial.wrapping_add(1);
        self.slots.insert(Session {
            caller: Caller { connection: self.last_id, address: from.address },
            key: SessionKey::new(self.last_id.shard.into(), &mut self.random),
            member: None,
            machine: None,
            last_peer: from,
            heard_at: now,
            paid_until: now,
            calls: VecDeque::with_capacity(1),
            continuation: None,
            is_known_at_home: false,
            outbox: Outbox::default(),
            socket: None,
            long_poll: None,
        })
    }

    /// Continues the first call and then runs the others, until one must wait for the home.
    fn serve(
        &mut self,
        out: &mut SessionIo,
        index: usize,
        mut result: Option<Result<Reply, Refusal>>,
    ) {
        let (session, mut remark) = (&mut self.slots[index], None);
        while let Some(call) = session.calls.front()
            && let Action::Handled { handler, failure } = call.route.action
            && (session.continuation.is_some() || !self.is_held)
        {
            let (key, was_member) = (session.key, session.member.is_some());
            let ctx = &mut RouteContext {
                recipient: Recipient {
                    local_address: call.from.local_address,
                    ..session.recipient(out.settings)
                },
                member: &mut session.member,
                session_id: key.text(),
                outbox: &mut session.outbox,
                address: call.from.address,
                host: &call.host,
                now: out.web.io.now,
                clock: out.web.clock(),
                remark: &mut remark,
            };
            let step = match session.continuation.take().zip(result.take()) {
                Some((resume, result)) => resume(ctx, result),
                None => handler(ctx, &call.params),
            };
            if !was_member && session.member.is_some() {
                self.by_key.insert(key, index);
                self.timers.wake_by(index, session.heard_at + SESSION_LIFE);
            }
            match step.unwrap_or_else(|| Step::Answer(failure.into())) {
                Step::Ask(command, continuation) => {
                    if let Command::LogIn { client, .. } = &command {
                        session.machine.clone_from(&client.machine);
                    }
                    (session.continuation, session.is_known_at_home) = (Some(continuation), true);
                    out.web.to_home.push(Input::Command { from: session.caller, command });
                    break;
                }
                Step::Answer(body) => out.answer(call.from.id, session.member.map(|_| key), &body),
            }
            session.calls.pop_front();
            if session.member.is_none() {
                break;
            }
        }
        session.deliver(out);
        if session.member.is_none() && session.continuation.is_none() {
            self.end(out, index);
        }
        remark.into_iter().for_each(|remark| self.log(out, &remark));
    }

    fn end(&mut self, out: &mut SessionIo, index: usize) {
        let session = self.slots.remove(index);
        self.timers.cancel(index);
        if self.by_key.remove(&session.key).is_some() {
            out.lane.shards().for_each(|shard| out.lane.send(shard, Mail::Ended(session.key)));
        }
        let callers = session.calls.iter().map(|call| call.from.id);
        let waiting = callers.chain(session.long_poll.map(|poll| poll.0));
        waiting.for_each(|to| out.refuse(to, Status::UNAUTHORIZED));
        out.hang_up(session.socket, session.key);
        if session.is_known_at_home {
            out.web.to_home.push(Input::Disconnected { from: session.caller, deliberate: true });
        }
    }

    fn log(&mut self, out: &SessionIo, remark: &str) {
        if REMARKS.try_take(1, &mut self.remarks_paid_until, out.web.io.now) {
            tracing::warn!("rlink: {remark}");
        }
    }

    pub fn bind(&mut self, out: &mut SessionIo, key: SessionKey, socket: Peer) {
        let Some(&index) = self.by_key.get(&key) else { return out.hang_up(Some(socket.id), key) };
        let session = &mut self.slots[index];
        let old = session.socket.replace(socket.id);
        out.hang_up(old, key);
        session.outbox.rewind();
        session.deliver(out);
    }

    /// Ignores a report from a WebSocket that has since been replaced.
    pub fn note_progress(
        &mut self,
        key: SessionKey,
        socket: ConnectionId,
        now: Instant,
        progress: (u64, u64),
        has_closed: bool,
    ) {
        let session = self.by_key.get(&key).map(|&index| &mut self.slots[index]);
        if let Some(session) = session.filter(|session| session.socket == Some(socket)) {
            session.outbox.note_progress(progress.0, progress.1);
            if has_closed { session.socket = None } else { session.heard_at = now }
        }
    }

    /// Forgets the WebSockets on a node whose link has gone down.
    pub fn lose(&mut self, node: NodeId) {
        for (_, session) in &mut self.slots {
            session.socket.take_if(|socket| NodeId::of_shard(socket.shard) == node);
        }
    }

    fn index_of(&self, id: ConnectionId) -> Option<usize> {
        let index = id.index as usize;
        self.slots.get(index).filter(|session| session.caller.connection == id).map(|_| index)
    }

    pub fn reply(&mut self, out: &mut SessionIo, to: ConnectionId, result: Result<Reply, Refusal>) {
        if let Some(index) = self.index_of(to) {
            self.serve(out, index, Some(result));
        }
    }

    pub fn push(&mut self, out: &mut SessionIo, to: ConnectionId, push: &Push) {
        let Some(index) = self.index_of(to) else { return };
        let session = &mut self.slots[index];
        let Push::Dismissed(dismissal) = push else {
            pushes::add(&session.recipient(out.settings), &mut session.outbox, push);
            return session.deliver(out);
        };
        if *dismissal == LogoutReason::Replaced {
            let (user, address) = (session.recipient(out.settings).user, session.caller.address);
            let remark = format!(
                "profile {user} has logged in again, which ends its session from {address}; \
                 if this repeats, two players share one platform id"
            );
            self.log(out, &remark);
        }
        self.end(out, index);
    }

    pub fn turn(&mut self, out: &mut SessionIo) -> Option<Instant> {
        let now = out.web.io.now;
        while let Some(index) = self.released.pop() {
            if self.slots.get(index).is_some_and(|session| session.continuation.is_none()) {
                self.serve(out, index, None);
            }
        }
        while let Some(index) = self.timers.pop_due(now) {
            let session = &mut self.slots[index];
            if session.deadline() <= now {
                session.end_long_poll(out);
            }
            match session.deadline() {
                deadline if deadline > now => self.timers.wake_by(index, deadline),
                _ => self.end(out, index),
            }
        }
        self.timers.deadline()
    }
}
