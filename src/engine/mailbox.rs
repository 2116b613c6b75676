//! Ordered, bounded, lock-free messages between shards.
//!
//! A shard collects a turn's messages into one batch per receiver, so a turn costs one atomic push
//! and at most one wake-up per receiver. Emptied batches are reused, so nothing is allocated.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::sync::ArrayQueue;
use super::waker::Waker;

/// A receiver's queue holds this many batches for each shard that can send to it.
const BATCHES_PER_SENDER: usize = 16;
/// A receiver is congested while this much is staged for it.
const CONGESTION_BYTES: usize = 256 * 1024;
/// A receiver has stalled once it has left its mail unread for this long.
const STALL_TIME: Duration = Duration::from_millis(250);
/// A receiver that has stalled is overrun once this much is staged for it. Messages are counted as
/// well as bytes, since they may point to more.
const OVERRUN_BYTES: usize = 16 << 20;
const OVERRUN_MESSAGES: usize = 32 * 1024;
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
    /// How many batches the receiver has taken. Senders watch it to notice a stall.
    read_count: AtomicU64,
    waker: Waker,
}

/// One shard's end of a lane, which is a set of mailboxes for one type of message. It sends to
/// every shard, itself included, and receives from all. One sender's messages arrive in order, and
/// none is lost.
///
/// While a receiver's queue is full, messages stay staged at the sender. The caller must bound
/// them. If it knows whom its work will send to, it holds back the work for a receiver that
/// `is_congested`. If not, it pauses while it `must_slow_down`, and gives up a receiver that
/// `is_overrun`.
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
    /// One for each inbox.
    backlogs: Vec<Backlog<M>>,
    /// The indices of the receivers for whom mail is staged or may be unread, so that a flush costs
    /// nothing for the others.
    active: Vec<usize>,
    full_count: u64,
}

/// What one sender has yet to pass to one receiver.
#[derive(Debug)]
struct Backlog<M> {
    batch: Batch<M>,
    is_active: bool,
    /// The receiver's `read_count`, and since when it has had that count with mail to read.
    unread: Option<(u64, Instant)>,
    is_stalled: bool,
}

