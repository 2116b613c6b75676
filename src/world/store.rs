//! Queries that wait for the store, and the audit entries that go with them. The world serves
//! others meanwhile.

use muster_model::{
    AuditAction, Caller, ConnectionId, JobId, Output, Principal, Query, Refusal, Reply, Request,
    Response, StoreError, UserId, query,
};
use rustc_hash::FxHashMap;

use crate::context::{Context, Event, Outcome, WAITING, reply};

/// Commands are refused while this many queries wait.
const WAITING_MAX: usize = 32_768;

pub trait Scope: Context {
    fn store(&self) -> &StoreJobs<Self>;
    fn store_mut(&mut self) -> &mut StoreJobs<Self>;
}

type Continuation<W> = Box<dyn FnOnce(&mut W, Result<Response, StoreError>)>;

pub struct StoreJobs<W> {
    waiting: FxHashMap<JobId, Continuation<W>>,
    /// What to log of each command under way, should it succeed.
    audits: FxHashMap<ConnectionId, AuditAction>,
    failure_count: u64,
}

impl<W> Default for StoreJobs<W> {
    fn default() -> Self {
        Self { waiting: FxHashMap::default(), audits: FxHashMap::default(), failure_count: 0 }
    }
}

impl<W> StoreJobs<W> {
    pub fn count(&self) -> usize {
        self.waiting.len()
    }

    pub fn failure_count(&self) -> u64 {
        self.failure_count
    }

    /// While the store is busy, data that is only nice to have is not saved.
    pub fn is_busy(&self) -> bool {
        self.count() >= WAITING_MAX / 4
    }
}

/// Continues a command with `then` once the store has answered, even if the caller has left.
pub fn ask<W: Scope, Q: Query>(
    cx: &mut W,
    from: Caller,
    query: Q,
    then: impl FnOnce(&mut W, Q::Answer) -> Outcome + 'static,
) -> Outcome {
    try_ask(cx, from, query, |cx, result| then(cx, result.or(Err(Refusal::Storage))?))
}

/// As `ask`, for a command whose reply is the store's answer.
pub fn fetch<Q: Query + 'static>(
    cx: &mut impl Scope,
    from: Caller,
    query: Q,
    into_reply: fn(Q::Answer) -> Reply,
) -> Outcome {
    ask(cx, from, query, move |_, answer| reply(into_reply(answer)))
}

/// As `ask`, for a command that tells one failure of the store from another.
pub fn try_ask<W: Scope, Q: Query>(
    cx: &mut W,
    from: Caller,
    query: Q,
    then: impl FnOnce(&mut W, Result<Q::Answer, StoreError>) -> Outcome + 'static,
) -> Outcome {
    Refusal::Busy.unless(cx.store().count() < WAITING_MAX)?;
    let mut request: Request = query.into();
    if request.is_staff_write()
        && let Some(entry) = take_audit(cx, from.connection)
    {
        request = Request::Audited(entry, Box::new(request));
    }
    send::<W, Q>(cx, request, move |cx, result| cx.answer(from, |cx| then(cx, result)));
    WAITING
}

/// For a change that follows from an event, and whose failure nobody could be told of.
pub fn save(cx: &mut impl Scope, query: impl Query) {
    submit(cx, query, |_, _| {});
}

/// For a query that is no part of a command.
pub fn submit<W: Scope, Q: Query>(
    cx: &mut W,
    query: Q,
    then: impl FnOnce(&mut W, Result<Q::Answer, StoreError>) + 'static,
) {
    send::<W, Q>(cx, query.into(), then);
}

fn send<W: Scope, Q: Query>(
    cx: &mut W,
    request: Request,
    then: impl FnOnce(&mut W, Result<Q::Answer, StoreError>) + 'static,
) {
    // Twice the bound on commands, so that results are not what a slow disk loses first.
    if cx.store().count() >= 2 * WAITING_MAX {
        cx.emit(Event::StoreFailed);
        return then(cx, Err(StoreError::Failed));
    }
    let job = JobId(cx.next_serial());
    let resume = |cx: &mut W, result: Result<Response, _>| {
        then(cx, result.and_then(|response| Q::answer_in(response).ok_or(StoreError::Invalid)));
    };
    cx.store_mut().waiting.insert(job, Box::new(resume));
    cx.output(Output::Store { job, request });
}

pub fn complete(cx: &mut impl Scope, job: JobId, result: Result<Response, StoreError>) {
    cx.store_mut().failure_count += u64::from(result.is_err());
    if matches!(result, Err(StoreError::Failed | StoreError::Spooled)) {
        cx.emit(Event::StoreFailed);
    }
    if let Some(resume) = cx.store_mut().waiting.remove(&job) {
        resume(cx, result);
    }
}

/// The entry is logged if the caller's command succeeds, in one transaction with its write.
pub fn audit(
    cx: &mut impl Scope,
    from: Caller,
    by: &Principal,
    action: &str,
    subject: Option<UserId>,
    details: String,
) {
    let [details, reason] = [&details, &by.reason].map(|text| AuditAction::shorten(text));
    let (at, by, action) = (cx.clock(), by.user(), action.to_owned());
    let entry = AuditAction { at, by, action, subject, details, reason };
    cx.store_mut().audits.insert(from.connection, entry);
}

/// For a sanction that stores nothing else. It takes effect only once its audit entry is stored.
pub fn once_audited<W: Scope>(
    cx: &mut W,
    from: Caller,
    then: impl FnOnce(&mut W) -> Outcome + 'static,
) -> Outcome {
    match take_audit(cx, from.connection) {
        Some(entry) => ask(cx, from, query::Audit(entry), |cx, ()| then(cx)),
        None => then(cx),
    }
}

/// Logs a command that had no write of its own, such as a reload, which must work on a full disk.
pub fn finish_audit(cx: &mut impl Scope, caller: ConnectionId, has_succeeded: bool) {
    if let Some(entry) = take_audit(cx, caller).filter(|_| has_succeeded) {
        save(cx, query::Audit(entry));
    }
}

fn take_audit(cx: &mut impl Scope, caller: ConnectionId) -> Option<AuditAction> {
    cx.store_mut().audits.remove(&caller)
}
