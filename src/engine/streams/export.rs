//! Moves a frozen shard's streams to another shard, which may be in another process.

use std::net::TcpStream;
use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::{CloseCause, LINGER, Phase, Stream, Streams};
use crate::budget::largest_beyond;
use crate::tls::{ExportedTls, Tls};

/// Nothing is relayed while it is copied, so clients must not decide how much there is.
const BUFFERED_BYTES_MAX: usize = 64 << 20;

#[derive(Serialize, Deserialize)]
pub struct ExportedStreams {
    generation: u32,
    streams: Vec<ExportedStream>,
}

#[derive(Serialize, Deserialize)]
struct ExportedStream {
    index: usize,
    generation: u32,
    phase: Phase,
    is_paused: bool,
    has_peer_finished: bool,
    is_drain_watched: bool,
    #[serde(with = "serde_with::As::<serde_with::Bytes>")]
    unsent: Vec<u8>,
    allowance: usize,
    tls: Option<ExportedTls>,
}

impl Streams {
    pub fn has_handshakes(&self) -> bool {
        let is_handshaking = |tls: &Tls| tls.is_handshaking();
        self.slots.iter().any(|(_, stream)| stream.tls.as_deref().is_some_and(is_handshaking))
    }

    /// Takes the TLS keys out of rustls. Ends the streams that have none yet, and the largest
    /// holders if too much is buffered. Call this while frozen, and give the shard its `Closed`
    /// events before `export`.
    pub fn prepare_export(&mut self) {
        let holdings = self.slots.iter().map(|(index, stream)| (index, stream.held_bytes()));
        for index in largest_beyond(BUFFERED_BYTES_MAX, holdings) {
            self.kill(index, CloseCause::Backlog);
        }
        let mut lost = Vec::new();
        for (index, stream) in &mut self.slots {
            if let Some(tls) = stream.tls.take() {
                stream.tls = tls.detach(&mut stream.pending).map(Box::new);
                lost.extend(stream.tls.is_none().then_some(index));
            }
        }
        lost.into_iter().for_each(|index| self.kill(index, CloseCause::Broken));
    }

    /// Returns the streams, and their sockets in the same order. A simulation has no sockets.
    pub fn export(&self) -> (ExportedStreams, Vec<Arc<TcpStream>>) {
        let export = |(index, stream): (usize, &Stream)| ExportedStream {
            index,
            generation: stream.generation,
            phase: stream.phase,
            is_paused: stream.paused,
            has_peer_finished: stream.peer_finished,
            is_drain_watched: stream.is_drain_watched,
            unsent: stream.pending.clone(),
            allowance: stream.allowance,
            tls: stream.tls.as_ref().map(|tls| tls.export()),
        };
        let streams = self.slots.iter().map(export).collect();
        let sockets = self.slots.iter().filter_map(|(_, stream)| stream.socket.clone()).collect();
        (ExportedStreams { generation: self.generation, streams }, sockets)
    }

    /// Every `StreamId` stays valid. There must be no stream yet.
    pub fn import(&mut self, exported: ExportedStreams, sockets: Vec<TcpStream>, now: Instant) {
        assert!(self.slots.is_empty(), "the shard is in use");
        let mut sockets = sockets.into_iter().map(Arc::new);
        let import = |own: ExportedStream| {
            let stream = Stream {
                socket: sockets.next(),
                generation: own.generation,
                phase: own.phase,
                paused: own.is_paused,
                peer_finished: own.has_peer_finished,
                is_drain_watched: own.is_drain_watched,
                pending: own.unsent,
                allowance: own.allowance,
                tls: own.tls.map(|tls| Box::new(Tls::import(tls))),
                ..Stream::default()
            };
            (own.index, stream)
        };
        self.generation = exported.generation;
        self.slots = exported.streams.into_iter().map(import).collect();
        let closing = self.slots.iter().filter(|(_, stream)| stream.phase != Phase::Open);
        self.lingering = closing.map(|(index, _)| (now + LINGER, self.id(index))).collect();
        self.revisit_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_largest_holders_are_ended_when_too_much_is_buffered() {
        let mut streams = Streams::new(BUFFERED_BYTES_MAX, Instant::now());
        let ids = [(1, 1), (50, 0), (20, 0), (0, 40)].map(|(unsent, unread)| {
            let id = streams.open(None);
            streams.write(id, &[&vec![0; unsent << 20]]);
            streams.note_unread(id, unread << 20);
            id
        });
        streams.prepare_export();
        let closed = Vec::from_iter(std::iter::from_fn(|| streams.next_closed()));
        assert_eq!(closed, [ids[1], ids[3]].map(|id| (id, CloseCause::Backlog)));
        let unsent = streams.export().0.streams.into_iter().map(|one| one.unsent.len());
        assert_eq!(unsent.sum::<usize>(), 21 << 20);
    }
}
