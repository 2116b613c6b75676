//! Ordered, bounded, lock-free messages between shards.
//!
//! A shard collects a turn's messages into one batch per receiver, so a turn costs one atomic push
//! and at most one wake-up per receiver. Emptied batches are reused, so nothing is allocated.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::sync::ArrayQueue;
use super::waker::Waker;

/// A receiver's queue holds this many batches for each shard that can send to it.
const BATCHES_PER_SENDER: usize = 16;
/// A sender with this much staged for one receiver reports that it is congested.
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

/// One shard's end of a lane, which is a set of mailboxes for one type of message. It sends to
/// every shard, itself included, and receives from all. One sender's messages arrive in order, and
/// none is lost.
///
/// While a receiver's queue is full, messages stay staged at the sender. The caller must bound
/// them, by dropping or holding back its messages while `is_congested` is true.
#[derive(Debug)]
pub struct Mailbox<M> {
    /// The number of the lane's first shard.
    first: usize,
    /// This shard's position in the lane.
    index: usize,
    local: Sender<M>,
    /// Sends to the gateway, for shards on other nodes.
    to_gateway: Option<Sender<(usize, M)>>,
}

/// Passes a lane's mail to and from the shards of other nodes.
#[derive(Debug)]
pub struct Gateway<M> {
    outgoing: Arc<[Inbox<(usize, M)>]>,
    inward: Sender<M>,
}

#[derive(Debug)]
struct Sender<M> {
    inboxes: Arc<[Inbox<M>]>,
    staged: Vec<Batch<M>>,
    congested_count: usize,
    full_count: u64,
}

impl<M> Inbox<M> {
    fn new(sender_count: usize, waker: &Waker) -> Self {
        let capacity = BATCHES_PER_SENDER * sender_count;
        Self {
            batches: ArrayQueue::new(capacity),
            spares: ArrayQueue::new(capacity),
            waker: waker.clone(),
        }
    }
}

impl<M> Mailbox<M> {
    /// Makes a lane: one mailbox for each shard.
    pub fn lane(wakers: &[Waker]) -> Vec<Self> {
        Self::lane_from(0, wakers)
    }

    /// Makes a lane whose shards are numbered from `first`.
    pub fn lane_from(first: usize, wakers: &[Waker]) -> Vec<Self> {
        let inboxes = wakers.iter().map(|waker| Inbox::new(wakers.len(), waker)).collect();
        (0..wakers.len())
            .map(|index| Self { first, index, local: Sender::new(&inboxes), to_gateway: None })
            .collect()
    }

    /// Without a gateway, mail for a shard that is not in the lane is dropped.
    pub fn open_gateway(lane: &mut [Self], waker: &Waker) -> Gateway<M> {
        let outgoing: Arc<[_]> = Arc::new([Inbox::new(lane.len(), waker)]);
        lane.iter_mut().for_each(|mailbox| mailbox.to_gateway = Some(Sender::new(&outgoing)));
        Gateway { outgoing, inward: Sender::new(&lane[0].local.inboxes) }
    }

    pub fn has_gateway(&self) -> bool {
        self.to_gateway.is_some()
    }

    pub fn shard(&self) -> usize {
        self.first + self.index
    }

    pub fn shard_count(&self) -> usize {
        self.local.inboxes.len()
    }

    pub fn shards(&self) -> Range<usize> {
        self.first..self.first + self.shard_count()
    }

    pub fn send(&mut self, to: usize, message: M) {
        self.send_with(to, message, &[]);
    }

    /// Sends a message with bytes attached, joined from `parts`.
    pub fn send_with(&mut self, to: usize, message: M, parts: &[&[u8]]) {
        if self.shards().contains(&to) {
            self.local.stage(to - self.first, message, parts);
        } else if let Some(to_gateway) = &mut self.to_gateway {
            to_gateway.stage(0, (to, message), parts);
        }
    }

    pub fn is_congested(&self) -> bool {
        self.local.congested_count > 0
            || self.to_gateway.as_ref().is_some_and(|to_gateway| to_gateway.congested_count > 0)
    }

