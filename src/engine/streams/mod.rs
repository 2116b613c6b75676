//! The state of a shard's TCP streams, shared by all drivers.

#[cfg(feature = "tls")]
mod export;

use std::collections::VecDeque;
use std::net::TcpStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use slab::Slab;

#[cfg(feature = "tls")]
pub use self::export::ExportedStreams;
use super::batching::{Batching, BatchingRule};
use super::budget::Budget;
#[cfg(feature = "tls")]
use super::tls::{Tls, TlsIdentity};

/// How long a closing stream may take to send its last bytes and see the peer close.
const LINGER: Duration = Duration::from_secs(5);
/// An output buffer larger than this is freed once it is empty.
const KEPT_BUFFER_BYTES: usize = 8 * 1024;
/// The delay is a little over a sixtieth of a second, so that it joins two frames of a live stream.
const BATCHING: BatchingRule =
    BatchingRule { messages_per_second: 20_000, step: Duration::from_millis(18), steps_max: 1 };

/// Names a stream on its shard. An ID that outlives its stream is ignored everywhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "tls", derive(serde::Serialize, serde::Deserialize))]
pub struct StreamId {
    index: u32,
    generation: u32,
}

impl StreamId {
    /// A small number, unique among the streams that have had `Accepted` but not yet `Closed`.
    pub fn index(self) -> usize {
        self.index as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "tls", derive(serde::Serialize, serde::Deserialize))]
pub enum CloseCause {
    /// The shard closed it.
    Requested,
    /// Its backlog passed the limit or was not sent in time at a close, or the shard's memory
    /// budget was exceeded and this stream held the most.
    Backlog,
    /// The connection was reset or failed.
    Broken,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Default)]
#[cfg_attr(feature = "tls", derive(serde::Serialize, serde::Deserialize))]
enum Phase {
    #[default]
    Open,
    Flushing,
    /// Our side is shut down, and the peer's is awaited. Closing sooner would send a reset, which
    /// can destroy our last bytes before the peer reads them.
    Lingering,
    Dead(CloseCause),
}

#[derive(Debug, Default)]
struct Stream {
    /// `None` in a simulation.
    socket: Option<Arc<TcpStream>>,
    generation: u32,
    phase: Phase,
    paused: bool,
    peer_finished: bool,
    is_listed: bool,
    is_drain_watched: bool,
    /// Its output is kept from the driver until the batch is released.
    is_batched: bool,
    /// Output that the driver has not taken yet, already encrypted if there is TLS.
    pending: Vec<u8>,
    #[cfg(feature = "tls")]
    tls: Option<Box<Tls>>,
    /// Bytes that the driver has taken and the kernel has not.
    unsent: usize,
    /// The full size of the driver's buffer, of which `unsent` is the remainder.
    taken: usize,
    /// Raises the backlog's limit until the backlog has drained.
    allowance: usize,
    /// The bytes of input that the shard is buffering.
    unread: usize,
    /// The bytes of output that the shard is holding back.
    withheld: usize,
}

impl Stream {
    fn held_bytes(&self) -> usize {
        self.backlog() - self.unsent + self.taken + self.unread + self.withheld
    }

    fn backlog(&self) -> usize {
        #[cfg(feature = "tls")]
        if let Some(tls) = &self.tls {
            return self.unsent + self.pending.len() + tls.outgoing.len();
        }
        self.unsent + self.pending.len()
    }
}

/// Bytes on their way from a stream's backlog to the kernel.
#[derive(Debug, Default)]
pub(super) struct Output {
    bytes: Vec<u8>,
    sent: usize,
}

impl Output {
    pub fn unsent(&self) -> &[u8] {
        &self.bytes[self.sent..]
    }
}

#[derive(Debug)]
pub struct Streams {
    slots: Slab<Stream>,
    generation: u32,
    pub backlog_bytes_max: usize,
    pub budget: Budget,
    pub(super) sent_bytes: u64,
    changed: VecDeque<usize>,
    drained: VecDeque<StreamId>,
    closed: VecDeque<(StreamId, CloseCause)>,
    lingering: VecDeque<(Instant, StreamId)>,
    batching: Batching,
    /// The streams whose output waits for `batch_due_at`.
    batch: Vec<StreamId>,
    batch_due_at: Option<Instant>,
}

/// The methods that a shard calls.
impl Streams {
    /// Queues the parts as one piece. All of a turn's output for a stream leaves in one write.
    pub fn write(&mut self, id: StreamId, parts: &[&[u8]]) {
        if let Some(stream) = self.touch_if_open(id) {
            stream.is_batched = false;
            self.append(id, parts);
        }
    }

