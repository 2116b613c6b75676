//! Runs the store on its own thread. The requests that arrive during a commit form the next group.

use std::collections::VecDeque;
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, unbounded};

use super::Store;
use muster_engine::{Waker, give_way_to_shards, spawn_essential};
use muster_model::{JobId, Request, Response, StoreError};

const GROUP_MAX: usize = 256;
const SETTLE_INTERVAL: Duration = Duration::from_millis(100);

type Answer = (JobId, Result<Response, StoreError>);

/// The store's handle. The world bounds its queue. Dropping it finishes the queued requests.
pub enum StoreWorker {
    Thread {
        requests: Option<Sender<(JobId, Request)>>,
        answers: Receiver<Answer>,
        thread: Option<JoinHandle<()>>,
    },
    /// Answers each request at once, for the simulation.
    Inline { store: Store, answers: VecDeque<Answer>, waker: Waker },
}

impl StoreWorker {
    pub fn start(mut store: Store, waker: Waker) -> std::io::Result<Self> {
        let ((requests, waiting), (finished, answers)) = (unbounded(), unbounded());
        let thread = spawn_essential("store".to_owned(), move || {
            give_way_to_shards();
            loop {
                let first = match store.has_unfinished_work() {
                    true => waiting.recv_timeout(SETTLE_INTERVAL),
                    false => waiting.recv().map_err(Into::into),
                };
                if matches!(first, Err(RecvTimeoutError::Disconnected)) {
                    return;
                }
                let (jobs, group): (Vec<_>, Vec<_>) =
                    first.into_iter().chain(waiting.try_iter()).take(GROUP_MAX).unzip();
                // The receiver outlives this thread.
                store.serve(&jobs, &group, |job, answer| _ = finished.send((job, answer)));
                waker.wake();
            }
        })?;
        Ok(Self::Thread { requests: Some(requests), answers, thread: Some(thread) })
    }

    pub fn inline(store: Store, waker: Waker) -> Self {
        Self::Inline { store, answers: VecDeque::new(), waker }
    }

    pub fn submit(&mut self, job: JobId, request: Request) {
        match self {
            // Sending cannot fail: the thread runs until the worker is dropped.
            Self::Thread { requests, .. } => {
                _ = requests.as_ref().and_then(|requests| requests.send((job, request)).ok())
            }
            Self::Inline { store, answers, waker } => {
                store.serve(&[job], &[request], |job, answer| answers.push_back((job, answer)));
                waker.wake();
            }
        }
    }

    pub fn next_answer(&mut self) -> Option<Answer> {
        match self {
            Self::Thread { answers, .. } => answers.try_recv().ok(),
            Self::Inline { answers, .. } => answers.pop_front(),
        }
    }
}

impl Drop for StoreWorker {
    fn drop(&mut self) {
        if let Self::Thread { requests, thread, .. } = self {
            *requests = None;
            let _ = thread.take().map(JoinHandle::join);
        }
    }
}
