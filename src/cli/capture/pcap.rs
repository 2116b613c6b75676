//! Reads the frames of pcap and pcapng files.

use std::io::Read;

use anyhow::{anyhow, bail};
use pcap_parser::{Block, PcapBlockOwned, PcapError};

use super::Item;
use super::frames::{Frame, Frames};

/// Holds the largest block that capture tools write.
const PCAP_BUFFER_BYTES: usize = 1 << 20;

pub fn read(input: impl Read + Send, visit: &mut impl FnMut(u64, Item)) -> anyhow::Result<()> {
    let mut reader = pcap_parser::create_reader(PCAP_BUFFER_BYTES, input)
        .map_err(|error| anyhow!("the capture's header is unreadable: {error}"))?;
    let (mut link_types, mut number, mut frames) = (Vec::new(), 0, Frames::default());
    loop {
        let (length, block) = match reader.next() {
            Ok(next) => next,
            Err(PcapError::Eof) => break,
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
            PcapBlockOwned::Legacy(packet) => {
                frame = Some((0, packet.data, packet.caplen, packet.origlen))
            }
            PcapBlockOwned::NG(Block::EnhancedPacket(packet)) => {
                frame = Some((packet.if_id, packet.data, packet.caplen, packet.origlen))
            }
            PcapBlockOwned::NG(Block::SimplePacket(packet)) => {
                frame = Some((0, packet.data, packet.origlen, packet.origlen))
            }
            PcapBlockOwned::NG(_) => {}
        }
        if let Some((interface, padded, kept_length, sent_length)) = frame {
            number += 1;
            let Some(&link_type) = link_types.get(interface as usize) else {
                bail!(
                    "frame {number} is from interface {interface}, which the capture does not describe"
                )
            };
            let bytes = padded.get(..kept_length as usize).unwrap_or(padded);
            let is_cut = bytes.len() < sent_length as usize;
            let frame = Frame { number, link_type, interface, bytes, is_cut };
            frames.read(&frame).into_iter().for_each(|item| visit(number, item));
        }
        reader.consume(length);
    }
    frames.finish().for_each(|(number, item)| visit(number, item));
    Ok(())
}
