//! When the producer wrote each batch, for spectators on any thread.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use super::script::sequences_of;

/// Each clone keeps a copy of the times, so it takes the lock once a batch and not once a frame.
#[derive(Clone, Default)]
pub struct Batches {
    common: Arc<(AtomicUsize, Mutex<Vec<Instant>>)>,
    copy: Vec<Instant>,
}

impl Batches {
    /// Call this before sending the batch, so that no spectator can see it first.
    pub fn add(&self, now: Instant) {
        self.lock().push(now);
        self.common.0.fetch_add(1, SeqCst);
    }

    pub fn count(&self) -> u64 {
        self.common.0.load(SeqCst) as u64
    }

    pub fn rpc_count(&self) -> u64 {
        sequences_of(self.count()).start
    }

    pub fn written_at(&mut self, batch: u64) -> Option<Instant> {
        if (self.copy.len() as u64..self.count()).contains(&batch) {
            let newer = self.lock()[self.copy.len()..].to_vec();
            self.copy.extend(newer);
        }
        self.copy.get(batch as usize).copied()
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Instant>> {
        self.common.1.lock().expect("nothing panics under this lock")
    }
}
