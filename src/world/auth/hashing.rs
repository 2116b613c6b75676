//! Paces password hashing. Addresses take turns, so a crowd at one cannot keep the others out.

use std::collections::{HashMap, VecDeque};
use std::net::IpAddr;
use std::time::Duration;

use muster_model::{Caller, HashJob, HashResult, JobId, Output, Password, Refusal, Secret};
use rustc_hash::FxHashMap;

use super::{Auth, Scope};
use crate::context::{Outcome, Timer, WAITING};

type Continuation<W> = Box<dyn FnOnce(&mut W, Option<Secret>) -> Outcome>;
type Job<W> = (Caller, HashJob, Continuation<W>);

pub struct HashQueue<W> {
    turns: VecDeque<IpAddr>,
    waiting: HashMap<IpAddr, VecDeque<Job<W>>>,
    waiting_count: usize,
    running: FxHashMap<JobId, (Caller, Continuation<W>)>,
}

impl<W> Auth<W> {
    pub fn waiting_count(&self) -> usize {
        self.hashes.waiting_count
    }

    pub fn is_idle(&self) -> bool {
        self.hashes.running.is_empty()
    }
}

impl<W> HashQueue<W> {
    pub fn new() -> Self {
        let (turns, waiting, running) = Default::default();
        Self { turns, waiting, waiting_count: 0, running }
    }

    fn push(&mut self, job: Job<W>) {
        let jobs = self.waiting.entry(job.0.network()).or_default();
        if jobs.is_empty() {
            self.turns.push_back(job.0.network());
        }
        jobs.push_back(job);
        self.waiting_count += 1;
    }

    fn pop(&mut self) -> Option<Job<W>> {
        let address = self.turns.pop_front()?;
        let jobs = self.waiting.get_mut(&address)?;
        let first = jobs.pop_front();
        if jobs.is_empty() {
            self.waiting.remove(&address);
        } else {
            self.turns.push_back(address);
        }
        self.waiting_count -= 1;
        first
    }

    /// Drops the newest job of the address that has most, if that has more than the caller's would.
    fn make_room_for(&mut self, caller: Caller) -> Option<Caller> {
        let own = self.waiting.get(&caller.network()).map_or(0, VecDeque::len);
        let heaviest =
            self.waiting.iter_mut().max_by_key(|(address, jobs)| (jobs.len(), **address));
        let (from, ..) = heaviest.filter(|(_, jobs)| jobs.len() > own + 1)?.1.pop_back()?;
        self.waiting_count -= 1;
        Some(from)
    }
}

pub fn hash_password<W: Scope>(
    cx: &mut W,
    from: Caller,
    password: Password,
    then: impl FnOnce(&mut W, Secret) -> Outcome + 'static,
) -> Outcome {
    let work = HashJob::Hash { password, salt: cx.random_bytes() };
    enqueue(cx, from, work, |cx, hash| then(cx, hash.ok_or(Refusal::Busy)?))
}

/// Goes on with `then` once the work is done. The work is dropped if the caller leaves first.
pub fn enqueue<W: Scope>(
    cx: &mut W,
    from: Caller,
    work: HashJob,
    then: impl FnOnce(&mut W, Option<Secret>) -> Outcome + 'static,
) -> Outcome {
    Refusal::Busy.unless(cx.presence().is_open(from.connection))?;
    if cx.auth().waiting_count() >= cx.rules().login_queue {
        let displaced = cx.auth_mut().hashes.make_room_for(from).ok_or(Refusal::Busy)?;
        cx.after(Duration::ZERO, Timer::Refuse(displaced, Refusal::Busy));
    }
    cx.auth_mut().hashes.push((from, work, Box::new(then)));
    start_jobs(cx);
    WAITING
}

pub fn complete_hash(cx: &mut impl Scope, job: JobId, HashResult(hash): HashResult) {
    if let Some((from, then)) = cx.auth_mut().hashes.running.remove(&job) {
        cx.answer(from, |cx| then(cx, hash));
    }
    start_jobs(cx);
}

/// Drops the waiting job of a connection that has closed, and returns whether it had one.
pub fn forget_hashes_of(cx: &mut impl Scope, caller: Caller) -> bool {
    let queue = &mut cx.auth_mut().hashes;
    let Some(jobs) = queue.waiting.get_mut(&caller.network()) else { return false };
    let before = jobs.len();
    jobs.retain(|(from, ..)| from.connection != caller.connection);
    let dropped = before - jobs.len();
    queue.waiting_count -= dropped;
    if jobs.is_empty() {
        queue.waiting.remove(&caller.network());
        queue.turns.retain(|&address| address != caller.network());
    }
    dropped > 0
}

/// Refuses the commands whose job has not started, if `is_chosen` picks their caller.
pub fn refuse_waiting_hashes(cx: &mut impl Scope, is_chosen: impl Fn(Caller) -> bool) {
    let queue = &mut cx.auth_mut().hashes;
    let (chosen, others): (Vec<_>, _) =
        std::iter::from_fn(|| queue.pop()).partition(|job| is_chosen(job.0));
    others.into_iter().for_each(|job| queue.push(job));
    chosen.into_iter().for_each(|(from, ..)| cx.answer(from, |_| Err(Refusal::Busy)));
}

fn start_jobs(cx: &mut impl Scope) {
    while cx.auth().hashes.running.len() < cx.rules().hash_concurrency
        && let Some((from, work, then)) = cx.auth_mut().hashes.pop()
    {
        let job = JobId(cx.next_serial());
        cx.auth_mut().hashes.running.insert(job, (from, then));
        cx.output(Output::Hash { job, work });
    }
}