    /// Like `write`, but under load the output waits up to 18 ms for more to leave with it.
    pub fn write_batched(&mut self, id: StreamId, parts: &[&[u8]]) {
        if self.is_open(id) {
            let stream = &mut self.slots[id.index()];
            if !stream.is_batched && stream.backlog() == 0 {
                stream.is_batched = true;
                self.batch.push(id);
            }
            self.batching.count_message();
            self.append(id, parts);
        }
    }

    fn append(&mut self, id: StreamId, parts: &[&[u8]]) {
        let stream = &mut self.slots[id.index()];
        let length: usize = parts.iter().map(|part| part.len()).sum();
        if stream.backlog() + length > self.backlog_bytes_max + stream.allowance {
            return self.kill(id.index(), CloseCause::Backlog);
        }
        let buffer = &mut stream.pending;
        #[cfg(feature = "tls")]
        let buffer = stream.tls.as_mut().map_or(buffer, |tls| &mut tls.outgoing);
        parts.iter().for_each(|part| buffer.extend_from_slice(part));
        self.spend(length);
    }

    /// Charges the budget for input that the shard is buffering for this stream.
    pub fn note_unread(&mut self, id: StreamId, bytes: usize) {
        if self.is_open(id) {
            let before = std::mem::replace(&mut self.slots[id.index()].unread, bytes);
            self.spend(bytes.saturating_sub(before));
        }
    }

    /// Charges the budget for output that the shard is holding back for this stream.
    pub fn note_withheld(&mut self, id: StreamId, bytes: usize) {
        if self.is_open(id) {
            let before = std::mem::replace(&mut self.slots[id.index()].withheld, bytes);
            self.spend(bytes.saturating_sub(before));
        }
    }

    /// How much has been written that the kernel has not taken.
    pub fn backlog(&self, id: StreamId) -> usize {
        self.get(id).map_or(0, Stream::backlog)
    }

    /// Asks for one `Event::Drained`.
    pub fn watch_drain(&mut self, id: StreamId) {
        if let Some(stream) = self.touch_if_open(id) {
            stream.is_drain_watched = true;
        }
    }

    /// Output that is already queued is sent unencrypted. Everything later, in both directions, is
    /// encrypted.
    #[cfg(feature = "tls")]
    pub fn start_tls(&mut self, id: StreamId, identity: &TlsIdentity) {
        let Some(stream) = self.touch_if_open(id) else { return };
        stream.tls = Tls::accept(identity).map(Box::new);
        if stream.tls.is_none() {
            self.kill(id.index(), CloseCause::Broken);
        }
    }

    #[cfg(feature = "tls")]
    pub fn is_encrypted(&self, id: StreamId) -> bool {
        self.get(id).is_some_and(|stream| stream.tls.is_some())
    }

    /// Raises the backlog's limit for one large message, such as a snapshot, whose size says
    /// nothing about the reader's speed. Repeated calls do not add up.
    pub fn allow(&mut self, id: StreamId, bytes: usize) {
        if self.is_open(id) {
            let stream = &mut self.slots[id.index()];
            stream.allowance = stream.allowance.max(bytes);
        }
    }

    /// Sends what is queued, then closes. Nothing more is received.
    pub fn close(&mut self, id: StreamId, now: Instant) {
        if let Some(stream) = self.touch_if_open(id) {
            stream.phase = Phase::Flushing;
            (stream.paused, stream.is_batched) = (false, false);
            self.lingering.push_back((now + LINGER, id));
        }
    }

    /// Stops or resumes receiving. Bytes already in the driver's buffers still arrive.
    pub fn set_paused(&mut self, id: StreamId, paused: bool) {
        if self.get(id).is_some_and(|stream| stream.paused != paused)
            && let Some(stream) = self.touch_if_open(id)
        {
            stream.paused = paused;
        }
    }

    fn spend(&mut self, bytes: usize) {
        self.budget.note(bytes);
        let alive = self.slots.iter().filter(|(_, stream)| !matches!(stream.phase, Phase::Dead(_)));
        let holdings = alive.map(|(index, stream)| (index, stream.held_bytes()));
        self.budget
            .audit(holdings)
            .into_iter()
            .for_each(|index| self.kill(index, CloseCause::Backlog));
    }

