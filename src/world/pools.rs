//! Questions that wait for a pairing pool on another shard.

use muster_model::{JobId, PoolAnswer};
use rustc_hash::FxHashMap;

use crate::context::Context;

pub trait Scope: Context {
    fn pools_mut(&mut self) -> &mut PoolQuestions<Self>;
}

type Continuation<W> = Box<dyn FnOnce(&mut W, PoolAnswer)>;

/// A connection has at most two open: one for its command, and one for its hints.
pub struct PoolQuestions<W>(FxHashMap<JobId, Continuation<W>>);

impl<W> Default for PoolQuestions<W> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<W> PoolQuestions<W> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// `then` runs when a pool answers the question that carries the id which this returns.
pub fn await_answer<W: Scope>(
    cx: &mut W,
    then: impl FnOnce(&mut W, PoolAnswer) + 'static,
) -> JobId {
    let job = JobId(cx.next_serial());
    cx.pools_mut().0.insert(job, Box::new(then));
    job
}

pub fn complete(cx: &mut impl Scope, job: JobId, answer: PoolAnswer) {
    if let Some(resume) = cx.pools_mut().0.remove(&job) {
        resume(cx, answer);
    }
}
