//! Commands that wait for the store. The world serves others meanwhile.

use rustc_hash::FxHashMap;

use super::ids::JobId;
use super::input::Caller;
use super::output::Output;
use super::records::{Request, Response, StoreError};
use super::refusal::Refusal;
use super::world::{Outcome, Step, World};

type Continuation = Box<dyn FnOnce(&mut World, Result<Response, StoreError>)>;

#[derive(Default)]
pub(super) struct StoreJobs(FxHashMap<JobId, Continuation>);

impl World {
    /// Goes on with `then` once the store has answered, even if the caller has left by then.
    pub(super) fn ask<T: From<Response>>(
        &mut self,
        from: Caller,
        request: Request,
        then: impl FnOnce(&mut World, T) -> Outcome + 'static,
    ) -> Outcome {
        let job = JobId(self.next_serial());
        let resume = move |world: &mut World, result: Result<Response, StoreError>| {
            world.answer(from, |world| then(world, result.map_err(|_| Refusal::Storage)?.into()));
        };
        self.store_jobs.0.insert(job, Box::new(resume));
        self.outputs.push(Output::Store { job, request });
        Ok(Step::Waiting)
    }

    pub fn stored(&mut self, job: JobId, result: Result<Response, StoreError>) {
        if let Some(resume) = self.store_jobs.0.remove(&job) {
            resume(self, result);
        }
    }
}
