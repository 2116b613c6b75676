//! Reads the datagrams of a capture file, whatever its format.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::net::{IpAddr, SocketAddr};
use std::path::Path;

use anyhow::{Context, anyhow, bail};
use etherparse::{EtherType, NetSlice, SlicedPacket, TransportSlice};
use pcap_parser::data::{PacketData, get_packetdata};
use pcap_parser::{Block, Linktype, PcapBlockOwned, PcapError};

use crate::wire::matrix::Direction;

/// Holds the largest block that capture tools write.
const PCAP_BUFFER_BYTES: usize = 1 << 20;

pub enum Origin {
    Labelled(Direction),
    Addressed { from: SocketAddr, to: SocketAddr },
}

/// Calls `visit` with each datagram and its line or frame number, counted from 1.
pub fn read(path: &Path, mut visit: impl FnMut(u64, Origin, &[u8])) -> anyhow::Result<()> {
    let mut input: Box<dyn BufRead + Send> = Box::new(BufReader::new(File::open(path)?));
    if input.fill_buf()?.starts_with(&[0x1F, 0x8B]) {
        input = Box::new(BufReader::new(flate2::bufread::MultiGzDecoder::new(input)));
    }
    match input.fill_buf()? {
        [0x0A, 0x0D, 0x0D, 0x0A, ..] | [0xA1, 0xB2, ..] | [_, _, 0xB2, 0xA1, ..] => {
            read_pcap(input, &mut visit)
        }
        _ => read_json_lines(input, &mut visit),
    }
}

fn read_json_lines(
    input: impl BufRead,
    visit: &mut impl FnMut(u64, Origin, &[u8]),
) -> anyhow::Result<()> {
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
            visit(number, Origin::Labelled(direction), &bytes);
        }
    }
    Ok(())
}

fn read_pcap(
    input: impl Read + Send,
    visit: &mut impl FnMut(u64, Origin, &[u8]),
) -> anyhow::Result<()> {
    let mut reader = pcap_parser::create_reader(PCAP_BUFFER_BYTES, input)
        .map_err(|error| anyhow!("the capture's header is unreadable: {error}"))?;
    let (mut link_types, mut number) = (Vec::new(), 0);
    loop {
        let (length, block) = match reader.next() {
            Ok(next) => next,
            Err(PcapError::Eof) => return Ok(()),
            Err(PcapError::Incomplete(_)) => match reader.refill() {
                Ok(()) => continue,
                Err(error) => bail!("the capture is unreadable after frame {number}: {error}"),
            },
            Err(error) => {
                bail!("the capture is cut short or corrupt after frame {number}: {error}")
            }
        };
        let mut frame = None;
        match block {
            PcapBlockOwned::LegacyHeader(header) => link_types = vec![header.network],
            PcapBlockOwned::NG(Block::SectionHeader(_)) => link_types.clear(),
            PcapBlockOwned::NG(Block::InterfaceDescription(about)) => {
                link_types.push(about.linktype)
            }
            PcapBlockOwned::Legacy(packet) => frame = Some((0, packet.data)),
            PcapBlockOwned::NG(Block::EnhancedPacket(packet)) => {
                frame = Some((packet.if_id, packet.data))
            }
            PcapBlockOwned::NG(Block::SimplePacket(packet)) => frame = Some((0, packet.data)),
            PcapBlockOwned::NG(_) => {}
        }
        if let Some((interface, bytes)) = frame {
            number += 1;
            let link_type = link_types.get(interface as usize);
            if let Some((origin, payload)) = link_type.and_then(|&link| udp_datagram(link, bytes)) {
                visit(number, origin, payload);
            }
        }
        reader.consume(length);
    }
}

fn udp_datagram(link_type: Linktype, frame: &[u8]) -> Option<(Origin, &[u8])> {
    let packet = match get_packetdata(frame, link_type, frame.len())? {
        PacketData::L2(bytes) => SlicedPacket::from_ethernet(bytes),
        PacketData::L3(ether_type, bytes) => {
            SlicedPacket::from_ether_type(EtherType(ether_type), bytes)
        }
        PacketData::L4(..) | PacketData::Unsupported(_) => return None,
    };
    let SlicedPacket { net, transport: Some(TransportSlice::Udp(udp)), .. } = packet.ok()? else {
        return None;
    };
    let (from, to): (IpAddr, IpAddr) = match net? {
        NetSlice::Ipv4(ip) => {
            (ip.header().source_addr().into(), ip.header().destination_addr().into())
        }
        NetSlice::Ipv6(ip) => {
            (ip.header().source_addr().into(), ip.header().destination_addr().into())
        }
        NetSlice::Arp(_) => return None,
    };
    let (from, to) = ((from, udp.source_port()).into(), (to, udp.destination_port()).into());
    Some((Origin::Addressed { from, to }, udp.payload()))
}
