//! Wakes a shard from another thread.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use crossbeam_utils::CachePadded;

use super::sync::{AtomicU8, EventFd};

const RUNNING: u8 = 0;
const NOTIFIED: u8 = 1;
const SLEEPING: u8 = 2;

/// Makes a shard take another turn. Waking a sleeping shard costs one system call, and a busy one
/// none.
#[derive(Clone, Debug)]
pub struct Waker(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    state: CachePadded<AtomicU8>,
    event: EventFd,
}

impl Waker {
    pub fn new() -> io::Result<Self> {
        let event = EventFd::new()?;
        Ok(Self(Arc::new(Shared { state: CachePadded::new(AtomicU8::new(RUNNING)), event })))
    }

    /// Whatever was published before this call is seen in a turn that starts after it.
    pub fn wake(&self) {
        if self.0.state.swap(NOTIFIED, Ordering::AcqRel) == SLEEPING {
            self.0.event.signal();
        }
    }

    /// Returns false if `wake` was called since `resume`, in which case the shard must not wait.
    pub fn try_sleep(&self) -> bool {
        let state = &self.0.state;
        state.compare_exchange(RUNNING, SLEEPING, Ordering::AcqRel, Ordering::Acquire).is_ok()
    }

    /// Call this before a turn. Returns whether `wake` was called.
    pub fn resume(&self) -> bool {
        self.0.state.swap(RUNNING, Ordering::AcqRel) == NOTIFIED
    }
}

impl AsFd for Waker {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.event.descriptor()
    }
}
