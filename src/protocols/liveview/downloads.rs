//! Sends files piece by piece, reading the next only when the last has been sent.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::files::{AssetForm, Job, JobOutput, Opened, Reading, Source};
use super::responses::{ANY_ORIGIN, refuse};
use super::rpcs::{client_call, error_call};
use crate::protocols::recordings::RecordingStore;
use crate::protocols::web::{Peer, Web};
use muster_engine::{AddressCounts, Occupancy, Waker, Workers};
use muster_model::{ConnectionId, ExportReader, ExportWriter, ImportError};
use muster_wire::http::{ByteRange, Response, Status};
use muster_wire::websocket::{CloseCode, Opcode};

/// For each shard.
const TRANSFERS_MAX: usize = 512;
/// A compressor holds about 300 KiB, so with this many transfers further ones go uncompressed.
const COMPRESSING_TRANSFERS_MAX: usize = 64;
/// A viewer asks for a replay's header and its body at once, and hangs if the body comes first.
const BODY_DELAY: Duration = Duration::from_millis(500);
const FRAME_PREFIX: &[u8] = b"REPLAY";

/// A connection, and a serial number among that connection's transfers.
type TransferId = (ConnectionId, u64);
pub type Readers = Workers<(TransferId, Job), (TransferId, io::Result<JobOutput>)>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Delivery {
    Response {
        range: Option<ByteRange>,
        is_paused: bool,
    },
    /// Sends a replay's header on the WebSocket of the viewer with this id.
    Header(String),
    Slices(String),
    Chunks(String),
}

#[derive(Serialize, Deserialize)]
struct Transfer {
    peer: Peer,
    number: u64,
    /// The recording, and any entry of it. `None` for one of the viewer's files.
    recording: Option<(Uuid, Option<String>)>,
    delivery: Delivery,
    /// `None` while the worker thread has it.
    #[serde(skip)]
    reading: Option<Reading>,
    has_begun: bool,
    sent_bytes: u64,
    #[serde(skip)]
    _occupancy: Occupancy,
}

impl Delivery {
    fn range(&self) -> Option<ByteRange> {
        if let Self::Response { range, .. } = self { *range } else { None }
    }
}

pub struct Downloads {
    readers: Readers,
    pub per_address: AddressCounts,
    transfers: FxHashMap<ConnectionId, Transfer>,
    holds: VecDeque<(Instant, TransferId)>,
    last_number: u64,
}

pub fn start_readers(threads: usize, waker: &Waker) -> io::Result<Readers> {
    // Twice the limit, to leave room for the jobs of transfers that have ended.
    Workers::start("reader", threads, 2 * TRANSFERS_MAX, waker, |(ticket, job): (_, Job)| {
        (ticket, job.run())
    })
}

impl Downloads {
    pub fn new(readers: Readers, per_address: AddressCounts) -> Self {
        let (transfers, holds) = Default::default();
        Self { readers, per_address, transfers, holds, last_number: 0 }
    }

    /// Starts a transfer, which replaces any earlier one on the connection.
    pub fn start(&mut self, web: &mut Web, peer: Peer, mut source: Source, delivery: Delivery) {
        self.transfers.remove(&peer.id);
        let occupancy =
            self.per_address.occupy(peer.address).filter(|_| self.transfers.len() < TRANSFERS_MAX);
        let Some(occupancy) = occupancy else {
            return decline(web, peer.id, &delivery, Status::SERVICE_UNAVAILABLE);
        };
        if let Source::Asset(_, negotiation) = &mut source {
            negotiation.accepts_gzip &= self.transfers.len() < COMPRESSING_TRANSFERS_MAX;
        }
        let recording = match &source {
            Source::File(_, id) => Some((*id, None)),
            Source::Entry(_, id, name) => Some((*id, Some(name.clone()))),
            Source::Asset(..) => None,
        };
        let range = delivery.range();
        self.last_number += 1;
        let number = self.last_number;
        let transfer = Transfer {
            peer,
            number,
            recording,
            delivery,
            reading: None,
            has_begun: false,
            sent_bytes: 0,
            _occupancy: occupancy,
        };
        self.transfers.insert(peer.id, transfer);
        self.submit(web, (peer.id, number), Job::Open(source, range));
    }

