//! One entry of a zip, and a reader that checks its declared size and checksum.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use flate2::Crc;
use flate2::bufread::DeflateDecoder;
use zip::{CompressionMethod, ZipArchive};

use super::invalid;

#[derive(Clone, Copy, PartialEq)]
pub enum Packing {
    Stored,
    Deflated,
    Unsupported,
}

pub struct Entry {
    pub name: String,
    pub packing: Packing,
    /// Where its packed bytes begin in the file.
    pub start: u64,
    pub size: u64,
    /// `None` if the file ends before the checksum.
    pub crc: Option<u32>,
}

impl Entry {
    /// The entries that the zip's directory lists, and an error for whatever cannot be read.
    pub fn list(file: &File) -> Vec<io::Result<Self>> {
        let mut zip = match ZipArchive::new(BufReader::new(file)) {
            Ok(zip) => zip,
            Err(error) => return vec![Err(error.into())],
        };
        let count = zip.len();
        let entry = |index| {
            let entry = zip.by_index_raw(index)?;
            Ok(Self {
                name: String::from_utf8_lossy(entry.name_raw()).into_owned(),
                packing: match entry.compression() {
                    _ if entry.encrypted() => Packing::Unsupported,
                    CompressionMethod::Stored => Packing::Stored,
                    CompressionMethod::Deflated => Packing::Deflated,
                    _ => Packing::Unsupported,
                },
                start: entry.data_start().ok_or_else(|| invalid("an entry has no data"))?,
                size: entry.size(),
                crc: Some(entry.crc32()),
            })
        };
        (0..count).map(entry).collect()
    }

    pub fn open(&self, file: &Arc<File>) -> io::Result<EntryReader> {
        let packed = FileReader::buffered(file, self.start);
        let source: Box<dyn Read + Send> = match self.packing {
            Packing::Stored => Box::new(packed),
            Packing::Deflated => Box::new(DeflateDecoder::new(packed)),
            Packing::Unsupported => {
                let problem = "is encrypted, or compressed with something other than deflate";
                return Err(invalid(format!("{} {problem}", self.name.escape_debug())));
            }
        };
        Ok(EntryReader { source: source.take(self.size), crc: Crc::new(), expected_crc: self.crc })
    }
}

/// Fails at the end of the entry if its size or checksum was wrong.
pub struct EntryReader {
    source: io::Take<Box<dyn Read + Send>>,
    crc: Crc,
    expected_crc: Option<u32>,
}

impl Read for EntryReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(buffer)?;
        self.crc.update(&buffer[..length]);
        if length > 0 || buffer.is_empty() {
            Ok(length)
        } else if self.source.limit() > 0 {
            Err(invalid("the entry is shorter than the zip declares"))
        } else if self.expected_crc.is_some_and(|crc| crc != self.crc.sum()) {
            Err(invalid("the checksum is wrong"))
        } else {
            Ok(0)
        }
    }
}

/// Keeps its own position, so that several readers can share a file.
pub struct FileReader {
    file: Arc<File>,
    position: u64,
}

impl FileReader {
    pub fn buffered(file: &Arc<File>, position: u64) -> BufReader<Self> {
        BufReader::with_capacity(32 << 10, Self { file: file.clone(), position })
    }
}

impl Read for FileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read_at(buffer, self.position)?;
        self.position += length as u64;
        Ok(length)
    }
}
