//! The primitives that mailboxes and wakers share between threads. `tests/interleavings.rs`
//! replaces this module with loom's models.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
pub use std::sync::atomic::AtomicU8;

pub use crossbeam_queue::ArrayQueue;
use rustix::event::{EventfdFlags, eventfd};

/// Wakes a sleeping driver, which watches the descriptor edge-triggered and never reads it.
#[derive(Debug)]
pub struct EventFd(OwnedFd);

impl EventFd {
    pub fn new() -> io::Result<Self> {
        Ok(Self(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?))
    }

    pub fn signal(&self) {
        // The write could fail only after 2^64 calls, when the counter is full.
        let _ = rustix::io::write(&self.0, &1u64.to_ne_bytes());
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