    fn get(&self, id: StreamId) -> Option<&Stream> {
        self.slots.get(id.index()).filter(|stream| stream.generation == id.generation)
    }

    fn touch_if_open(&mut self, id: StreamId) -> Option<&mut Stream> {
        self.is_open(id).then(|| self.touch(id.index()))
    }

    pub(super) fn is_open(&self, id: StreamId) -> bool {
        self.get(id).is_some_and(|stream| stream.phase == Phase::Open)
    }
}

/// The methods that a driver calls.
impl Streams {
    pub(super) fn new(backlog_bytes_max: usize, now: Instant) -> Self {
        let (slots, budget, changed, drained, closed, lingering, batch) = Default::default();
        Self {
            slots,
            generation: 0,
            backlog_bytes_max,
            budget,
            sent_bytes: 0,
            changed,
            drained,
            closed,
            lingering,
            batching: Batching::new(BATCHING, now),
            batch,
            batch_due_at: None,
        }
    }

    pub(super) fn open(&mut self, socket: Option<TcpStream>) -> StreamId {
        self.generation = self.generation.wrapping_add(1);
        let (socket, generation) = (socket.map(Arc::new), self.generation);
        let index = self.slots.insert(Stream { socket, generation, ..Stream::default() });
        self.touch(index);
        self.id(index)
    }

    /// Asks the driver to look at the stream in its next flush.
    pub(super) fn revisit(&mut self, index: usize) {
        self.touch(index);
    }

    pub(super) fn revisit_all(&mut self) {
        for index in Vec::from_iter(self.slots.iter().map(|(index, _)| index)) {
            self.touch(index);
        }
    }

    pub(super) fn socket(&self, index: usize) -> Arc<TcpStream> {
        self.slots[index].socket.clone().expect("only a simulation has none")
    }

    pub(super) fn next_changed(&mut self) -> Option<usize> {
        // A stream may have been released since it was listed.
        std::iter::from_fn(|| self.changed.pop_front()).find(|&index| {
            self.slots.get_mut(index).is_some_and(|stream| std::mem::take(&mut stream.is_listed))
        })
    }

    pub(super) fn open_id(&self, index: usize) -> Option<StreamId> {
        (self.slots[index].phase == Phase::Open).then(|| self.id(index))
    }

    /// Returns the TLS state of an open stream, and marks the stream as possibly having output.
    #[cfg(feature = "tls")]
    pub(super) fn tls(&mut self, id: StreamId) -> Option<&mut Tls> {
        self.get(id)?.tls.as_ref()?;
        self.touch_if_open(id)?.tls.as_deref_mut()
    }

    pub(super) fn death(&self, index: usize) -> Option<CloseCause> {
        match self.slots[index].phase {
            Phase::Dead(cause) => Some(cause),
            _ => None,
        }
    }

    pub(super) fn is_paused(&self, index: usize) -> bool {
        self.slots[index].paused
    }

    pub(super) fn wants_input(&self, index: usize) -> bool {
        let stream = &self.slots[index];
        !stream.paused && !stream.peer_finished && self.death(index).is_none()
    }

    /// Whether a shutdown or a `Drained` event is waiting for the stream's output to be sent.
    pub(super) fn is_send_awaited(&self, index: usize) -> bool {
        let stream = &self.slots[index];
        stream.phase != Phase::Open || stream.is_drain_watched
    }

    /// Refills `output` if it is spent. Returns whether it holds anything to send.
    pub(super) fn refill(&mut self, index: usize, output: &mut Output) -> bool {
        let stream = &mut self.slots[index];
        if output.unsent().is_empty() && !stream.is_batched {
            if output.bytes.capacity() > KEPT_BUFFER_BYTES {
                output.bytes = Vec::new();
            }
            output.bytes.clear();
            output.sent = 0;
            #[cfg(feature = "tls")]
            if let Some(tls) = &mut stream.tls
                && tls.seal(stream.phase == Phase::Flushing, &mut stream.pending).is_none()
            {
                self.kill(index, CloseCause::Broken);
                return false;
            }
            std::mem::swap(&mut output.bytes, &mut stream.pending);
            (stream.unsent, stream.taken) = (output.bytes.len(), output.bytes.len());
            stream.allowance = stream.allowance.min(stream.unsent);
        }
        self.note_if_drained(index);
        self.slots[index].unsent > 0
    }

