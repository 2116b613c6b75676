//! Lets another thread run a closure on a shard, between its turns.

use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded};

use super::ServerShard;
use muster_engine::{Io, Waker};

/// A shard with this many tasks waiting has stalled, and further ones are dropped.
const WAITING_MAX: usize = 256;

pub type ShardTask = Box<dyn FnOnce(&mut ServerShard, &mut Io) + Send>;

#[derive(Debug)]
pub struct TaskQueues(Vec<(Sender<ShardTask>, Waker)>);

impl TaskQueues {
    pub fn new(wakers: &[Waker]) -> (Self, Vec<Receiver<ShardTask>>) {
        let channels = wakers.iter().map(|waker| (bounded(WAITING_MAX), waker.clone()));
        let (senders, inboxes) =
            channels.map(|((sender, inbox), waker)| ((sender, waker), inbox)).unzip();
        (Self(senders), inboxes)
    }

    pub fn waker(&self, shard: usize) -> &Waker {
        &self.0[shard].1
    }

    /// Returns a channel for the outcome. Nothing arrives if the shard has stalled or stopped.
    pub fn send<T: Send + 'static>(
        &self,
        shard: usize,
        work: impl FnOnce(&mut ServerShard, &mut Io) -> T + Send + 'static,
    ) -> Receiver<T> {
        let ((done, outcome), (tasks, waker)) = (bounded(1), &self.0[shard]);
        let _ = tasks.try_send(Box::new(move |shard, io| _ = done.send(work(shard, io))));
        waker.wake();
        outcome
    }

    /// Returns each shard's outcome, or `None` where it takes longer than `timeout`.
    pub fn run_everywhere<T: Send + 'static>(
        &self,
        timeout: Duration,
        work: impl FnOnce(&mut ServerShard, &mut Io) -> T + Clone + Send + 'static,
    ) -> Vec<Option<T>> {
        let deadline = Instant::now() + timeout;
        let outcomes =
            Vec::from_iter((0..self.0.len()).map(|shard| self.send(shard, work.clone())));
        outcomes.iter().map(|outcome| outcome.recv_deadline(deadline).ok()).collect()
    }
}