    /// How often a receiver's queue has been found full.
    pub fn full_count(&self) -> u64 {
        self.local.full_count
    }

    /// Passes staged messages to their receivers. Returns a time for another turn if a receiver's
    /// queue was full, or if the shard has sent mail to itself.
    pub fn flush(&mut self, now: Instant) -> Option<Instant> {
        let gateway_at =
            self.to_gateway.as_mut().and_then(|to_gateway| to_gateway.flush(now, None));
        self.local.flush(now, Some(self.index)).or(gateway_at)
    }

    /// Returns a reader of the mail that has arrived so far. Mail that it does not read stays queued.
    pub fn incoming(&self) -> Incoming<M> {
        Incoming::new(&self.local.inboxes, self.index)
    }

    /// Whether mail is waiting, so that a reader which stopped early needs another turn.
    pub fn has_mail(&self) -> bool {
        !self.local.inboxes[self.index].batches.is_empty()
    }
}

impl<M> Gateway<M> {
    pub fn shard_count(&self) -> usize {
        self.inward.inboxes.len()
    }

    /// Returns a reader of the mail for other nodes, each message with its receiver's number.
    pub fn outgoing(&self) -> Incoming<(usize, M)> {
        Incoming::new(&self.outgoing, 0)
    }

    /// `index` counts from the lane's first shard.
    pub fn deliver(&mut self, index: usize, message: M, attachment: &[u8]) {
        self.inward.stage(index, message, &[attachment]);
    }

    pub fn is_congested(&self) -> bool {
        self.inward.congested_count > 0
    }

    pub fn flush(&mut self, now: Instant) -> Option<Instant> {
        self.inward.flush(now, None)
    }
}

impl<M> Sender<M> {
    fn new(inboxes: &Arc<[Inbox<M>]>) -> Self {
        Self {
            inboxes: inboxes.clone(),
            staged: inboxes.iter().map(|_| Batch::default()).collect(),
            congested_count: 0,
            full_count: 0,
        }
    }

    fn stage(&mut self, to: usize, message: M, parts: &[&[u8]]) {
        let batch = &mut self.staged[to];
        let was_congested = batch.is_congested();
        parts.iter().for_each(|part| batch.bytes.extend_from_slice(part));
        batch.messages.push((message, batch.bytes.len()));
        self.congested_count += usize::from(batch.is_congested() && !was_congested);
    }

    fn flush(&mut self, now: Instant, own: Option<usize>) -> Option<Instant> {
        let mut turn_at = None;
        for (to, (staged, inbox)) in self.staged.iter_mut().zip(&*self.inboxes).enumerate() {
            if staged.messages.is_empty() {
                continue;
            }
            let was_congested = staged.is_congested();
            *staged = match inbox.batches.push(std::mem::take(staged)) {
                Ok(()) => {
                    self.congested_count -= usize::from(was_congested);
                    // A shard does not wake itself. It asks for another turn.
                    if Some(to) == own {
                        turn_at = Some(now);
                    } else {
                        inbox.waker.wake();
                    }
                    inbox.spares.pop().unwrap_or_default()
                }
                Err(refused) => {
                    self.full_count += 1;
                    turn_at.get_or_insert(now + RETRY_INTERVAL);
                    refused
                }
            };
        }
        turn_at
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
    /// The batches left to read. They are counted at the start, so a fast sender cannot keep the
    /// reader busy for ever.
    batches: usize,
}

impl<M> Incoming<M> {
    fn new(inboxes: &Arc<[Inbox<M>]>, shard: usize) -> Self {
        let batches = inboxes[shard].batches.len();
        Self { inboxes: (batches > 0).then(|| Arc::clone(inboxes)), shard, batches }
    }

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
        // Batches are reused, so without this, large attachments would in time enlarge them all.
        batch.bytes.shrink_to(2 * CONGESTION_BYTES);
        // With enough spares already, this one is simply freed.
        let _ = inbox.spares.push(batch);
        true
    }

    pub fn read_all(mut self, mut handle: impl FnMut(M, &[u8])) {
        while self.read_batch(&mut handle) {}
    }
}
