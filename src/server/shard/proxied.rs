//! Holds back each connection from a trusted proxy until its PROXY header has been read.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use serde_with::{As, Same};

use crate::protocols::Preface;
use muster_engine::{Event, Io, StreamId};
use muster_model::Age;

/// A connection that is silent for this long comes from the proxy's own host, and waits to be greeted.
const HEADER_TIME: Duration = Duration::from_secs(2);

/// A connection that no front has yet.
#[derive(Serialize, Deserialize)]
pub struct Arrival {
    pub stream: StreamId,
    pub listener: usize,
    pub peer: SocketAddr,
    pub local: SocketAddr,
    pub unread: Vec<u8>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct ProxiedArrivals {
    waiting: FxHashMap<StreamId, Arrival>,
    #[serde(with = "As::<VecDeque<(Age, Same)>>")]
    deadlines: VecDeque<(Instant, StreamId)>,
    /// Those that were taken for the proxy's own, and have yet to send anything.
    silent: FxHashSet<StreamId>,
}

impl ProxiedArrivals {
    pub fn count(&self) -> usize {
        self.waiting.len()
    }

    pub fn add(&mut self, now: Instant, arrival: Arrival) {
        self.deadlines.push_back((now + HEADER_TIME, arrival.stream));
        self.waiting.insert(arrival.stream, arrival);
    }

    /// Returns the connection once it is known whose it is.
    pub fn handle(&mut self, io: &mut Io, event: Event) -> Option<Arrival> {
        let stream = event.stream()?;
        let mut arrival = self.waiting.remove(&stream)?;
        let Event::Received { bytes, .. } = event else {
            io.streams.close(stream, io.now);
            return None;
        };
        arrival.unread.extend_from_slice(bytes);
        match Preface::parse(&arrival.unread) {
            Preface::Complete { length, client_and_server } => {
                let (peer, local) = client_and_server.unwrap_or((arrival.peer, arrival.local));
                arrival.unread.drain(..length);
                return Some(Arrival { peer, local, ..arrival });
            }
            Preface::Incomplete => _ = self.waiting.insert(stream, arrival),
            Preface::Invalid => refuse(io, stream),
        }
        None
    }

    /// Closes a connection whose header comes too late, or its client would pass for the proxy.
    pub fn refuse_late_header(&mut self, io: &mut Io, event: &Event) -> bool {
        match *event {
            Event::Received { stream, ref bytes }
                if self.silent.remove(&stream) && Preface::is_header(bytes) =>
            {
                refuse(io, stream);
                return true;
            }
            Event::Closed { stream, .. } => _ = self.silent.remove(&stream),
            _ => {}
        }
        false
    }

    /// The next connection that has sent nothing in time.
    pub fn next_silent(&mut self, io: &mut Io) -> Option<Arrival> {
        while let Some((_, stream)) = self
            .deadlines
            .pop_front_if(|(time, stream)| *time <= io.now || !self.waiting.contains_key(stream))
        {
            match self.waiting.remove(&stream) {
                Some(arrival) if arrival.unread.is_empty() => {
                    self.silent.insert(stream);
                    return Some(arrival);
                }
                Some(_) => refuse(io, stream),
                None => {}
            }
        }
        None
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.deadlines.front().map(|&(time, _)| time)
    }
}

fn refuse(io: &mut Io, stream: StreamId) {
    io.counters.count("proxy_headers_refused");
    io.streams.close(stream, io.now);
}