impl<M> Inbox<M> {
    fn new(sender_count: usize, waker: &Waker) -> Self {
        let capacity = BATCHES_PER_SENDER * sender_count;
        Self {
            batches: ArrayQueue::new(capacity),
            spares: ArrayQueue::new(capacity),
            read_count: AtomicU64::new(0),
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

    /// All the shards of other nodes count as one receiver.
    pub fn is_congested(&self, to: usize) -> bool {
        match self.shards().contains(&to) {
            true => self.local.backlogs[to - self.first].is_congested(),
            false => self.is_gateway_congested(),
        }
    }

    /// Whether any receiver is congested.
    pub fn has_congestion(&self) -> bool {
        self.local.active_backlogs().any(|(_, backlog)| backlog.is_congested())
            || self.is_gateway_congested()
    }

    /// Whether a receiver is congested but still reads, so that a pause will let it catch up.
    pub fn must_slow_down(&self) -> bool {
        self.local.must_slow_down() || self.is_gateway_congested()
    }

    /// The shards of this node that have stopped reading, as of the last flush.
    pub fn stalled(&self) -> impl Iterator<Item = usize> {
        let stalled = self.local.active_backlogs().filter(|(_, backlog)| backlog.is_stalled);
        stalled.map(|(index, _)| self.first + index)
    }

    /// When a flush could next find that a shard has stalled.
    pub fn stall_deadline(&self) -> Option<Instant> {
        let watched = self.local.active_backlogs().filter(|(_, backlog)| !backlog.is_stalled);
        watched.filter_map(|(_, backlog)| Some(backlog.unread?.1 + STALL_TIME)).min()
    }

    /// `to` must be a shard of this node.
    pub fn is_overrun(&self, to: usize) -> bool {
        self.local.backlogs[to - self.first].is_overrun()
    }

    fn is_gateway_congested(&self) -> bool {
        self.to_gateway.as_ref().is_some_and(|to_gateway| to_gateway.backlogs[0].is_congested())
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

    /// Whether no mail waits to be read or sent.
    pub fn is_empty(&self) -> bool {
        !self.has_mail() && self.local.is_empty() && self.to_gateway.iter().all(Sender::is_empty)
    }
}

impl<M> Gateway<M> {
    /// Whether no mail waits to be passed on, in either direction.
    pub fn is_empty(&self) -> bool {
        self.outgoing[0].batches.is_empty() && self.inward.is_empty()
    }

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

    /// As for a [`Mailbox`].
    pub fn must_slow_down(&self) -> bool {
        self.inward.must_slow_down()
    }

    /// `index` counts from the lane's first shard.
    pub fn is_overrun(&self, index: usize) -> bool {
        self.inward.backlogs[index].is_overrun()
    }

    pub fn flush(&mut self, now: Instant) -> Option<Instant> {
        self.inward.flush(now, None)
    }
}

impl<M> Sender<M> {
    fn new(inboxes: &Arc<[Inbox<M>]>) -> Self {
        let backlog = |_| Backlog {
            batch: Batch::default(),
            is_active: false,
            unread: None,
            is_stalled: false,
        };
        let backlogs = inboxes.iter().map(backlog).collect();
        let active = Vec::with_capacity(inboxes.len());
        Self { inboxes: inboxes.clone(), backlogs, active, full_count: 0 }
    }

    fn active_backlogs(&self) -> impl Iterator<Item = (usize, &Backlog<M>)> {
        self.active.iter().map(|&index| (index, &self.backlogs[index]))
    }

    fn is_empty(&self) -> bool {
        self.active_backlogs().all(|(_, backlog)| backlog.batch.messages.is_empty())
    }

    fn must_slow_down(&self) -> bool {
        self.active_backlogs().any(|(_, backlog)| backlog.is_congested() && !backlog.is_stalled)
    }

    fn stage(&mut self, to: usize, message: M, parts: &[&[u8]]) {
        let Backlog { batch, is_active, .. } = &mut self.backlogs[to];
        if !std::mem::replace(is_active, true) {
            self.active.push(to);
        }
        parts.iter().for_each(|part| batch.bytes.extend_from_slice(part));
        batch.messages.push((message, batch.bytes.len()));
    }

    fn flush(&mut self, now: Instant, own: Option<usize>) -> Option<Instant> {
        let mut turn_at = None;
        self.active.retain(|&to| {
            let (backlog, inbox) = (&mut self.backlogs[to], &self.inboxes[to]);
            if !backlog.batch.messages.is_empty() {
                backlog.batch = match inbox.batches.push(std::mem::take(&mut backlog.batch)) {
                    Ok(()) => {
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
            if Some(to) != own {
                backlog.watch(inbox, now);
            }
            backlog.is_active = backlog.unread.is_some() || !backlog.batch.messages.is_empty();
            backlog.is_active
        });
        turn_at
    }
}

impl<M> Backlog<M> {
    fn watch(&mut self, inbox: &Inbox<M>, now: Instant) {
        let read_count = inbox.read_count.load(Relaxed);
        let unchanged = self.unread.filter(|&(count, _)| count == read_count);
        self.unread = (!inbox.batches.is_empty()).then(|| unchanged.unwrap_or((read_count, now)));
        self.is_stalled = self.unread.is_some_and(|(_, since)| since + STALL_TIME <= now);
    }

    fn bytes(&self) -> usize {
        self.batch.bytes.len() + size_of_val(&*self.batch.messages)
    }

    fn is_congested(&self) -> bool {
        self.bytes() >= CONGESTION_BYTES
    }

    fn is_overrun(&self) -> bool {
        self.is_stalled
            && (self.bytes() >= OVERRUN_BYTES || self.batch.messages.len() >= OVERRUN_MESSAGES)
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
        inbox.read_count.fetch_add(1, Relaxed);
        let mut start = 0;
        for (message, end) in batch.messages.drain(..) {
            handle(message, &batch.bytes[start..end]);
            start = end;
        }
        batch.bytes.clear();
        // Batches are reused, so without this, large attachments would in time enlarge them all.
        batch.bytes.shrink_to(2 * CONGESTION_BYTES);
        batch.messages.shrink_to(2 * CONGESTION_BYTES / size_of::<(M, usize)>());
        // With enough spares already, this one is simply freed.
        let _ = inbox.spares.push(batch);
        true
    }

    pub fn read_all(mut self, mut handle: impl FnMut(M, &[u8])) {
        while self.read_batch(&mut handle) {}
    }
}
