//! The clients' sockets, all on one thread.

mod angen;
mod lobby;
mod matrix;
mod reactor;
mod spring;
mod tls;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

pub use self::lobby::{Identity, Lobbies, Notice, Protocol, Request, RoomTicket};
pub use self::matrix::{MatrixClients, MatrixEvent};
pub use self::reactor::{Reactor, Source};

/// 127.1.0.0. Each player has an address of its own above it, as real players do.
const FIRST_SOURCE: u32 = 0x7F01_0000;

/// `None` unless the server is on IPv4 loopback, where all of 127.0.0.0/8 is ours.
fn source_address(server: SocketAddr, player: usize) -> Option<IpAddr> {
    let is_local = server.is_ipv4() && server.ip().is_loopback();
    is_local.then(|| Ipv4Addr::from_bits(FIRST_SOURCE + player as u32).into())
}

fn player_at(address: IpAddr) -> Option<usize> {
    let IpAddr::V4(address) = address else { return None };
    Some(address.to_bits().checked_sub(FIRST_SOURCE)? as usize)
}
