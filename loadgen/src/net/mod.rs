//! The clients' sockets. None blocks, so one thread serves many players.

mod angen;
mod lobby;
mod matrix;
mod messages;
mod reactor;
mod spring;
mod tls;

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpStream};

use rustix::io::Errno;
use socket2::{Domain, Socket, Type};

pub use self::lobby::{LobbyClients, Protocol};
pub use self::matrix::{MatrixClients, MatrixEvent};
pub use self::messages::{Identity, Notice, Request, RoomTicket};
pub use self::reactor::{Reactor, Source};
pub use self::tls::{connect_securely, trusting_config};

/// 127.1.0.0. Each player gets their own address above it, so per-address limits act as they would
/// in real use.
const FIRST_SOURCE: u32 = 0x7F01_0000;

/// `None` unless the server is on IPv4 loopback, where all of 127.0.0.0/8 is ours.
pub fn source_address(server: SocketAddr, player: usize) -> Option<IpAddr> {
    let is_local = server.is_ipv4() && server.ip().is_loopback();
    is_local.then(|| Ipv4Addr::from_bits(FIRST_SOURCE + player as u32).into())
}

pub fn begin_connecting(
    server: SocketAddr,
    player: usize,
    receive_buffer_bytes: Option<usize>,
) -> io::Result<TcpStream> {
    let socket = Socket::new(Domain::for_address(server), Type::STREAM.nonblocking(), None)?;
    socket.set_tcp_nodelay(true)?;
    if let Some(bytes) = receive_buffer_bytes {
        socket.set_recv_buffer_size(bytes)?;
    }
    if let Some(source) = source_address(server, player) {
        socket.bind(&SocketAddr::new(source, 0).into())?;
    }
    match socket.connect(&server.into()) {
        Err(error) if Errno::from_io_error(&error) != Some(Errno::INPROGRESS) => Err(error),
        _ => Ok(socket.into()),
    }
}

fn player_at(address: IpAddr) -> Option<usize> {
    let IpAddr::V4(address) = address else { return None };
    Some(address.to_bits().checked_sub(FIRST_SOURCE)? as usize)
}