    /// Takes back what the kernel has not taken, so that all of a frozen stream's output is here.
    pub(super) fn take_back(&mut self, index: usize, output: &mut Output) {
        let stream = &mut self.slots[index];
        stream.pending.splice(..0, std::mem::take(output).unsent().iter().copied());
        (stream.unsent, stream.taken) = (0, 0);
    }

    fn note_if_drained(&mut self, index: usize) {
        let stream = &mut self.slots[index];
        if stream.is_drain_watched && stream.backlog() == 0 {
            stream.is_drain_watched = false;
            self.drained.push_back(self.id(index));
        }
    }

    pub(super) fn next_drained(&mut self) -> Option<StreamId> {
        while let Some(id) = self.drained.pop_front() {
            if self.is_open(id) {
                return Some(id);
            }
        }
        None
    }

    pub(super) fn note_sent(&mut self, index: usize, output: &mut Output, count: usize) {
        output.sent += count;
        self.sent_bytes += count as u64;
        self.slots[index].unsent -= count;
        self.note_if_drained(index);
    }

    /// Call this when there is nothing to send. Returns true, once, if the driver must now shut
    /// down its side.
    pub(super) fn take_shutdown(&mut self, index: usize) -> bool {
        let stream = &mut self.slots[index];
        let is_due = stream.phase == Phase::Flushing;
        if is_due {
            stream.phase = Phase::Lingering;
            self.finish_if_both_ended(index);
        }
        // If the stream is now dead, closing its socket makes the shutdown needless.
        is_due && self.death(index).is_none()
    }

    pub(super) fn note_peer_finished(&mut self, index: usize) {
        self.slots[index].peer_finished = true;
        self.finish_if_both_ended(index);
    }

    pub(super) fn kill(&mut self, index: usize, cause: CloseCause) {
        if self.death(index).is_none() {
            let stream = self.touch(index);
            stream.phase = Phase::Dead(cause);
            stream.pending = Vec::new();
            #[cfg(feature = "tls")]
            drop(stream.tls.take());
            self.closed.push_back((self.id(index), cause));
        }
    }

    /// Frees a dead stream's index, once the kernel has nothing in flight for it.
    pub(super) fn release(&mut self, index: usize) {
        self.slots.remove(index);
    }

    /// Whether the driver has yet to look at a stream.
    pub(super) fn has_changes(&self) -> bool {
        !self.changed.is_empty()
    }

    pub(super) fn has_notices(&self) -> bool {
        !self.closed.is_empty() || !self.drained.is_empty()
    }

    pub(super) fn next_closed(&mut self) -> Option<(StreamId, CloseCause)> {
        self.closed.pop_front()
    }

    pub(super) fn is_flushed(&self) -> bool {
        self.slots.iter().all(|(_, stream)| stream.phase != Phase::Flushing)
    }

    /// Lets the driver have the batched output once that is due. Returns when it will be.
    pub(super) fn release_batch(&mut self, now: Instant) -> Option<Instant> {
        if !self.batch.is_empty()
            && *self.batch_due_at.get_or_insert_with(|| now + self.batching.delay(now)) <= now
        {
            let mut batch = std::mem::take(&mut self.batch);
            for id in batch.drain(..) {
                self.touch_if_open(id).into_iter().for_each(|stream| stream.is_batched = false);
            }
            (self.batch, self.batch_due_at) = (batch, None);
        }
        self.batch_due_at
    }

    /// Kills the closing streams that have run out of time, and returns the next such deadline.
    pub(super) fn expire(&mut self, now: Instant) -> Option<Instant> {
        while let Some(&(deadline, id)) = self.lingering.front() {
            match self.get(id).map(|stream| stream.phase) {
                Some(Phase::Dead(_)) | None => {}
                Some(_) if deadline > now => return Some(deadline),
                Some(Phase::Flushing) => self.kill(id.index(), CloseCause::Backlog),
                Some(_) => self.kill(id.index(), CloseCause::Requested),
            }
            self.lingering.pop_front();
        }
        None
    }

    fn finish_if_both_ended(&mut self, index: usize) {
        let stream = &self.slots[index];
        if stream.phase == Phase::Lingering && stream.peer_finished {
            self.kill(index, CloseCause::Requested);
        }
    }

    fn touch(&mut self, index: usize) -> &mut Stream {
        let stream = &mut self.slots[index];
        if !std::mem::replace(&mut stream.is_listed, true) {
            self.changed.push_back(index);
        }
        stream
    }

    pub(super) fn id(&self, index: usize) -> StreamId {
        StreamId { index: index as u32, generation: self.slots[index].generation }
    }
}
