//! Work that waits for the store. The world serves others meanwhile.

use rustc_hash::FxHashMap;

use super::ids::JobId;
use super::input::Caller;
use super::output::Output;
use super::records::{Request, Response, StoreError};
use super::refusal::Refusal;
use super::world::{Outcome, Step, World};

/// Commands are refused while this many requests wait.
const WAITING_MAX: usize = 32_768;

type Continuation = Box<dyn FnOnce(&mut World, Result<Response, StoreError>)>;

#[derive(Default)]
pub(super) struct StoreJobs {
    waiting: FxHashMap<JobId, Continuation>,
    pub failure_count: u64,
}

impl StoreJobs {
    pub fn count(&self) -> usize {
        self.waiting.len()
    }

    /// While this holds, what is merely nice to keep is not kept.
    pub fn is_busy(&self) -> bool {
        self.count() >= WAITING_MAX / 4
    }
}

impl World {
    /// Goes on with `then` once the store has answered, even if the caller has left by then.
    pub(super) fn ask<T: From<Response>>(
        &mut self,
        from: Caller,
        request: Request,
        then: impl FnOnce(&mut World, T) -> Outcome + 'static,
    ) -> Outcome {
        self.try_asking(from, request, |world, result| {
            then(world, result.map_err(|_| Refusal::Storage)?)
        })
    }

    /// As `ask`, for a command that tells one failure from another.
    pub(super) fn try_asking<T: From<Response>>(
        &mut self,
        from: Caller,
        request: Request,
        then: impl FnOnce(&mut World, Result<T, StoreError>) -> Outcome + 'static,
    ) -> Outcome {
        Refusal::Busy.unless(self.store_jobs.count() < WAITING_MAX)?;
        let request = self.attach_deed(from.connection, request);
        self.submit(request, move |world, result| {
            world.answer(from, |world| then(world, result.map(Into::into)));
        });
        Ok(Step::Waiting)
    }

    /// For a change that follows from an event, and that nobody could be refused.
    pub(super) fn save(&mut self, request: Request) {
        self.submit(request, |_, _| {});
    }

    pub(super) fn submit(
        &mut self,
        request: Request,
        then: impl FnOnce(&mut World, Result<Response, StoreError>) + 'static,
    ) {
        // Twice the bound on commands, so that these are not what a slow disk loses first.
        if self.store_jobs.count() >= 2 * WAITING_MAX {
            self.note_outage();
            return then(self, Err(StoreError::Failed));
        }
        let job = JobId(self.next_serial());
        self.store_jobs.waiting.insert(job, Box::new(then));
        self.outputs.push(Output::Store { job, request });
    }

    pub fn stored(&mut self, job: JobId, result: Result<Response, StoreError>) {
        self.store_jobs.failure_count += u64::from(result.is_err());
        if matches!(result, Err(StoreError::Failed | StoreError::Kept)) {
            self.note_outage();
        }
        if let Some(resume) = self.store_jobs.waiting.remove(&job) {
            resume(self, result);
        }
    }
}