    pub fn drained(&mut self, web: &mut Web, id: ConnectionId) {
        if let Some(Transfer { number, reading, delivery, .. }) = self.transfers.get_mut(&id)
            && !matches!(delivery, Delivery::Response { is_paused: true, .. })
            && let Some(reading) = reading.take()
        {
            let ticket = (id, *number);
            if reading.is_finished() {
                self.finish(web, id);
            } else {
                self.submit(web, ticket, Job::Read(reading));
            }
        }
    }

    /// Whether any is of the viewer's files, which an upgrade cuts off.
    pub fn has_assets(&self) -> bool {
        self.transfers.values().any(|transfer| transfer.recording.is_none())
    }

    pub fn export(&self, out: &mut ExportWriter) {
        out.put("transfers", &Vec::from_iter(self.transfers.values()));
    }

    /// Opens each recording again, to go on where its transfer stood.
    pub fn import(
        &mut self,
        web: &mut Web,
        from: ExportReader,
        store: Option<&Arc<dyn RecordingStore>>,
    ) -> Result<(), ImportError> {
        for mut transfer in from.get::<Vec<Transfer>>("transfers")? {
            let source = store.cloned().zip(transfer.recording.clone()).map(|own| match own {
                (store, (id, None)) => Source::File(store, id),
                (store, (id, Some(name))) => Source::Entry(store, id, name),
            });
            let (ticket, range) = ((transfer.peer.id, transfer.number), transfer.delivery.range());
            self.last_number = self.last_number.max(transfer.number);
            transfer._occupancy =
                self.per_address.occupy(transfer.peer.address).unwrap_or_default();
            self.transfers.insert(transfer.peer.id, transfer);
            match source {
                Some(source) => self.submit(web, ticket, Job::Open(source, range)),
                None => self.fail(web, ticket, Status::SERVICE_UNAVAILABLE),
            }
        }
        Ok(())
    }

    pub fn closed(&mut self, id: ConnectionId) {
        self.transfers.remove(&id);
    }

    pub fn turn(&mut self, web: &mut Web) -> Option<Instant> {
        while let Some((_, ticket)) = self.holds.pop_front_if(|(time, _)| *time <= web.io.now) {
            if let Some(Transfer { delivery: Delivery::Response { is_paused, .. }, .. }) =
                self.transfer(ticket)
            {
                *is_paused = false;
                self.drained(web, ticket.0);
            }
        }
        while let Some((ticket, outcome)) = self.readers.next_outcome() {
            match outcome {
                Ok(JobOutput::Opened(opened)) => self.begin(web, ticket, *opened),
                Ok(JobOutput::Piece(piece, reading)) => self.send(web, ticket, &piece, reading),
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    self.fail(web, ticket, Status::NOT_FOUND)
                }
                Err(_) => self.fail(web, ticket, Status::INTERNAL_SERVER_ERROR),
            }
        }
        self.holds.front().map(|&(time, _)| time)
    }

    fn transfer(&mut self, (id, number): TransferId) -> Option<&mut Transfer> {
        self.transfers.get_mut(&id).filter(|transfer| transfer.number == number)
    }

    fn submit(&mut self, web: &mut Web, ticket: TransferId, job: Job) {
        if self.readers.submit((ticket, job)).is_err() {
            self.fail(web, ticket, Status::SERVICE_UNAVAILABLE);
        }
    }

    fn fail(&mut self, web: &mut Web, ticket @ (id, _): TransferId, status: Status) {
        let Some(transfer) = self.transfer(ticket) else { return };
        match &transfer.delivery {
            // The head has been sent, so only a short body can signal the failure.
            Delivery::Response { .. } if transfer.has_begun => web.close(id, CloseCode::GOING_AWAY),
            delivery => decline(web, id, delivery, status),
        }
        self.transfers.remove(&id);
    }

    fn begin(&mut self, web: &mut Web, ticket @ (id, _): TransferId, mut opened: Opened) {
        let Some(transfer) = self.transfer(ticket) else { return };
        let (header, mut lengths) = opened.header.take().unwrap_or_default();
        lengths.retain(|&length| length > 0);
        if matches!(transfer.delivery, Delivery::Chunks(_)) {
            opened.reading.cuts = lengths.into();
        }
        let mut tell = |viewer, method, argument| {
            let text = client_call(viewer, method, [argument]);
            web.allow(id, text.len());
            web.send(id, Opcode::Text, text.as_bytes())
        };
        let has_body = match &transfer.delivery {
            _ if transfer.has_begun => true,
            Delivery::Response { .. } if let Some(form) = &opened.asset => {
                respond_with_asset(web, id, &opened, form)
            }
            Delivery::Response { range, .. } => respond(web, id, &opened, range.is_some()),
            delivery @ (Delivery::Header(viewer) | Delivery::Slices(viewer)) => {
                tell(viewer, "replayHeader", header.into());
                tell(viewer, "expectReplaySize", opened.size.into())
                    && matches!(delivery, Delivery::Slices(_))
            }
            Delivery::Chunks(viewer) => {
                tell(viewer, "expectChunks", opened.reading.cuts.len().into())
            }
        };
        if !has_body || opened.reading.is_finished() {
            return self.finish(web, id);
        }
        opened.reading.skip_sent(transfer.sent_bytes);
        (transfer.reading, transfer.has_begun) = (Some(opened.reading), true);
        if matches!(transfer.delivery, Delivery::Response { is_paused: true, .. }) {
            self.holds.push_back((web.io.now + BODY_DELAY, ticket));
        }
        web.watch_drain(id);
    }

    fn send(
        &mut self,
        web: &mut Web,
        ticket @ (id, _): TransferId,
        piece: &[u8],
        reading: Reading,
    ) {
        let Some(transfer) = self.transfer(ticket) else { return };
        let is_response = matches!(transfer.delivery, Delivery::Response { .. });
        transfer.sent_bytes += piece.len() as u64;
        if is_response {
            web.stream(id, piece);
        } else {
            // A piece is empty while what was sent before an upgrade is being skipped.
            if !piece.is_empty() {
                web.allow(id, piece.len());
                web.send(id, Opcode::Binary, &[FRAME_PREFIX, piece].concat());
            }
            web.watch_drain(id);
        }
        // The end of a response may close the connection, which would give its last piece only seconds.
        if reading.is_finished() && !is_response {
            self.finish(web, id);
        } else {
            transfer.reading = Some(reading);
        }
    }

    fn finish(&mut self, web: &mut Web, id: ConnectionId) {
        self.transfers.remove(&id);
        web.end_stream(id);
    }
}

