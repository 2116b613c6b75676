//! Answers the launcher's search for a server on the local network.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use super::launcher::answer_discovery;
use muster_engine::spawn_essential;

const GROUP: Ipv4Addr = Ipv4Addr::new(239, 31, 97, 8);
/// How often the thread checks whether it should end.
const TIMEOUT: Duration = Duration::from_secs(5);

/// Dropping it ends its thread.
#[derive(Debug)]
pub struct Discovery(Arc<UdpSocket>);

impl Discovery {
    /// Broadcasts reach only a socket that is bound to every address.
    pub fn bind(address: SocketAddr) -> io::Result<UdpSocket> {
        UdpSocket::bind((Ipv4Addr::UNSPECIFIED, address.port()))
    }

    /// Replies leave from `bind`, since the launcher takes their source for the server's address.
    pub fn start(socket: UdpSocket, bind: IpAddr, server_id: Uuid) -> io::Result<Self> {
        let socket = Arc::new(socket);
        socket.set_read_timeout(Some(TIMEOUT))?;
        let interface =
            if let IpAddr::V4(address) = bind { address } else { Ipv4Addr::UNSPECIFIED };
        // A host with no route for multicast still hears broadcasts.
        let _ = socket.join_multicast_v4(&GROUP, &interface);
        let reply_socket =
            (!interface.is_unspecified()).then(|| UdpSocket::bind((interface, 0))).transpose()?;
        let wanted = Arc::downgrade(&socket);
        spawn_essential("discovery".to_owned(), move || {
            let mut datagram = [0; 64];
            while let Some(socket) = wanted.upgrade() {
                if let Ok((length, from)) = socket.recv_from(&mut datagram)
                    && let Some(reply) =
                        answer_discovery(&datagram[..length], server_id).filter(|_| is_local(from))
                {
                    // A lost reply does no harm, since the launcher asks three times.
                    let _ = reply_socket.as_ref().unwrap_or(&socket).send_to(&reply, from);
                }
            }
        })?;
        Ok(Self(socket))
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

/// The reply is longer than the question, so it must not go to a forged address on the internet.
fn is_local(from: SocketAddr) -> bool {
    let IpAddr::V4(ip) = from.ip() else { return false };
    // RFC 6598's 100.64.0.0/10, which Tailscale uses.
    let is_shared = matches!(ip.octets(), [100, 64..128, ..]);
    is_shared || ip.is_private() || ip.is_link_local() || ip.is_loopback()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_addresses_that_the_internet_does_not_route_are_answered() {
        let is_local = |ip: &str| super::is_local(format!("{ip}:1").parse().unwrap());
        assert_eq!(
            ["100.64.0.0", "100.127.255.255", "10.0.0.1", "169.254.0.1"].map(is_local),
            [true; 4]
        );
        assert_eq!(
            ["100.63.255.255", "100.128.0.0", "192.0.2.1", "[2001:db8::1]"].map(is_local),
            [false; 4]
        );
    }
}
