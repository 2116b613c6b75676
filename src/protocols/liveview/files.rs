//! Opens, reads and compresses files, on a worker thread.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use flate2::Compression;
use flate2::read::GzEncoder;
use uuid::Uuid;

use super::assets::{Asset, Content, content_type};
use crate::protocols::recordings::{Entry, RecordingStore};
use muster_model::Json;
use muster_wire::http::{ByteRange, Negotiation};
use muster_wire::vtgr::CHUNK_BYTES_MAX;

const PIECE_BYTES: u64 = 128 << 10;
/// Compressed pieces are smaller, since making one reads several times as much.
const GZIP_PIECE_BYTES: u64 = 32 << 10;
/// Deflated data cannot be sought in. One job skips this much before other jobs get a turn.
const SKIP_BYTES: u64 = 2 << 20;

pub enum Source {
    File(Arc<dyn RecordingStore>, Uuid),
    Entry(Arc<dyn RecordingStore>, Uuid, String),
    Asset(Asset, Negotiation),
}

pub struct Reading {
    reader: Box<dyn Read + Send>,
    skip: u64,
    /// The bytes left to send. Unknown for a compressed body until it ends.
    left: Option<u64>,
    /// The lengths of the next pieces, if they are prescribed.
    pub cuts: VecDeque<u64>,
}

pub struct Opened {
    pub content_type: &'static str,
    pub size: u64,
    /// What will be read. `None` if the range that was asked for lies outside.
    pub range: Option<Range<u64>>,
    /// A recording's header, with the lengths of its chunks.
    pub header: Option<(Json, Vec<u64>)>,
    pub asset: Option<AssetForm>,
    pub reading: Reading,
}

pub struct AssetForm {
    pub etag: Option<String>,
    /// The client has it already, so there is no body.
    pub is_cached: bool,
    pub is_gzipped: bool,
}

pub enum Job {
    Open(Source, Option<ByteRange>),
    Read(Reading),
}

pub enum JobOutput {
    Opened(Box<Opened>),
    /// An empty piece means that more must be skipped first.
    Piece(Vec<u8>, Reading),
}

impl Job {
    pub fn run(self) -> io::Result<JobOutput> {
        match self {
            Self::Open(source, range) => {
                open(source, range).map(|opened| JobOutput::Opened(Box::new(opened)))
            }
            Self::Read(mut reading) => {
                reading.next_piece().map(|piece| JobOutput::Piece(piece, reading))
            }
        }
    }
}

impl Reading {
    pub fn is_finished(&self) -> bool {
        self.left == Some(0)
    }

    /// Leaves out the pieces that have been sent before. It must not be compressed.
    pub fn skip_sent(&mut self, mut sent: u64) {
        self.skip += sent;
        self.left = self.left.map(|left| left.saturating_sub(sent));
        while let Some(cut) = self.cuts.pop_front_if(|cut| *cut <= sent) {
            sent -= cut;
        }
    }

    fn next_piece(&mut self) -> io::Result<Vec<u8>> {
        let mut piece = Vec::new();
        let (wanted, count) = match &mut self.left {
            None => {
                let count = (&mut self.reader).take(GZIP_PIECE_BYTES).read_to_end(&mut piece)?;
                self.left = ((count as u64) < GZIP_PIECE_BYTES).then_some(0);
                return Ok(piece);
            }
            Some(_) if self.skip > 0 => {
                let wanted = self.skip.min(SKIP_BYTES);
                self.skip -= wanted;
                (wanted, io::copy(&mut (&mut self.reader).take(wanted), &mut io::sink())?)
            }
            Some(left) => {
                let wanted = self.cuts.pop_front().unwrap_or(PIECE_BYTES).min(*left);
                *left -= wanted;
                let mut reader = (&mut self.reader).take(wanted.min(CHUNK_BYTES_MAX as u64));
                (wanted, reader.read_to_end(&mut piece)? as u64)
            }
        };
        if count == wanted { Ok(piece) } else { Err(ErrorKind::UnexpectedEof.into()) }
    }
}

impl Opened {
    fn new(
        content_type: &'static str,
        size: u64,
        range: Option<ByteRange>,
        reader: Box<dyn Read + Send>,
    ) -> Self {
        let range = range.map_or(Some(0..size), |range| range.within(size));
        let Range { start, end } = range.clone().unwrap_or_default();
        let reading =
            Reading { reader, skip: start, left: Some(end - start), cuts: VecDeque::new() };
        Self { content_type, size, range, header: None, asset: None, reading }
    }
}

fn open(source: Source, range: Option<ByteRange>) -> io::Result<Opened> {
    match source {
        Source::Entry(recordings, id, name) => {
            let Entry { header, chunk_lengths, size, reader } = recordings.open_entry(id, &name)?;
            let opened = Opened::new(content_type(&name), size, range, reader);
            Ok(Opened { header: Some((header, chunk_lengths)), ..opened })
        }
        Source::File(recordings, id) => {
            let mut file = recordings.open_file(id)?;
            let size = file.metadata()?.len();
            let start = range.and_then(|range| range.within(size)).unwrap_or_default().start;
            file.seek(SeekFrom::Start(start))?;
            let mut opened = Opened::new(content_type(""), size, range, Box::new(file));
            opened.reading.skip = 0;
            Ok(opened)
        }
        Source::Asset(asset, negotiation) => Ok(negotiate(asset.open()?, &negotiation)),
    }
}

fn negotiate(content: Content, negotiation: &Negotiation) -> Opened {
    let is_cached = content.etag.as_ref().is_some_and(|etag| negotiation.has_cached(etag));
    let is_gzipped = negotiation.accepts_gzip && !is_cached && content.is_worth_compressing();
    let Content { content_type, etag, size, reader } = content;
    let mut opened = Opened::new(content_type, size, None, reader);
    if is_cached {
        opened.reading.left = Some(0);
    } else if is_gzipped {
        let reader =
            Box::new(GzEncoder::new(opened.reading.reader.take(size), Compression::fast()));
        opened.reading = Reading { reader, left: None, ..opened.reading };
    }
    Opened { asset: Some(AssetForm { etag, is_cached, is_gzipped }), ..opened }
}
