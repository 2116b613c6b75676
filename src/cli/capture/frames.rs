//! From a captured frame, through its link and IP headers, to a UDP datagram.

use std::net::IpAddr;

use etherparse::{
    EtherType, IpNumber, Ipv6ExtensionSlice, LaxNetSlice, LaxSlicedPacket, UdpHeader,
};
use pcap_parser::Linktype;
use pcap_parser::data::{PacketData, get_packetdata};

use super::fragments::{Fragment, Reassembly};
use super::{Interface, Item, Loss, Udp};

pub struct Frame<'a> {
    pub number: u64,
    pub link_type: Linktype,
    /// Among those of the file.
    pub interface: u32,
    pub bytes: &'a [u8],
    pub is_cut: bool,
}

#[derive(Default)]
pub struct Frames {
    reassembly: Reassembly,
}

impl Frame<'_> {
    /// A cooked header tells interfaces apart: version 2 by index, and version 1 only by the kind of
    /// device. Both say whether the packet came in or went out.
    fn seen_on(&self) -> Interface {
        let field = match self.link_type {
            Linktype::LINUX_SLL => self.bytes.get(..4),
            Linktype::LINUX_SLL2 => self.bytes.get(4..11),
            _ => None,
        };
        let bytes = field.unwrap_or_default().iter();
        (self.interface, bytes.fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }
}

impl Frames {
    /// `None` for what is not UDP, and for a fragment that completes nothing.
    pub fn read<'a>(&'a mut self, frame: &Frame<'a>) -> Option<Item<'a>> {
        let cut = |hosts| frame.is_cut.then_some(Item::Unreadable(hosts, Loss::Cut));
        let packet = match get_packetdata(frame.bytes, frame.link_type, frame.bytes.len()) {
            Some(PacketData::L2(bytes)) => LaxSlicedPacket::from_ethernet(bytes).ok(),
            Some(PacketData::L3(kind, bytes)) => {
                Some(LaxSlicedPacket::from_ether_type(EtherType(kind), bytes))
            }
            Some(PacketData::L4(..)) => return None,
            Some(PacketData::Unsupported(_)) => {
                return Some(Item::Unreadable(None, Loss::LinkType(frame.link_type.0)));
            }
            None => None,
        };
        let Some(packet) = packet else { return cut(None) };
        let Some(net) = &packet.net else { return packet.stop_err.and_then(|_| cut(None)) };
        let payload = net.ip_payload_ref().filter(|payload| payload.ip_number == IpNumber::UDP)?;
        let ((hosts, fragment), interface) = (ip_fields(net)?, frame.seen_on());
        let mut bytes = payload.payload;
        if let Some(fragment) = fragment.filter(|_| payload.fragmented) {
            if payload.incomplete {
                return cut(Some(hosts));
            }
            bytes = self.reassembly.add(frame.number, (interface, hosts), fragment, bytes)?;
        }
        let Ok((header, rest)) = UdpHeader::from_slice(bytes) else { return cut(Some(hosts)) };
        // Offload can leave the length at zero.
        let length = usize::from(header.length).checked_sub(UdpHeader::LEN).unwrap_or(rest.len());
        Some(Item::Udp(Udp {
            from: (hosts[0], header.source_port).into(),
            to: (hosts[1], header.destination_port).into(),
            interface,
            payload: rest.get(..length).unwrap_or(rest),
            is_cut: rest.len() < length,
        }))
    }

    /// The datagrams whose fragments never all came, each with the frame of its first.
    pub fn finish(self) -> impl Iterator<Item = (u64, Item<'static>)> {
        let unfinished = self.reassembly.unfinished().into_iter();
        unfinished.map(|(number, hosts)| (number, Item::Unreadable(Some(hosts), Loss::Fragments)))
    }
}

/// The source and the destination, and the fields that place a fragment.
fn ip_fields(net: &LaxNetSlice) -> Option<([IpAddr; 2], Option<Fragment>)> {
    match net {
        LaxNetSlice::Ipv4(ip) => {
            let header = ip.header();
            let fragment = Fragment {
                id: header.identification().into(),
                offset: header.fragments_offset(),
                has_more: header.more_fragments(),
            };
            Some((
                [header.source_addr(), header.destination_addr()].map(IpAddr::V4),
                Some(fragment),
            ))
        }
        LaxNetSlice::Ipv6(ip) => {
            let fragment = ip.extensions().clone().into_iter().find_map(|extension| {
                let Ipv6ExtensionSlice::Fragment(own) = extension else { return None };
                Some(Fragment {
                    id: own.identification(),
                    offset: own.fragment_offset(),
                    has_more: own.more_fragments(),
                })
            });
            let header = ip.header();
            Some(([header.source_addr(), header.destination_addr()].map(IpAddr::V6), fragment))
        }
        LaxNetSlice::Arp(_) => None,
    }
}