fn decline(web: &mut Web, id: ConnectionId, delivery: &Delivery, status: Status) {
    match delivery {
        Delivery::Response { .. } => refuse(web, id, status),
        Delivery::Header(viewer) | Delivery::Slices(viewer) | Delivery::Chunks(viewer) => {
            let message = format!("The replay cannot be sent ({})", status.0);
            web.send(id, Opcode::Text, error_call(viewer, &message).as_bytes());
        }
    }
}

/// Sends the head, and returns whether a body must follow.
fn respond(web: &mut Web, id: ConnectionId, opened: &Opened, is_partial: bool) -> bool {
    let Opened { content_type, size, range, .. } = opened;
    let (status, span) = match range {
        None => (Status::RANGE_NOT_SATISFIABLE, format!("bytes */{size}")),
        Some(range) if is_partial => {
            (Status::PARTIAL_CONTENT, format!("bytes {}-{}/{size}", range.start, range.end - 1))
        }
        Some(_) => (Status::OK, String::new()),
    };
    let headers = [
        ANY_ORIGIN,
        ("Accept-Ranges", "bytes"),
        ("Access-Control-Expose-Headers", "Content-Range"),
        ("Content-Range", &span),
    ];
    let headers = &headers[..if is_partial { 4 } else { 2 }];
    let length = range.as_ref().map_or(0, |range| range.end - range.start);
    web.start_stream(id, &Response { status, content_type, headers, body: &[] }, Some(length))
}

/// Sends the head, and returns whether a body must follow.
fn respond_with_asset(web: &mut Web, id: ConnectionId, opened: &Opened, form: &AssetForm) -> bool {
    let mut headers = vec![
        ANY_ORIGIN,
        // The viewer's files keep their names from build to build, so a cache must always ask.
        ("Cache-Control", "no-cache"),
        ("Vary", "Accept-Encoding"),
        ("X-Content-Type-Options", "nosniff"),
    ];
    headers.extend(form.etag.as_deref().map(|etag| ("ETag", etag)));
    headers.extend(form.is_gzipped.then_some(("Content-Encoding", "gzip")));
    let status = if form.is_cached { Status::NOT_MODIFIED } else { Status::OK };
    let head = Response { status, content_type: opened.content_type, headers: &headers, body: &[] };
    web.start_stream(id, &head, Some(opened.size).filter(|_| !form.is_gzipped))
}
