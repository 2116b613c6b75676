//! Lets another thread have something done on a shard, between its turns.

use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded};

use super::shard::ServerShard;
use muster_engine::{Io, Waker};

/// A shard with so many waiting has stalled, and is given no more.
const WAITING_MAX: usize = 256;

pub type Errand = Box<dyn FnOnce(&mut ServerShard, &mut Io) + Send>;

#[derive(Debug)]
pub struct Errands(Vec<(Sender<Errand>, Waker)>);

impl Errands {
    pub fn new(wakers: &[Waker]) -> (Self, Vec<Receiver<Errand>>) {
        let channels = wakers.iter().map(|waker| (bounded(WAITING_MAX), waker.clone()));
        let (senders, inboxes) =
            channels.map(|((sender, inbox), waker)| ((sender, waker), inbox)).unzip();
        (Self(senders), inboxes)
    }

    pub fn waker(&self, shard: usize) -> &Waker {
        &self.0[shard].1
    }

    /// The outcome never comes from a shard that has stalled or stopped.
    pub fn send<T: Send + 'static>(
        &self,
        shard: usize,
        work: impl FnOnce(&mut ServerShard, &mut Io) -> T + Send + 'static,
    ) -> Receiver<T> {
        let ((done, outcome), (errands, waker)) = (bounded(1), &self.0[shard]);
        let _ = errands.try_send(Box::new(move |shard, io| _ = done.send(work(shard, io))));
        waker.wake();
        outcome
    }

    /// The outcome on each shard, or `None` where it takes longer than `patience`.
    pub fn run_everywhere<T: Send + 'static>(
        &self,
        patience: Duration,
        work: impl FnOnce(&mut ServerShard, &mut Io) -> T + Clone + Send + 'static,
    ) -> Vec<Option<T>> {
        let deadline = Instant::now() + patience;
        let outcomes =
            Vec::from_iter((0..self.0.len()).map(|shard| self.send(shard, work.clone())));
        outcomes.iter().map(|outcome| outcome.recv_deadline(deadline).ok()).collect()
    }
}
