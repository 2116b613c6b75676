//! Ordered, bounded, lock-free messages between shards.
//!
//! A shard collects a turn's messages into one batch per receiver, so a turn costs one atomic push
//! and at most one wake-up per receiver. Emptied batches are reused, so nothing is allocated.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_queue::ArrayQueue;

use super::waker::Waker;

/// Batches that can wait for one receiver, per shard that can send to it.
const BATCHES_PER_SENDER: usize = 16;
/// A sender that has this much staged for one receiver is told to hold back.
const CONGESTION_BYTES: usize = 256 * 1024;
const RETRY_INTERVAL: Duration = Duration::from_millis(1);

#[derive(Debug)]
struct Batch<M> {
    /// Each message with the end of its attachment in `bytes`.
    messages: Vec<(M, usize)>,
    bytes: Vec<u8>,
}

impl<M> Default for Batch<M> {
    fn default() -> Self {
        Self { messages: Vec::new(), bytes: Vec::new() }
    }
}

#[derive(Debug)]
struct Inbox<M> {
    batches: ArrayQueue<Batch<M>>,
    spares: ArrayQueue<Batch<M>>,
    waker: Waker,
}

/// One shard's end of a lane: it sends to every shard, itself included, and receives from all.
/// Messages from one sender arrive in order, and none is ever lost.
///
/// While a receiver's queue is full, messages stay staged at the sender. Each user bounds that by
/// watching `is_congested`, and dropping or no longer producing.
#[derive(Debug)]
pub struct Mailbox<M> {
    shard: usize,
    inboxes: Arc<[Inbox<M>]>,
    staged: Vec<Batch<M>>,
    congested_count: usize,
}

impl<M> Mailbox<M> {
    /// A new lane: one mailbox for each shard.
    pub fn lane(wakers: &[Waker]) -> Vec<Self> {
        let capacity = BATCHES_PER_SENDER * wakers.len();
        let inbox = |waker: &Waker| Inbox {
            batches: ArrayQueue::new(capacity),
            spares: ArrayQueue::new(capacity),
            waker: waker.clone(),
        };
        let inboxes: Arc<[_]> = wakers.iter().map(inbox).collect();
        let mailbox = |shard| Self {
            shard,
            inboxes: Arc::clone(&inboxes),
            staged: wakers.iter().map(|_| Batch::default()).collect(),
            congested_count: 0,
        };
        (0..wakers.len()).map(mailbox).collect()
    }

    pub fn shard(&self) -> usize {
        self.shard
    }

    pub fn shard_count(&self) -> usize {
        self.inboxes.len()
    }

    pub fn send(&mut self, to: usize, message: M) {
        self.send_with(to, message, &[]);
    }

    /// Sends a message with bytes attached, joined from `parts`.
    pub fn send_with(&mut self, to: usize, message: M, parts: &[&[u8]]) {
        let batch = &mut self.staged[to];
        let was_congested = batch.is_congested();
        parts.iter().for_each(|part| batch.bytes.extend_from_slice(part));
        batch.messages.push((message, batch.bytes.len()));
        self.congested_count += usize::from(batch.is_congested() && !was_congested);
    }

    pub fn is_congested(&self) -> bool {
        self.congested_count > 0
    }

    /// Hands over what is staged. Returns when the shard needs another turn for that: a receiver's
    /// queue was full, or the shard has written to itself.
    pub fn flush(&mut self, now: Instant) -> Option<Instant> {
        let mut turn_at = None;
        for (to, (staged, inbox)) in self.staged.iter_mut().zip(&*self.inboxes).enumerate() {
            if staged.messages.is_empty() {
                continue;
            }
            let was_congested = staged.is_congested();
            *staged = match inbox.batches.push(std::mem::take(staged)) {
                Ok(()) => {
                    self.congested_count -= usize::from(was_congested);
                    // A shard often reads its own mail later in the same turn.
                    if to == self.shard {
                        turn_at = Some(now);
                    } else {
                        inbox.waker.wake();
                    }
                    inbox.spares.pop().unwrap_or_default()
                }
                Err(refused) => {
                    turn_at.get_or_insert(now + RETRY_INTERVAL);
                    refused
                }
            };
        }
        turn_at
    }

