//! Threads for work that would block a shard, such as hashing a password.

use std::io;

use crossbeam_channel::{Receiver, Sender, TrySendError, bounded};

use super::threads::spawn_essential;
use super::waker::Waker;

/// Workers share the shards' CPUs, and packets must come first.
const NICENESS: i32 = 10;

/// Lowers the calling thread's priority.
pub fn give_way_to_shards() {
    // If the kernel refuses, only latency suffers.
    let _ = rustix::process::nice(NICENESS);
}

/// A bounded queue of jobs whose results return to one shard. Dropping it ends the threads.
#[derive(Debug)]
pub struct Workers<Job, Outcome> {
    jobs: Sender<Job>,
    outcomes: Receiver<Outcome>,
    /// Set if there are no threads, as in the simulation, where the order of results must be
    /// repeatable.
    inline: Option<Inline<Job, Outcome>>,
}

type Inline<Job, Outcome> = (fn(Job) -> Outcome, Sender<Outcome>, Waker);

impl<Job: Send + 'static, Outcome: Send + 'static> Workers<Job, Outcome> {
    /// With no threads, each job runs inside `submit`.
    pub fn start(
        name: &str,
        threads: usize,
        capacity: usize,
        waker: &Waker,
        work: fn(Job) -> Outcome,
    ) -> io::Result<Self> {
        let (jobs, waiting) = bounded(capacity);
        let (finished, outcomes) = bounded(capacity);
        for index in 0..threads {
            let (waiting, finished, waker) = (waiting.clone(), finished.clone(), waker.clone());
            spawn_essential(format!("{name}-{index}"), move || {
                give_way_to_shards();
                while waiting.recv().is_ok_and(|job| finished.send(work(job)).is_ok()) {
                    waker.wake();
                }
            })?;
        }
        Ok(Self { jobs, outcomes, inline: (threads == 0).then(|| (work, finished, waker.clone())) })
    }

    /// Gives the job back if the queue is full.
    pub fn submit(&self, job: Job) -> Result<(), Job> {
        match &self.inline {
            None => self.jobs.try_send(job).map_err(TrySendError::into_inner),
            Some((_, finished, _)) if finished.is_full() => Err(job),
            Some((work, finished, waker)) => {
                // There is room, and `self` holds the receiver.
                let _ = finished.send(work(job));
                waker.wake();
                Ok(())
            }
        }
    }

    pub fn next_outcome(&self) -> Option<Outcome> {
        self.outcomes.try_recv().ok()
    }
}
