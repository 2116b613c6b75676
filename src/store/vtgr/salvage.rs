//! Finds what a damaged file still holds: entries without the zip's directory, and chunks without
//! the header.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

use flate2::bufread::DeflateDecoder;

use super::entry::{Entry, FileReader, Packing};
use muster_wire::vtgr::{CHUNK_BYTES_MAX, DecodeError, Decoder, Fault};

const LOCAL_HEADER: [u8; 4] = *b"PK\x03\x04";
const LOCAL_HEADER_BYTES: usize = 30;
const DESCRIPTOR: [u8; 4] = *b"PK\x07\x08";
/// A signature, a checksum and two ZIP64 sizes.
const DESCRIPTOR_BYTES_MAX: usize = 24;
const ENCRYPTED: u16 = 0x01;
const HAS_DESCRIPTOR: u16 = 0x08;
const ENTRIES_MAX: usize = 1024;
/// Well over what a header can list.
const CHUNKS_MAX: usize = 1 << 20;

/// Walks the local headers from the front, as far as they make sense.
pub fn entries(file: &Arc<File>) -> Vec<Entry> {
    let (mut entries, mut position) = (Vec::new(), 0);
    while entries.len() < ENTRIES_MAX
        && let Some((entry, end)) = entry_at(file, position)
    {
        entries.push(entry);
        let after = bytes_at(file, end, DESCRIPTOR_BYTES_MAX + LOCAL_HEADER.len());
        let Some(gap) = after.array_windows().position(|bytes| *bytes == LOCAL_HEADER) else {
            break;
        };
        position = end + gap as u64;
    }
    entries
}

/// Also returns where the entry's packed bytes end.
fn entry_at(file: &Arc<File>, position: u64) -> Option<(Entry, u64)> {
    let header: [u8; LOCAL_HEADER_BYTES] =
        bytes_at(file, position, LOCAL_HEADER_BYTES).try_into().ok()?;
    if !header.starts_with(&LOCAL_HEADER) {
        return None;
    }
    let [flags, method, name_length, extra_length] =
        [6, 8, 26, 28].map(|at| u16::from_le_bytes([header[at], header[at + 1]]));
    let (declared_crc, declared_length) = (u32_at(&header, 14)?, u32_at(&header, 18)?);
    let name_start = position + LOCAL_HEADER_BYTES as u64;
    let name = String::from_utf8_lossy(&bytes_at(file, name_start, name_length.into())).into();
    let start = name_start + u64::from(name_length) + u64::from(extra_length);
    let bytes_left = file.metadata().ok()?.len().checked_sub(start)?;
    let has_descriptor = flags & HAS_DESCRIPTOR != 0;

    let packing = match method {
        _ if flags & ENCRYPTED != 0 => Packing::Unsupported,
        0 => Packing::Stored,
        8 => Packing::Deflated,
        _ => Packing::Unsupported,
    };
    let (packed_length, size, is_whole) = if packing == Packing::Deflated {
        let mut inflater = DeflateDecoder::new(FileReader::buffered(file, start));
        let is_whole = io::copy(&mut inflater, &mut io::sink()).is_ok();
        (inflater.total_in(), inflater.total_out(), is_whole)
    } else {
        let length = match declared_length {
            _ if has_descriptor => distance_to_descriptor(file, start),
            u32::MAX => {
                zip64_length(&bytes_at(file, start - u64::from(extra_length), extra_length.into()))
            }
            length => Some(length.into()),
        };
        let whole = length.filter(|&length| length <= bytes_left);
        (whole.unwrap_or(bytes_left), whole.unwrap_or(bytes_left), whole.is_some())
    };
    let end = start + packed_length;
    let crc = if has_descriptor {
        let descriptor = bytes_at(file, end, 8);
        u32_at(&descriptor, if descriptor.starts_with(&DESCRIPTOR) { 4 } else { 0 })
    } else {
        Some(declared_crc)
    };
    Some((Entry { name, packing, start, size, crc: crc.filter(|_| is_whole) }, end))
}

/// An uncompressed entry has no end marker, so this searches for a descriptor that gives the right
/// length.
fn distance_to_descriptor(file: &Arc<File>, start: u64) -> Option<u64> {
    let mut window = [0; 12];
    for (index, byte) in (0u64..).zip(FileReader::buffered(file, start).bytes()) {
        window.rotate_left(1);
        window[11] = byte.ok()?;
        if window.starts_with(&DESCRIPTOR) && u32_at(&window, 8) == Some((index - 11) as u32) {
            return Some(index - 11);
        }
    }
    None
}

/// The packed length, from among a local header's extra fields.
fn zip64_length(mut extra: &[u8]) -> Option<u64> {
    loop {
        let (&[kind @ .., low, high], rest) = extra.split_first_chunk::<4>()?;
        if kind == [1, 0] {
            return Some(u64::from_le_bytes(*rest.get(8..)?.first_chunk()?));
        }
        extra = rest.get(u16::from_le_bytes([low, high]).into()..)?;
    }
}

/// Returns fewer than `length` bytes if the rest cannot be read.
fn bytes_at(file: &Arc<File>, position: u64, length: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    let _ = FileReader::buffered(file, position).take(length as u64).read_to_end(&mut bytes);
    bytes
}

fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// Finds the chunks' lengths by decoding them. The last length may be that of a damaged chunk.
pub fn chunk_lengths(mut data: impl Read) -> Vec<u64> {
    let (mut lengths, mut buffer, mut start) = (Vec::new(), Vec::new(), 0);
    while lengths.len() < CHUNKS_MAX {
        let rest = &buffer[start..];
        let outcome = measure(rest);
        if let Ok(length @ 1..) = outcome {
            lengths.push(length as u64);
            start += length;
            continue;
        }
        let held = rest.len();
        buffer.drain(..std::mem::take(&mut start));
        if outcome.err().is_none_or(|error| error.fault == Fault::Truncated) {
            let wanted = held.max(1 << 20).min(CHUNK_BYTES_MAX - held);
            // An error is ignored here, since the caller meets it again when it reads the chunks.
            let _ = data.by_ref().take(wanted as u64).read_to_end(&mut buffer);
        }
        if buffer.len() == held {
            lengths.extend((held > 0).then_some(held as u64));
            break;
        }
    }
    lengths
}

fn measure(bytes: &[u8]) -> Result<usize, DecodeError> {
    let mut decoder = Decoder::new(bytes)?;
    while decoder.next_rpc()?.is_some() {}
    Ok(decoder.offset())
}
