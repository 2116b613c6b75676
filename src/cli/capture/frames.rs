//! Extracts the UDP datagram from a captured frame's link and IP headers.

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
    /// The interface's index in the capture file.
    pub interface: u32,
    pub bytes: &'a [u8],
    pub is_cut: bool,
}

#[derive(Default)]
pub struct Frames {
    reassembly: Reassembly,
}

impl Frame<'_> {
    /// Identifies the interface and direction from Linux's "cooked" header. Its version 2 has the
    /// interface's index, and version 1 only the kind of device.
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
    /// Returns `None` for a frame that is not UDP, and for a fragment that completes no datagram.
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

    /// Returns the datagrams that lack fragments, each with the frame number of its first.
    pub fn finish(self) -> impl Iterator<Item = (u64, Item<'static>)> {
        let unfinished = self.reassembly.unfinished().into_iter();
        unfinished.map(|(number, hosts)| (number, Item::Unreadable(Some(hosts), Loss::Fragments)))
    }
}

/// Returns the source and destination addresses, and the fragment's position.
fn ip_fields(net: &LaxNetSlice) -> Option<([IpAddr; 2], Option<Fragment>)> {
    match net {
        LaxNetSlice::Ipv4(ip) => {
            let header = ip.header();
            let fragment = Fragment {
                id: header.identification().into(),
                offset: header.fragments_offset(),
                has_more: header.more_fragments(),
            };
            let hosts = [header.source_addr(), header.destination_addr()].map(IpAddr::V4);
            Some((hosts, Some(fragment)))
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
