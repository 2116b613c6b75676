//! Runs the engine's mailbox and waker under loom, which explores the interleavings of threads and
//! the values that each load may see. A lost wake-up shows as a deadlock.

#[path = "../mailbox.rs"]
pub mod mailbox;
#[path = "../waker.rs"]
pub mod waker;

use std::time::Instant;

use mailbox::Mailbox;
use waker::Waker;

mod sync {
    use std::collections::VecDeque;
    use std::os::fd::BorrowedFd;
    use std::sync::atomic::Ordering::{Acquire, Release};

    pub use loom::sync::atomic::AtomicU8;
    use loom::sync::atomic::AtomicUsize;
    use loom::sync::{Mutex, Notify};

    loom::lazy_static! {
        /// One is enough, since each model has one sleeping thread.
        pub static ref SIGNAL: Notify = Notify::new();
    }

    #[derive(Debug)]
    pub struct EventFd;

    impl EventFd {
        pub fn new() -> std::io::Result<Self> {
            Ok(Self)
        }

        pub fn signal(&self) {
            SIGNAL.notify();
        }

        pub fn descriptor(&self) -> BorrowedFd<'_> {
            unreachable!("a model waits on `SIGNAL`")
        }
    }

    /// Stands in for crossbeam's queue. It is weaker, since its length may be stale, and short, so
    /// that a model fills it.
    #[derive(Debug)]
    pub struct ArrayQueue<T>(Mutex<VecDeque<T>>, AtomicUsize);

    impl<T> ArrayQueue<T> {
        const CAPACITY: usize = 2;

        pub fn new(_: usize) -> Self {
            Self(Mutex::default(), AtomicUsize::new(0))
        }

        pub fn push(&self, item: T) -> Result<(), T> {
            let mut items = self.0.lock().unwrap();
            if items.len() == Self::CAPACITY {
                return Err(item);
            }
            items.push_back(item);
            self.1.store(items.len(), Release);
            Ok(())
        }

        pub fn pop(&self) -> Option<T> {
            let mut items = self.0.lock().unwrap();
            items.pop_front().inspect(|_| self.1.store(items.len(), Release))
        }

        pub fn len(&self) -> usize {
            self.1.load(Acquire)
        }

        pub fn is_empty(&self) -> bool {
            self.len() == 0
        }
    }
}

/// Each sender flushes so many messages one by one, to a receiver that sleeps as a driver does.
fn explore(counts: &'static [u8], preemptions: usize) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(preemptions);
    model.check(move || {
        let _made_before_the_threads = &*sync::SIGNAL;
        let wakers = Vec::from_iter((0..=counts.len()).map(|_| Waker::new().unwrap()));
        let mut lane = Mailbox::lane(&wakers);
        let send = |(mut sender, &count): (Mailbox<u8>, &u8)| {
            loom::thread::spawn(move || {
                for number in 0..count {
                    sender.send_with(0, number, &[&[sender.shard() as u8 - 1]]);
                    while sender.flush(Instant::now()).is_some() {
                        loom::thread::yield_now();
                    }
                }
            })
        };
        let senders = Vec::from_iter(lane.drain(1..).zip(counts).map(send));
        let mut received = vec![0; counts.len()];
        while received != counts {
            if wakers[0].try_sleep() {
                sync::SIGNAL.wait();
            }
            wakers[0].resume();
            lane[0].incoming().read_all(|number, from| {
                assert_eq!(number, received[usize::from(from[0])]);
                received[usize::from(from[0])] += 1;
            });
        }
        senders.into_iter().for_each(|sender| sender.join().unwrap());
    });
}

#[test]
fn a_sleeper_gets_every_message_in_order_through_a_queue_that_fills() {
    explore(&[3], 3);
}

#[test]
fn a_sleeper_misses_neither_of_two_senders() {
    explore(&[1, 1], 3);
}
