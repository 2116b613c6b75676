//! Binds one socket per shard to each port.

use std::io;
use std::net::{SocketAddr, TcpListener, UdpSocket};
use std::os::fd::AsRawFd;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use socket2::{Domain, Socket, TcpKeepalive, Type};

use super::steering::Steering;

/// The size requested in each direction. The kernel caps it at `net.core.rmem_max` and `wmem_max`.
pub const UDP_BUFFER_BYTES: usize = 4 * 1024 * 1024;
/// The kernel caps it at `net.core.somaxconn`.
const LISTEN_BACKLOG: i32 = 65_535;

/// Finds a peer that has vanished within about three minutes, on protocols with no heartbeat.
const KEEPALIVE: TcpKeepalive = TcpKeepalive::new()
    .with_time(Duration::from_secs(120))
    .with_interval(Duration::from_secs(10))
    .with_retries(6);
/// The same limit for a peer that vanishes with data on its way, when no keepalive is sent.
const USER_TIMEOUT: Duration = Duration::from_secs(180);

#[derive(Debug, Default)]
pub struct ShardSockets {
    pub udp: Option<UdpSocket>,
    pub listeners: Vec<TcpListener>,
}

/// `count` non-blocking sockets on one port, in shard order.
pub fn bind_udp(
    address: SocketAddr,
    count: usize,
    steering: Option<Steering>,
) -> io::Result<Vec<UdpSocket>> {
    let sockets = bind_group(address, count, Type::DGRAM, |socket| {
        socket.set_recv_buffer_size(UDP_BUFFER_BYTES)?;
        socket.set_send_buffer_size(UDP_BUFFER_BYTES)?;
        if address.ip().is_unspecified() { report_local_address(socket, address) } else { Ok(()) }
    })?;
    if let Some(steering) = steering.filter(|_| count > 1)
        && let Err(error) = attach_program(&sockets[0], &mut steering.program(count))
    {
        tracing::warn!("the kernel refused to steer UDP ({error}); cores will forward datagrams");
    }
    Ok(sockets.into_iter().map(UdpSocket::from).collect())
}

/// `count` non-blocking listeners on one port. The kernel spreads connections over them.
pub fn bind_tcp(address: SocketAddr, count: usize) -> io::Result<Vec<TcpListener>> {
    let sockets = bind_group(address, count, Type::STREAM, |socket| {
        socket.set_reuse_address(true)?;
        // Accepted sockets inherit these options. Nagle's delay gains nothing, as a turn's output is
        // one write.
        socket.set_tcp_keepalive(&KEEPALIVE)?;
        socket.set_tcp_user_timeout(Some(USER_TIMEOUT))?;
        socket.set_tcp_nodelay(true)
    })?;
    sockets.iter().try_for_each(|socket| socket.listen(LISTEN_BACKLOG))?;
    Ok(sockets.into_iter().map(TcpListener::from).collect())
}

fn bind_group(
    mut address: SocketAddr,
    count: usize,
    kind: Type,
    configure: impl Fn(&Socket) -> io::Result<()>,
) -> io::Result<Vec<Socket>> {
    let mut bind = |index| {
        let socket = Socket::new(Domain::for_address(address), kind.nonblocking(), None)?;
        if address.is_ipv6() {
            socket.set_only_v6(false)?;
        }
        configure(&socket)?;
        // The first bind is exclusive, so that a port in use is an error and is not shared.
        socket.set_reuse_port(index > 0)?;
        socket.bind(&address.into())?;
        socket.set_reuse_port(count > 1)?;
        address = socket.local_addr()?.as_socket().unwrap_or(address);
        Ok(socket)
    };
    (0..count).map(&mut bind).collect()
}

/// Applies to the socket's whole `SO_REUSEPORT` group, whose indices follow the order of binding.
fn attach_program(socket: &Socket, steps: &mut [libc::sock_filter]) -> io::Result<()> {
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    set_option(socket, libc::SOL_SOCKET, libc::SO_ATTACH_REUSEPORT_CBPF, &program)
}

fn report_local_address(socket: &Socket, address: SocketAddr) -> io::Result<()> {
    let (level, name) = match address {
        SocketAddr::V4(_) => (libc::IPPROTO_IP, libc::IP_PKTINFO),
        SocketAddr::V6(_) => (libc::IPPROTO_IPV6, libc::IPV6_RECVPKTINFO),
    };
    set_option(socket, level, name, &1i32)
}

pub(super) fn set_option<T>(socket: &Socket, level: i32, name: i32, value: &T) -> io::Result<()> {
    let (value, size) = (std::ptr::from_ref(value).cast(), size_of::<T>() as _);
    // SAFETY: the pointer and size describe one live value, which the kernel only reads.
    let result = unsafe { libc::setsockopt(socket.as_raw_fd(), level, name, value, size) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Lifts the soft limit on descriptors, often 1,024, to the hard one. Returns the limit in force.
pub fn raise_descriptor_limit() -> Option<u64> {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).map_or(current, |()| maximum)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_accepted_connection_gives_up_on_a_vanished_peer_with_or_without_data_in_flight() {
        let listener = bind_tcp(([127, 0, 0, 1], 0).into(), 1).unwrap().remove(0);
        let _client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        listener.set_nonblocking(false).unwrap();
        let accepted = Socket::from(listener.accept().unwrap().0);
        assert!(accepted.keepalive().unwrap());
        assert_eq!(accepted.tcp_user_timeout().unwrap(), Some(Duration::from_mins(3)));
    }
}
