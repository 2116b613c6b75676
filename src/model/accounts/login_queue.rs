//! Paces password hashing. Addresses take turns, so a crowd at one cannot keep the others out.

use std::collections::{HashMap, VecDeque};
use std::net::IpAddr;

use rustc_hash::FxHashMap;

use crate::alarms::Alarm;
use crate::credentials::{HashJob, Hashed, Secret};
use crate::ids::JobId;
use crate::input::Caller;
use crate::output::Output;
use crate::refusal::Refusal;
use crate::world::{Outcome, Step, World};

type Continuation = Box<dyn FnOnce(&mut World, Option<Secret>) -> Outcome>;

#[derive(Default)]
pub(crate) struct LoginQueue {
    turns: VecDeque<IpAddr>,
    waiting: HashMap<IpAddr, VecDeque<(Caller, HashJob, Continuation)>>,
    waiting_count: usize,
    running: FxHashMap<JobId, (Caller, Continuation)>,
}

impl LoginQueue {
    pub fn count(&self) -> usize {
        self.waiting_count
    }

    pub fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    /// Drops the waiting job of a connection that has closed, and returns whether it had one.
    pub fn forget(&mut self, caller: Caller) -> bool {
        let Some(jobs) = self.waiting.get_mut(&caller.network()) else { return false };
        let before = jobs.len();
        jobs.retain(|(from, ..)| from.connection != caller.connection);
        let dropped = before - jobs.len();
        self.waiting_count -= dropped;
        if jobs.is_empty() {
            self.waiting.remove(&caller.network());
            self.turns.retain(|&address| address != caller.network());
        }
        dropped > 0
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

    fn pop(&mut self) -> Option<(Caller, HashJob, Continuation)> {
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
}

impl World {
    /// Goes on with `then` once the work is done. It is dropped if the caller leaves first.
    pub(crate) fn hash(
        &mut self,
        from: Caller,
        work: HashJob,
        then: impl FnOnce(&mut World, Option<Secret>) -> Outcome + 'static,
    ) -> Outcome {
        Refusal::Busy.unless(self.presence.is_connected(from.connection))?;
        if self.login_queue.waiting_count >= self.rules.login_queue {
            let displaced = self.login_queue.make_room_for(from).ok_or(Refusal::Busy)?;
            self.alarms.set(self.now, Alarm::LoginDisplaced(displaced));
        }
        let queue = &mut self.login_queue;
        let jobs = queue.waiting.entry(from.network()).or_default();
        if jobs.is_empty() {
            queue.turns.push_back(from.network());
        }
        jobs.push_back((from, work, Box::new(then)));
        queue.waiting_count += 1;
        self.start_hashes();
        Ok(Step::Waiting)
    }

    pub fn hashed(&mut self, job: JobId, Hashed(hash): Hashed) {
        if let Some((from, then)) = self.login_queue.running.remove(&job) {
            self.answer(from, |world| then(world, hash));
        }
        self.start_hashes();
    }

    fn start_hashes(&mut self) {
        while self.login_queue.running.len() < self.rules.hashes_at_once
            && let Some((from, work, then)) = self.login_queue.pop()
        {
            let job = JobId(self.next_serial());
            self.login_queue.running.insert(job, (from, then));
            self.outputs.push(Output::Hash { job, work });
        }
    }
}
