//! All that mailboxes and wakers share between threads. `tests/interleavings.rs` puts loom's models
//! in its place.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
pub use std::sync::atomic::AtomicU8;

pub use crossbeam_queue::ArrayQueue;
use rustix::event::{EventfdFlags, eventfd};

/// Drivers watch its descriptor edge-triggered, and never read it.
#[derive(Debug)]
pub struct Bell(OwnedFd);

impl Bell {
    pub fn new() -> io::Result<Self> {
        Ok(Self(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?))
    }

    pub fn ring(&self) {
        // It could fail only after 2^64 times.
        let _ = rustix::io::write(&self.0, &1u64.to_ne_bytes());
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
