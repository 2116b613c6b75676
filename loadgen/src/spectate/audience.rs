//! Runs one thread's spectators, and checks how each ends. The first thread also runs the producer.

use std::net::SocketAddr;
use std::ops::Range;
use std::time::Instant;

use anyhow::Context;

use super::batches::Batches;
use super::frames::Frames;
use super::producer::Producer;
use super::script::Script;
use super::socket::WebSocket;
use super::spectator::{Shared, Spectator};
use crate::net::{Reactor, Source};
use crate::tally::{Tally, Violation};
use crate::threads::{MEETING_STEP, Worker};

/// It is small, so that a stalled spectator's backlog builds up in the server and not here.
const STALLED_RECEIVE_BUFFER_BYTES: usize = 4096;

/// What all threads use.
pub struct Stream {
    pub server: SocketAddr,
    pub script: Script,
    pub batches: Batches,
    pub token: String,
    pub password: String,
    pub spectator_count: usize,
}

pub struct Audience {
    pub shared: Shared,
    /// How many stalled spectators the server had disconnected by the time they woke.
    pub dropped_count: u32,
    server: SocketAddr,
    /// A spectator's source address is chosen by this plus their index.
    first_source: usize,
    reactor: Reactor,
    producer: Option<Producer>,
    /// The producer's reactor index is `spectators.len()`.
    spectators: Vec<Option<Spectator>>,
    /// The spectators that stop reading once they have their state, until `wake_stalled`.
    stalled: Range<usize>,
    is_stalling: bool,
    buffer: Vec<u8>,
}

impl Audience {
    /// `own` selects this thread's spectators, and `stalled` counts from the first of those.
    pub fn new(
        stream: &Stream,
        own: Range<usize>,
        stalled: Range<usize>,
        worker: &Worker,
    ) -> anyhow::Result<Self> {
        let (reactor, count) = (Reactor::new()?, own.len());
        let &Stream { server, ref script, ref batches, spectator_count, .. } = stream;
        let connect = || WebSocket::connect(&reactor, server, count, spectator_count, None);
        let producer = (worker.index == 0).then(connect).transpose()?.map(|socket| {
            Producer::new(socket, script.clone(), stream.password.clone(), batches.clone())
        });
        let shared = Shared {
            token: stream.token.clone(),
            lobby: script.lobby.clone(),
            frames: Frames::new(script.clone()),
            batches: batches.clone(),
            tally: Tally::new(worker.clock),
            frame_count: 0,
        };
        Ok(Self {
            shared,
            dropped_count: 0,
            server,
            first_source: own.start,
            reactor,
            producer,
            spectators: (0..count).map(|_| None).collect(),
            stalled,
            is_stalling: true,
            buffer: vec![0; 256 << 10],
        })
    }

    pub fn join(&mut self, index: usize) {
        let is_stalled = self.stalled.contains(&index);
        let buffer_bytes = is_stalled.then_some(STALLED_RECEIVE_BUFFER_BYTES);
        match WebSocket::connect(
            &self.reactor,
            self.server,
            index,
            self.first_source + index,
            buffer_bytes,
        ) {
            Ok(socket) => self.spectators[index] = Some(Spectator::new(socket, !is_stalled)),
            Err(error) => self.shared.tally.error(&format!("cannot connect: {error}")),
        }
    }

    /// Whether this spectator is connected, but has not received its state.
    pub fn is_joining(&self, index: usize) -> bool {
        self.spectators[index].as_ref().is_some_and(|one| !one.viewer.checker.has_state())
    }

    /// Whether this spectator is connected, but has not received the latest RPC.
    pub fn is_behind(&self, index: usize) -> bool {
        let end = self.shared.batches.rpc_count();
        self.spectators[index].as_ref().is_some_and(|one| !one.viewer.checker.has_reached(end))
    }

    pub fn listen(&mut self, deadline: Instant) -> anyhow::Result<()> {
        let events = Vec::from_iter(self.reactor.wait(deadline)?);
        for (source, has_hung_up) in events {
            let Source::Stream(index) = source else { continue };
            if let Some(producer) =
                self.producer.as_mut().filter(|_| index == self.spectators.len())
            {
                let outcome = producer.serve(&mut self.buffer, has_hung_up);
                let has_begun = self.shared.batches.count() > 0;
                outcome.context(if has_begun {
                    "the producer"
                } else {
                    "the producer (is its password right?)"
                })?;
            } else if !(self.is_stalling && self.stalled.contains(&index)) || self.is_joining(index)
            {
                self.serve(index, has_hung_up);
            }
        }
        let outcome = self.producer.as_mut().map(|producer| producer.keep_alive(Instant::now()));
        outcome.unwrap_or(Ok(())).context("the producer")
    }

    /// Keeps the connections going while this thread waits for the others.
    pub fn serve_all(&mut self) -> anyhow::Result<()> {
        self.listen(Instant::now() + MEETING_STEP)
    }

    /// Does nothing on a thread without the producer.
    pub fn write_batch(&mut self) -> anyhow::Result<()> {
        self.producer.as_mut().map_or(Ok(()), Producer::write_batch).context("the producer")
    }

    /// Makes the stalled spectators read again. A close is queued behind their unread data, so only
    /// this shows who was dropped.
    pub fn wake_stalled(&mut self) {
        self.is_stalling = false;
        self.stalled.clone().for_each(|index| self.serve(index, true));
    }

    pub fn give_up(&mut self, index: usize) {
        if let Some(spectator) = self.spectators[index].take() {
            let Shared { batches, tally, .. } = &mut self.shared;
            spectator.viewer.checker.finish(Some(batches.rpc_count()), tally);
            tally.violation(Violation::Stuck, 1);
        }
    }

    /// Call this once every spectator that is still connected has received the last RPC.
    pub fn into_tally(self) -> Tally {
        let mut tally = self.shared.tally;
        tally.completed = self.dropped_count;
        for spectator in self.spectators.iter().flatten() {
            spectator.viewer.checker.finish(None, &mut tally);
            tally.completed += 1;
        }
        tally
    }

    fn serve(&mut self, index: usize, has_hung_up: bool) {
        let Some(spectator) = &mut self.spectators[index] else { return };
        let Err(error) = spectator.serve(&mut self.buffer, has_hung_up, &mut self.shared) else {
            return;
        };
        spectator.viewer.checker.finish(None, &mut self.shared.tally);
        self.spectators[index] = None;
        if !self.is_stalling
            && self.stalled.contains(&index)
            && error.kind() != std::io::ErrorKind::InvalidData
        {
            self.dropped_count += 1;
        } else {
            self.shared.tally.error(&error.to_string());
        }
    }
}
