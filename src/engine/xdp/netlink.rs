//! Asks the kernel about links, routes and neighbours, and hears when they change. None of this
//! needs a privilege.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, BorrowedFd};

use netlink_packet_core::{NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
use netlink_packet_route::link::{
    AfSpecInet6, AfSpecUnspec, LinkAttribute, LinkFlags, LinkLayerType, LinkMessage,
};
use netlink_packet_route::neighbour::{
    NeighbourAddress, NeighbourAttribute, NeighbourMessage, NeighbourState,
};
use netlink_packet_route::route::{
    RouteAddress, RouteAttribute, RouteMessage, RouteMetric, RouteType, RouteVia,
};
use netlink_packet_route::{AddressFamily, RouteNetlinkMessage as Message};
use netlink_sys::Socket;
use netlink_sys::protocols::NETLINK_ROUTE;

use super::frame::Mac;

const MESSAGE_BYTES_MAX: usize = 32 * 1024;
const GROUPS: [u32; 9] = [
    libc::RTNLGRP_LINK,
    libc::RTNLGRP_NEIGH,
    libc::RTNLGRP_NEXTHOP,
    libc::RTNLGRP_IPV4_IFADDR,
    libc::RTNLGRP_IPV4_ROUTE,
    libc::RTNLGRP_IPV4_RULE,
    libc::RTNLGRP_IPV6_IFADDR,
    libc::RTNLGRP_IPV6_ROUTE,
    libc::RTNLGRP_IPV6_RULE,
];

#[derive(Clone, Copy, Default)]
pub struct Link {
    /// `None` unless the link is Ethernet.
    pub mac: Option<Mac>,
    pub is_up: bool,
    pub mtu: u32,
    /// A router's advertisement can set this below `mtu`.
    pub ipv6_mtu: Option<u32>,
    pub allocated_queues: u32,
}

/// How the kernel would send one datagram.
#[derive(Default)]
pub struct KernelRoute {
    pub is_local: bool,
    /// `None` unless the route is unicast, with no encapsulation.
    pub interface: Option<u32>,
    pub gateway: Option<IpAddr>,
    pub preferred_source: Option<IpAddr>,
    pub mtu: Option<u32>,
    pub hop_limit: Option<u8>,
}

pub enum Change {
    /// `mac` is `None` if the neighbour can no longer be used.
    Neighbour { interface: u32, address: IpAddr, mac: Option<Mac> },
    /// A link, address, route or rule has changed, or notifications were lost.
    Routes,
}

pub struct Netlink {
    socket: Socket,
    buffer: Vec<u8>,
    sequence: u32,
}

impl AsFd for Netlink {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl Netlink {
    /// Opens a socket for queries.
    pub fn open() -> io::Result<Self> {
        let mut socket = Socket::new(NETLINK_ROUTE)?;
        socket.bind_auto()?;
        Ok(Self { socket, buffer: Vec::with_capacity(MESSAGE_BYTES_MAX), sequence: 0 })
    }

    /// Opens a socket for `next_change`.
    pub fn subscribe() -> io::Result<Self> {
        let netlink = Self::open()?;
        GROUPS.iter().try_for_each(|&group| netlink.socket.add_membership(group))?;
        Ok(netlink)
    }

    /// `None` if no notification is waiting.
    pub fn next_change(&mut self) -> Option<Change> {
        loop {
            let (message, exists) = match self.receive().map(|message| message.payload) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return None,
                Ok(NetlinkPayload::InnerMessage(Message::NewNeighbour(one))) => (one, true),
                Ok(NetlinkPayload::InnerMessage(Message::DelNeighbour(one))) => (one, false),
                Ok(NetlinkPayload::InnerMessage(Message::GetNeighbour(_))) => continue,
                _ => return Some(Change::Routes),
            };
            // A bridge's forwarding entries come this way too, and have no IP address.
            if let Some(address) = neighbour_address(&message) {
                let mac = usable_mac(&message).filter(|_| exists);
                return Some(Change::Neighbour { interface: message.header.ifindex, address, mac });
            }
        }
    }

    pub fn link(&mut self, index: u32) -> io::Result<Link> {
        let mut request = LinkMessage::default();
        request.header.index = index;
        let Message::NewLink(answer) = self.ask(Message::GetLink(request))? else {
            return Err(io::ErrorKind::InvalidData.into());
        };
        let is_ethernet = answer.header.link_layer_type == LinkLayerType::Ether;
        let is_up = answer.header.flags.contains(LinkFlags::Up);
        let mut link = Link { is_up, ..Link::default() };
        for attribute in answer.attributes {
            match attribute {
                LinkAttribute::Address(bytes) if is_ethernet => link.mac = bytes.try_into().ok(),
                LinkAttribute::Mtu(mtu) => link.mtu = mtu,
                LinkAttribute::NumTxQueues(count) => link.allocated_queues = count,
                LinkAttribute::AfSpecUnspec(families) => link.ipv6_mtu = ipv6_mtu(&families),
                _ => {}
            }
        }
        Ok(link)
    }

    /// The ports matter to policy rules, and to the choice among several next hops. The source's
    /// address may be unspecified.
    pub fn route(
        &mut self,
        source: SocketAddr,
        destination: SocketAddr,
    ) -> io::Result<KernelRoute> {
        let mut request = RouteMessage::default();
        let prefix_length = if destination.is_ipv4() { 32 } else { 128 };
        request.header.address_family = family(destination.ip());
        request.header.destination_prefix_length = prefix_length;
        request.attributes = vec![
            RouteAttribute::Destination(destination.ip().into()),
            RouteAttribute::IpProto(libc::IPPROTO_UDP as u8),
            RouteAttribute::Sport(source.port()),
            RouteAttribute::Dport(destination.port()),
        ];
        if !source.ip().is_unspecified() {
            request.header.source_prefix_length = prefix_length;
            request.attributes.push(RouteAttribute::Source(source.ip().into()));
        }
        if let SocketAddr::V6(destination) = destination
            && destination.scope_id() != 0
        {
            request.attributes.push(RouteAttribute::Oif(destination.scope_id()));
        }
        match self.ask(Message::GetRoute(request))? {
            Message::NewRoute(answer) => Ok(read_route(answer)),
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }

    /// The neighbour's link address, if it can be used.
    pub fn neighbour(&mut self, interface: u32, address: IpAddr) -> Option<Mac> {
        let mut request = NeighbourMessage::default();
        request.header.family = family(address);
        request.header.ifindex = interface;
        request.attributes.push(NeighbourAttribute::Destination(address.into()));
        match self.ask(Message::GetNeighbour(request)) {
            Ok(Message::NewNeighbour(answer)) => usable_mac(&answer),
            _ => None,
        }
    }

    /// The kernel queues its answer before `send` returns, so this never waits for one.
    fn ask(&mut self, request: Message) -> io::Result<Message> {
        let mut request = NetlinkMessage::from(request);
        self.sequence = self.sequence.wrapping_add(1);
        request.header.flags = NLM_F_REQUEST;
        request.header.sequence_number = self.sequence;
        request.finalize();
        self.buffer.clear();
        self.buffer.resize(request.buffer_len(), 0);
        request.serialize(&mut self.buffer);
        self.socket.send(&self.buffer, 0)?;
        loop {
            let (header, payload) = self.receive()?.into_parts();
            match payload {
                _ if header.sequence_number != self.sequence => {}
                NetlinkPayload::InnerMessage(answer) => return Ok(answer),
                NetlinkPayload::Error(error) => return Err(error.to_io()),
                _ => return Err(io::ErrorKind::InvalidData.into()),
            }
        }
    }

    fn receive(&mut self) -> io::Result<NetlinkMessage<Message>> {
        self.buffer.clear();
        self.socket.recv(&mut self.buffer, libc::MSG_DONTWAIT)?;
        NetlinkMessage::deserialize(&self.buffer).map_err(io::Error::other)
    }
}

fn family(address: IpAddr) -> AddressFamily {
    if address.is_ipv4() { AddressFamily::Inet } else { AddressFamily::Inet6 }
}

fn ipv6_mtu(families: &[AfSpecUnspec]) -> Option<u32> {
    let settings = families.iter().find_map(|family| match family {
        AfSpecUnspec::Inet6(settings) => Some(settings),
        _ => None,
    });
    settings?.iter().find_map(|setting| match setting {
        AfSpecInet6::DevConf(values) => values.mtu6.try_into().ok(),
        _ => None,
    })
}

fn read_route(answer: RouteMessage) -> KernelRoute {
    let ip = |address| match address {
        RouteAddress::Inet(ip) => Some(IpAddr::V4(ip)),
        RouteAddress::Inet6(ip) => Some(IpAddr::V6(ip)),
        _ => None,
    };
    let mut is_plain = answer.header.kind == RouteType::Unicast;
    let is_local = answer.header.kind == RouteType::Local;
    let mut route = KernelRoute { is_local, ..KernelRoute::default() };
    for attribute in answer.attributes {
        match attribute {
            RouteAttribute::Oif(index) => route.interface = Some(index),
            RouteAttribute::Gateway(address) => route.gateway = ip(address),
            RouteAttribute::Via(RouteVia::Inet6(address)) => route.gateway = Some(address.into()),
            RouteAttribute::PrefSource(address) => route.preferred_source = ip(address),
            RouteAttribute::Via(_)
            | RouteAttribute::MultiPath(_)
            | RouteAttribute::Encap(_)
            | RouteAttribute::EncapType(_) => is_plain = false,
            RouteAttribute::Metrics(metrics) => {
                for metric in metrics {
                    match metric {
                        RouteMetric::Mtu(mtu) => route.mtu = Some(mtu),
                        RouteMetric::Hoplimit(limit) => route.hop_limit = limit.try_into().ok(),
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }
    route.interface = route.interface.filter(|_| is_plain);
    route
}

fn neighbour_address(message: &NeighbourMessage) -> Option<IpAddr> {
    message.attributes.iter().find_map(|attribute| match *attribute {
        NeighbourAttribute::Destination(NeighbourAddress::Inet(ip)) => Some(ip.into()),
        NeighbourAttribute::Destination(NeighbourAddress::Inet6(ip)) => Some(ip.into()),
        _ => None,
    })
}

/// A stale neighbour is not usable. The kernel checks a neighbour only when it sends to a stale
/// one itself, so the next datagram must take the socket. During the check the address is usable.
fn usable_mac(message: &NeighbourMessage) -> Option<Mac> {
    use NeighbourState::{Delay, Noarp, Permanent, Probe, Reachable};
    let is_usable = matches!(message.header.state, Reachable | Delay | Probe | Permanent | Noarp);
    message.attributes.iter().find_map(|attribute| match attribute {
        NeighbourAttribute::LinkLayerAddress(bytes) if is_usable => bytes[..].try_into().ok(),
        _ => None,
    })
}
