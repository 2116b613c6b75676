//! Writes a datagram as an Ethernet frame, with its IP and UDP headers and checksums.

use std::net::IpAddr;

use etherparse::{EtherType, Ethernet2Header, IpNumber, Ipv4Header, Ipv6Header, UdpHeader};

/// The space for one frame. It is the least that AF_XDP allows.
pub const FRAME_BYTES: usize = 2048;
/// Without the frame check sequence, which the device appends.
const ETHERNET_BYTES_MIN: usize = 60;

pub type Mac = [u8; 6];

/// A packet's source and destination.
#[derive(Clone, Copy, Debug)]
pub enum Addresses {
    V4([u8; 4], [u8; 4]),
    V6([u8; 16], [u8; 16]),
}

impl Addresses {
    /// `None` if the two are of different families.
    pub fn new(source: IpAddr, destination: IpAddr) -> Option<Self> {
        match (source, destination) {
            (IpAddr::V4(from), IpAddr::V4(to)) => Some(Self::V4(from.octets(), to.octets())),
            (IpAddr::V6(from), IpAddr::V6(to)) => Some(Self::V6(from.octets(), to.octets())),
            _ => None,
        }
    }
}

/// What all frames for one peer share, apart from the next hop's link address.
#[derive(Clone, Copy, Debug)]
pub struct Headers {
    pub source_mac: Mac,
    pub addresses: Addresses,
    pub source_port: u16,
    pub destination_port: u16,
    pub hop_limit: u8,
    /// The longest IP packet that the path takes.
    pub mtu: u32,
}

impl Headers {
    pub fn fits(&self, payload: &[u8]) -> bool {
        let ip_bytes = match self.addresses {
            Addresses::V4(..) => Ipv4Header::MIN_LEN,
            Addresses::V6(..) => Ipv6Header::LEN,
        };
        let packet_bytes = ip_bytes + UdpHeader::LEN + payload.len();
        packet_bytes <= (self.mtu as usize).min(FRAME_BYTES - Ethernet2Header::LEN)
    }

    /// Returns the frame's length. The payload must fit.
    pub fn write(&self, next_hop: Mac, payload: &[u8], frame: &mut [u8; FRAME_BYTES]) -> usize {
        const FITS: &str = "a payload that fits in a frame fits in a packet";
        let mut end = 0;
        let mut append = |bytes: &[u8]| {
            frame[end..][..bytes.len()].copy_from_slice(bytes);
            end += bytes.len();
        };
        let ethernet = |ether_type| Ethernet2Header {
            source: self.source_mac,
            destination: next_hop,
            ether_type,
        };
        let &Self { source_port, destination_port, hop_limit, .. } = self;
        let length = (UdpHeader::LEN + payload.len()) as u16;
        let mut udp = UdpHeader { source_port, destination_port, length, checksum: 0 };
        udp.checksum = match self.addresses {
            Addresses::V4(source, destination) => {
                let mut ip = Ipv4Header::new(length, hop_limit, IpNumber::UDP, source, destination)
                    .expect(FITS);
                // A packet that is never fragmented needs no identification (RFC 6864).
                ip.dont_fragment = true;
                ip.header_checksum = ip.calc_header_checksum();
                append(&ethernet(EtherType::IPV4).to_bytes());
                append(&ip.to_bytes());
                udp.calc_checksum_ipv4_raw(source, destination, payload).expect(FITS)
            }
            Addresses::V6(source, destination) => {
                let ip = Ipv6Header {
                    payload_length: length,
                    next_header: IpNumber::UDP,
                    hop_limit,
                    source,
                    destination,
                    ..Ipv6Header::default()
                };
                append(&ethernet(EtherType::IPV6).to_bytes());
                append(&ip.to_bytes());
                udp.calc_checksum_ipv6_raw(source, destination, payload).expect(FITS)
            }
        };
        append(&udp.to_bytes());
        append(payload);
        // A zero-copy driver may not pad a short frame. The padding must not show an older one.
        let padded = end.max(ETHERNET_BYTES_MIN);
        frame[end..padded].fill(0);
        padded
    }
}
