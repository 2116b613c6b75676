//! The reading of files, which runs on a worker.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use uuid::Uuid;

use super::library::Library;
use crate::domain::Json;
use crate::wire::http::ByteRange;
use crate::wire::vtgr::CHUNK_BYTES_MAX;

const PIECE_BYTES: u64 = 128 << 10;
/// Inflated data cannot be sought in. This much is passed over before others get a turn.
const SKIP_BYTES: u64 = 2 << 20;

pub enum Source {
    File(Arc<dyn Library>, Uuid),
    Entry(Arc<dyn Library>, Uuid, String),
    /// A directory, and a path below it that has been checked.
    Page(PathBuf, String),
}

pub struct Reading {
    reader: Box<dyn Read + Send>,
    skip: u64,
    left: u64,
    /// While it has any, each is the length of a piece.
    pub cuts: VecDeque<u64>,
}

pub struct Opened {
    pub content_type: &'static str,
    pub size: u64,
    /// What will be read. `None` if the range that was asked for lies outside.
    pub range: Option<Range<u64>>,
    /// A recording's, with the lengths of its chunks.
    pub header: Option<(Json, Vec<u64>)>,
    pub reading: Reading,
}

pub enum Job {
    Open(Source, Option<ByteRange>),
    Read(Reading),
}

pub enum Yield {
    Opened(Box<Opened>),
    /// An empty one means that there is more to pass over.
    Piece(Vec<u8>, Reading),
}

impl Job {
    pub fn run(self) -> io::Result<Yield> {
        match self {
            Self::Open(source, range) => {
                open(source, range).map(|opened| Yield::Opened(Box::new(opened)))
            }
            Self::Read(mut reading) => {
                reading.next_piece().map(|piece| Yield::Piece(piece, reading))
            }
        }
    }
}

impl Reading {
    pub fn is_finished(&self) -> bool {
        self.left == 0
    }

    fn next_piece(&mut self) -> io::Result<Vec<u8>> {
        let mut piece = Vec::new();
        let (wanted, count) = if self.skip > 0 {
            let wanted = self.skip.min(SKIP_BYTES);
            self.skip -= wanted;
            (wanted, io::copy(&mut (&mut self.reader).take(wanted), &mut io::sink())?)
        } else {
            let wanted = self.cuts.pop_front().unwrap_or(PIECE_BYTES).min(self.left);
            self.left -= wanted;
            let mut reader = (&mut self.reader).take(wanted.min(CHUNK_BYTES_MAX as u64));
            (wanted, reader.read_to_end(&mut piece)? as u64)
        };
        if count == wanted { Ok(piece) } else { Err(ErrorKind::UnexpectedEof.into()) }
    }
}

fn open(source: Source, range: Option<ByteRange>) -> io::Result<Opened> {
    let opened = |content_type, size, header, reader| {
        let range = range.map_or(Some(0..size), |range| range.within(size));
        let Range { start, end } = range.clone().unwrap_or_default();
        let reading = Reading { reader, skip: start, left: end - start, cuts: VecDeque::new() };
        Opened { content_type, size, range, header, reading }
    };
    let (mut file, content_type) = match source {
        Source::Entry(library, id, name) => {
            let entry = library.open_entry(id, &name)?;
            let header = Some((entry.header, entry.chunk_lengths));
            return Ok(opened(content_type(&name), entry.size, header, entry.reader));
        }
        Source::File(library, id) => (library.open_file(id)?, content_type("")),
        Source::Page(directory, path) => open_page(&directory, &path)?,
    };
    let size = file.metadata()?.len();
    let start = range.and_then(|range| range.within(size)).unwrap_or_default().start;
    file.seek(SeekFrom::Start(start))?;
    let mut opened = opened(content_type, size, None, Box::new(file));
    opened.reading.skip = 0;
    Ok(opened)
}

/// The viewer has one page for all of its routes.
fn open_page(directory: &Path, path: &str) -> io::Result<(File, &'static str)> {
    let path = if directory.join(path).is_file() { path } else { "index.html" };
    Ok((File::open(directory.join(path))?, content_type(path)))
}

fn content_type(name: &str) -> &'static str {
    match name.rsplit_once('.').unwrap_or_default().1 {
        "html" => "text/html;charset=utf-8",
        "css" => "text/css;charset=utf-8",
        "js" | "mjs" => "text/javascript;charset=utf-8",
        "json" | "map" => "application/json",
        "png" => "image/png",
        "jpg" | "jpeg" => "image/jpeg",
        "svg" => "image/svg+xml",
        "wasm" => "application/wasm",
        _ => "application/octet-stream",
    }
}