    /// The mail that has arrived so far. What it leaves unread stays queued.
    pub fn incoming(&self) -> Incoming<M> {
        let batches = self.inboxes[self.shard].batches.len();
        Incoming {
            inboxes: (batches > 0).then(|| Arc::clone(&self.inboxes)),
            shard: self.shard,
            batches,
        }
    }

    /// Whether mail is waiting. A reader that held back asks this to know if it must come again.
    pub fn has_mail(&self) -> bool {
        !self.inboxes[self.shard].batches.is_empty()
    }
}

impl<M> Batch<M> {
    fn is_congested(&self) -> bool {
        self.bytes.len() + size_of_val(&*self.messages) >= CONGESTION_BYTES
    }
}

/// Reads mail without borrowing the mailbox, so that handling a message may send more.
#[derive(Debug)]
pub struct Incoming<M> {
    inboxes: Option<Arc<[Inbox<M>]>>,
    shard: usize,
    /// Counted at the start, so that a fast sender cannot keep the reader here for ever.
    batches: usize,
}

impl<M> Incoming<M> {
    /// Handles one sender's batch. Returns false if there was none.
    pub fn read_batch(&mut self, mut handle: impl FnMut(M, &[u8])) -> bool {
        let Some(inboxes) = self.inboxes.as_ref().filter(|_| self.batches > 0) else {
            return false;
        };
        let inbox = &inboxes[self.shard];
        let Some(mut batch) = inbox.batches.pop() else { return false };
        self.batches -= 1;
        let mut start = 0;
        for (message, end) in batch.messages.drain(..) {
            handle(message, &batch.bytes[start..end]);
            start = end;
        }
        batch.bytes.clear();
        // With enough spares already, this one is simply freed.
        let _ = inbox.spares.push(batch);
        true
    }

    pub fn read_all(mut self, mut handle: impl FnMut(M, &[u8])) {
        while self.read_batch(&mut handle) {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lane<const N: usize>() -> [Mailbox<u32>; N] {
        Mailbox::lane(&[(); N].map(|()| Waker::new().unwrap())).try_into().unwrap()
    }

    #[test]
    fn a_full_queue_delays_and_congests_but_loses_nothing() {
        let now = Instant::now();
        let [mut sender, receiver] = lane();
        let mut sent = 0;
        while !sender.is_congested() {
            sender.send_with(1, sent, &[&sent.to_le_bytes(), &[0; 1000]]);
            sent += 1;
            assert_eq!(sender.flush(now).is_some(), sent as usize > 2 * BATCHES_PER_SENDER);
        }
        let mut received = Vec::new();
        for _ in 0..2 {
            receiver.incoming().read_all(|number, bytes| {
                assert_eq!((&bytes[..4], bytes.len()), (&number.to_le_bytes()[..], 1004));
                received.push(number);
            });
            assert_eq!(sender.flush(now), None);
        }
        assert_eq!(received, Vec::from_iter(0..sent));
        assert!(!sender.is_congested());
    }

    #[test]
    fn each_senders_order_holds_across_threads() {
        const COUNT: u32 = 20_000;
        let [receiver, senders @ ..] = lane::<3>();
        std::thread::scope(|scope| {
            for mut sender in senders {
                scope.spawn(move || {
                    for number in 0..COUNT {
                        sender.send_with(0, number, &[&[sender.shard() as u8]]);
                        while sender.flush(Instant::now()).is_some() {
                            std::thread::yield_now();
                        }
                    }
                });
            }
            let mut next = [COUNT, 0, 0];
            while next != [COUNT; 3] {
                receiver.incoming().read_all(|number, from| {
                    assert_eq!(number, next[usize::from(from[0])]);
                    next[usize::from(from[0])] += 1;
                });
                std::thread::yield_now();
            }
        });
    }
}
