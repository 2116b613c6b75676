//! Reads the datagrams of a capture file, whatever its format.

mod fragments;
mod frames;
mod pcap;

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::{IpAddr, SocketAddr};
use std::path::Path;

use anyhow::Context;

use super::decoded::decoded;
use muster_wire::matrix::Direction;
use muster_wire::text::Encoding;

pub enum Item<'a> {
    Labelled(Direction, &'a [u8]),
    Udp(Udp<'a>),
    /// A frame that may hold UDP but cannot be read, with its two hosts if they are known.
    Unreadable(Option<[IpAddr; 2]>, Loss),
}

pub struct Udp<'a> {
    pub from: SocketAddr,
    pub to: SocketAddr,
    pub interface: Interface,
    pub payload: &'a [u8],
    /// Whether the capture holds only the start of the payload.
    pub is_cut: bool,
}

/// Where a frame was seen, as far as the file says. `tcpdump -i any` sees a packet on each
/// interface that it crosses.
pub type Interface = (u32, u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Loss {
    #[error("cut short by the snap length; capture with -s 0")]
    Cut,
    #[error("missing IP fragments; filter by host, since a port filter drops all but the first")]
    Fragments,
    #[error("of link type {0}, which cannot be read")]
    LinkType(i32),
}

/// Calls `visit` with each item and its line or frame number, counted from 1.
pub fn read(path: &Path, mut visit: impl FnMut(u64, Item)) -> anyhow::Result<()> {
    let mut input: Box<dyn BufRead + Send> = Box::new(BufReader::new(File::open(path)?));
    if input.fill_buf()?.starts_with(&[0x1F, 0x8B]) {
        input = Box::new(BufReader::new(flate2::bufread::MultiGzDecoder::new(input)));
    }
    match input.fill_buf()? {
        [0x0A, 0x0D, 0x0D, 0x0A, ..] | [0xA1, 0xB2, ..] | [_, _, 0xB2, 0xA1, ..] => {
            pcap::read(input, &mut visit)
        }
        _ => read_json_lines(decoded(input, Encoding::UTF_8), &mut visit),
    }
}

fn read_json_lines(input: impl BufRead, visit: &mut impl FnMut(u64, Item)) -> anyhow::Result<()> {
    #[derive(serde::Deserialize)]
    struct Record {
        dir: Direction,
        hex: String,
    }

    for (number, line) in (1..).zip(input.lines()) {
        let parse = |line: &str| -> anyhow::Result<_> {
            let record: Record = serde_json::from_str(line)?;
            Ok((record.dir, hex::decode(record.hex.replace(' ', ""))?))
        };
        let line = line
            .with_context(|| format!("line {number} is not UTF-8 text, nor is this a pcap file"))?;
        let line = line.trim_start_matches('\u{FEFF}').trim();
        if !line.is_empty() {
            let expected = || format!(r#"line {number} is not like {{"dir":"C","hex":"00..."}}"#);
            let (direction, bytes) = parse(line).with_context(expected)?;
            visit(number, Item::Labelled(direction, &bytes));
        }
    }
    Ok(())
}
