//! Wraps io_uring's submission and completion queues.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::time::Duration;

use io_uring::types::{CancelBuilder, SubmitArgs, Timespec};
use io_uring::{IoUring, Probe, cqueue, opcode, squeue};

use super::RingSizes;

/// The kind of operation that a completion belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Wake,
    Alarm,
    UdpReceive,
    /// Of a UDP receive or an accept.
    Cancel,
    Accept,
    StreamReceive,
    StreamSend,
    StreamCancel,
    CancelAll,
}

impl Operation {
    const ALL: [Self; 9] = [
        Self::Wake,
        Self::Alarm,
        Self::UdpReceive,
        Self::Cancel,
        Self::Accept,
        Self::StreamReceive,
        Self::StreamSend,
        Self::StreamCancel,
        Self::CancelAll,
    ];

    /// Makes an entry's user data. `index` names a stream or a listener.
    pub fn tag(self, index: usize) -> u64 {
        (index as u64) << 8 | self as u64
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OperationState {
    Idle,
    Active,
    Cancelling,
}

#[derive(Clone, Copy, Debug)]
pub struct Completion {
    pub operation: Operation,
    pub index: usize,
    /// A count or descriptor, or the error number.
    pub result: Result<usize, i32>,
    pub buffer: Option<u16>,
    /// False while a multishot operation goes on.
    pub is_last: bool,
}

/// An io_uring that queues the submissions that do not fit, and counts the operations in flight.
pub struct Ring {
    pub uring: IoUring,
    /// Entries that have not found room in the submission queue yet.
    overflow: VecDeque<squeue::Entry>,
    in_flight: usize,
    /// Submissions since the last wait that complete at once, and so must not end that wait.
    immediate: usize,
}

impl Ring {
    pub fn new(sizes: RingSizes) -> io::Result<Self> {
        // `DEFER_TASKRUN` would be slightly faster, but glommio could not park on such a ring.
        let uring = IoUring::builder()
            .setup_cqsize(sizes.completions)
            .setup_submit_all()
            .setup_coop_taskrun()
            .setup_taskrun_flag()
            .setup_single_issuer()
            .build(sizes.submissions)?;
        // The kernel cannot be probed for multishot receive, so this probes for `SendZc`, which
        // also came in Linux 6.0.
        let mut probe = Probe::new();
        uring.submitter().register_probe(&mut probe)?;
        if !probe.is_supported(opcode::SendZc::CODE) {
            return Err(io::Error::from_raw_os_error(libc::EINVAL));
        }
        Ok(Self { uring, overflow: VecDeque::new(), in_flight: 0, immediate: 0 })
    }

    /// # Safety
    ///
    /// The descriptor and memory that `entry` names must stay valid until its last completion.
    pub unsafe fn push(&mut self, entry: squeue::Entry, operation: Operation, index: usize) {
        let entry = entry.user_data(operation.tag(index));
        self.in_flight += 1;
        // SAFETY: the caller's promise.
        if !self.overflow.is_empty() || unsafe { self.uring.submission().push(&entry) }.is_err() {
            self.overflow.push_back(entry);
        }
    }

    /// Cancels an operation. The cancellation's own completion is tagged `own`.
    pub fn cancel(&mut self, operation: Operation, index: usize, own: Operation) {
        // SAFETY: a cancellation names no memory.
        unsafe { self.push(opcode::AsyncCancel::new(operation.tag(index)).build(), own, index) };
    }

    /// Notes that the entry just pushed cannot block.
    pub fn expect_immediate_completion(&mut self) {
        self.immediate += 1;
    }

    /// Submits everything and waits for an event, in one system call where it all fits.
    /// Returns false if there is no completion to read.
    pub fn submit_and_wait(&mut self, timeout: Option<Duration>) -> io::Result<bool> {
        let immediate = std::mem::take(&mut self.immediate);
        while !self.overflow.is_empty() {
            if self.enter(0, None)? == 0 && self.uring.submission().is_full() {
                return Ok(true);
            }
            let mut queue = self.uring.submission();
            let room = (queue.capacity() - queue.len()).min(self.overflow.len());
            for entry in self.overflow.drain(..room) {
                // SAFETY: `push` was given the same promise. There is room, so it cannot fail.
                let _ = unsafe { queue.push(&entry) };
            }
        }
        if timeout == Some(Duration::ZERO) {
            self.enter(0, None)?;
        } else {
            self.enter((immediate + 1).min(self.uring.params().cq_entries() as usize), timeout)?;
        }
        Ok(!self.uring.completion().is_empty())
    }

    /// Moves the waiting completions to `out`.
    pub fn reap(&mut self, out: &mut Vec<Completion>) {
        for entry in self.uring.completion() {
            let is_last = !cqueue::more(entry.flags());
            self.in_flight -= usize::from(is_last);
            out.push(Completion {
                operation: Operation::ALL[entry.user_data() as u8 as usize],
                index: (entry.user_data() >> 8) as usize,
                result: usize::try_from(entry.result()).map_err(|_| -entry.result()),
                buffer: cqueue::buffer_select(entry.flags()),
                is_last,
            });
        }
    }

    /// Cancels everything and waits for the kernel to let go. Until this has returned true, the
    /// memory of operations in flight must not be freed.
    pub fn quiesce(&mut self, mut on_completion: impl FnMut(Completion)) -> bool {
        let mut completions = Vec::new();
        for _ in 0..1000 {
            if self.in_flight == 0 {
                return true;
            }
            let cancel = opcode::AsyncCancel2::new(CancelBuilder::any()).build();
            // SAFETY: a cancellation names no memory.
            unsafe { self.push(cancel, Operation::CancelAll, 0) };
            loop {
                let timeout = Duration::from_millis(u64::from(self.in_flight > 0));
                match self.submit_and_wait(Some(timeout)) {
                    Ok(true) => self.reap(&mut completions),
                    Ok(false) => break,
                    Err(_) => return false,
                }
                completions.drain(..).for_each(&mut on_completion);
            }
        }
        false
    }

    /// Returns how many entries the kernel took.
    fn enter(&mut self, wanted: usize, timeout: Option<Duration>) -> io::Result<usize> {
        let submitter = self.uring.submitter();
        let result = match timeout.map(Timespec::from) {
            Some(timeout) => {
                submitter.submit_with_args(wanted, &SubmitArgs::new().timespec(&timeout))
            }
            None => submitter.submit_and_wait(wanted),
        };
        result.or_else(|error| match error.raw_os_error() {
            // A timeout, a signal, or a shortage that reading completions relieves.
            Some(libc::ETIME | libc::EINTR | libc::EBUSY | libc::EAGAIN) => Ok(0),
            _ => Err(error),
        })
    }
}

impl AsRawFd for Ring {
    fn as_raw_fd(&self) -> RawFd {
        self.uring.as_raw_fd()
    }
}
