//! Sends datagrams through AF_XDP, which skips the kernel's UDP and IP layers.
//!
//! Each shard has a socket on its own transmit queue, and a cache of routes. One thread asks the
//! kernel for routes on behalf of all shards. A datagram that cannot go this way stays in the
//! outbox, and the driver sends it on the UDP socket.

mod error;
mod fallback;
mod frame;
mod interface;
mod netlink;
mod resolver;
mod ring;
mod route_cache;
mod sender;
mod socket;

use std::net::SocketAddr;

pub use self::error::XdpError;
use self::interface::Interface;
use self::netlink::Netlink;
use self::route_cache::RouteCache;
use self::sender::{NoQueue, Sender};
use self::socket::{UnboundSocket, XdpSocket};
use super::offload::SendOffload;

/// The AF_XDP sockets of a server.
pub struct Xdp {
    /// One for each shard, in order.
    pub offloads: Vec<Box<dyn SendOffload>>,
    /// How many shards have a transmit queue. The others send everything on the UDP socket.
    pub queue_count: usize,
    /// How many of those queues the device reads without a copy.
    pub zero_copy_count: usize,
}

impl Xdp {
    /// Binds shard N to queue N of the interface. `bound` is the address of the shards' UDP sockets.
    pub fn open(name: &str, bound: SocketAddr, shard_count: usize) -> Result<Self, XdpError> {
        let (netlink, interface) = find_interface(name)?;
        let queue_count = interface.queue_count.min(shard_count);
        let open = |queue| XdpSocket::open(interface.index, queue as u32);
        let sockets = (0..queue_count).map(open).collect::<Result<Vec<_>, _>>()?;
        let zero_copy_count = sockets.iter().filter(|socket| socket.is_zero_copy).count();
        let resolvers = resolver::start(netlink, interface.index, bound, queue_count)
            .map_err(XdpError::Netlink)?;
        let mut offloads = Vec::<Box<dyn SendOffload>>::new();
        for (socket, resolver) in sockets.into_iter().zip(resolvers) {
            offloads.push(Box::new(Sender::new(socket, RouteCache::new(resolver))));
        }
        offloads.resize_with(shard_count, || Box::new(NoQueue));
        Ok(Self { offloads, queue_count, zero_copy_count })
    }

    /// Checks that this kernel has AF_XDP, and that this process may use it.
    pub fn check_permitted() -> Result<(), XdpError> {
        socket::create().map(drop)
    }

    /// Does what `open` does short of binding, which could reset a device's queues. Returns how
    /// many shards would have a queue.
    pub fn check(name: &str, shard_count: usize) -> Result<usize, XdpError> {
        let queue_count = find_interface(name)?.1.queue_count.min(shard_count);
        // All are held at once, because together they must fit in the limit on locked memory.
        let sockets = (0..queue_count).map(|_| UnboundSocket::new());
        Ok(sockets.collect::<Result<Vec<_>, _>>()?.len())
    }
}

fn find_interface(name: &str) -> Result<(Netlink, Interface), XdpError> {
    let mut netlink = Netlink::open().map_err(XdpError::Netlink)?;
    let interface = Interface::find(&mut netlink, name)?;
    Ok((netlink, interface))
}
