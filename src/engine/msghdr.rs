//! Converts a [`Path`] to and from the kernel's socket address and `PKTINFO` control message.

use std::mem::offset_of;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};

use libc::{cmsghdr, in_pktinfo, in6_pktinfo, sockaddr_in, sockaddr_in6};

use super::datagram::Path;

pub const NAME_BYTES: usize = 32;
pub const CONTROL_BYTES: usize = 64;
const CONTROL_DATA: usize = size_of::<cmsghdr>();
const _: () = assert!(size_of::<sockaddr_in6>() <= NAME_BYTES);
const _: () = assert!(control_space(size_of::<in6_pktinfo>()) + control_space(2) <= CONTROL_BYTES);

const LOCAL_V4: usize = CONTROL_DATA + offset_of!(in_pktinfo, ipi_spec_dst);
const LOCAL_V6: usize = CONTROL_DATA + offset_of!(in6_pktinfo, ipi6_addr);

/// The memory that one `msghdr` points to, apart from the payload.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(8))]
pub struct MessageBuffers {
    pub name: [u8; NAME_BYTES],
    pub control: [u8; CONTROL_BYTES],
    pub payload: libc::iovec,
}

impl MessageBuffers {
    pub fn new(payload: *mut u8, length: usize) -> Self {
        let payload = libc::iovec { iov_base: payload.cast(), iov_len: length };
        Self { name: [0; NAME_BYTES], control: [0; CONTROL_BYTES], payload }
    }

    /// A header that points into `self`, which must then stay in place while the kernel has it.
    pub fn header(&mut self, name_bytes: usize, control_bytes: usize) -> libc::msghdr {
        let mut header = empty_header();
        header.msg_name = self.name.as_mut_ptr().cast();
        header.msg_namelen = name_bytes as _;
        header.msg_control = self.control.as_mut_ptr().cast();
        header.msg_controllen = control_bytes as _;
        header.msg_iov = &raw mut self.payload;
        header.msg_iovlen = 1;
        header
    }

    /// Writes `path` and returns the header for sending along it. With `segment_bytes`, the kernel
    /// cuts the payload into datagrams of that size.
    pub fn address(&mut self, path: Path, segment_bytes: Option<u16>) -> libc::msghdr {
        let name_bytes = self.write_name(path.remote);
        let mut control_bytes = match path.local {
            None => 0,
            Some(IpAddr::V4(local)) => {
                put(&mut self.control, LOCAL_V4, &local.octets());
                self.write_control(0, libc::IPPROTO_IP, libc::IP_PKTINFO, size_of::<in_pktinfo>())
            }
            Some(IpAddr::V6(local)) => {
                put(&mut self.control, LOCAL_V6, &local.octets());
                self.write_control(
                    0,
                    libc::IPPROTO_IPV6,
                    libc::IPV6_PKTINFO,
                    size_of::<in6_pktinfo>(),
                )
            }
        };
        if let Some(bytes) = segment_bytes {
            put(&mut self.control, control_bytes + CONTROL_DATA, &bytes.to_ne_bytes());
            control_bytes += self.write_control(control_bytes, libc::SOL_UDP, libc::UDP_SEGMENT, 2);
        }
        self.header(name_bytes, control_bytes)
    }

    fn write_name(&mut self, remote: SocketAddr) -> usize {
        let name = &mut self.name;
        put(name, offset_of!(sockaddr_in, sin_port), &remote.port().to_be_bytes());
        match remote {
            SocketAddr::V4(remote) => {
                put(name, 0, &(libc::AF_INET as u16).to_ne_bytes());
                put(name, offset_of!(sockaddr_in, sin_addr), &remote.ip().octets());
                size_of::<sockaddr_in>()
            }
            SocketAddr::V6(remote) => {
                put(name, 0, &(libc::AF_INET6 as u16).to_ne_bytes());
                put(name, offset_of!(sockaddr_in6, sin6_addr), &remote.ip().octets());
                put(
                    name,
                    offset_of!(sockaddr_in6, sin6_scope_id),
                    &remote.scope_id().to_ne_bytes(),
                );
                size_of::<sockaddr_in6>()
            }
        }
    }

    /// Writes the header of one message, and returns the space that it takes with its data.
    fn write_control(&mut self, start: usize, level: i32, kind: i32, data_bytes: usize) -> usize {
        let message = &mut self.control[start..];
        put(message, 0, &(CONTROL_DATA + data_bytes).to_ne_bytes());
        put(message, offset_of!(cmsghdr, cmsg_level), &level.to_ne_bytes());
        put(message, offset_of!(cmsghdr, cmsg_type), &kind.to_ne_bytes());
        control_space(data_bytes)
    }
}

const fn control_space(data_bytes: usize) -> usize {
    (CONTROL_DATA + data_bytes).next_multiple_of(size_of::<usize>())
}

pub fn empty_header() -> libc::msghdr {
    // SAFETY: `msghdr` holds only integers and raw pointers, for which zero is valid.
    unsafe { std::mem::zeroed() }
}

/// Reads what the kernel wrote on receipt. Our sockets ask for one kind of control message only.
pub fn parse_path(name: &[u8], control: &[u8]) -> Option<Path> {
    let port = u16::from_be_bytes(get(name, offset_of!(sockaddr_in, sin_port))?);
    let remote = match i32::from(u16::from_ne_bytes(get(name, 0)?)) {
        libc::AF_INET => (get::<4>(name, offset_of!(sockaddr_in, sin_addr))?, port).into(),
        libc::AF_INET6 => {
            let ip = get::<16>(name, offset_of!(sockaddr_in6, sin6_addr))?;
            let scope = u32::from_ne_bytes(get(name, offset_of!(sockaddr_in6, sin6_scope_id))?);
            SocketAddrV6::new(ip.into(), port, 0, scope).into()
        }
        _ => return None,
    };
    let local = match get(control, offset_of!(cmsghdr, cmsg_level)).map(i32::from_ne_bytes) {
        Some(libc::IPPROTO_IP) => Some(Ipv4Addr::from(get::<4>(control, LOCAL_V4)?).into()),
        Some(libc::IPPROTO_IPV6) => Some(Ipv6Addr::from(get::<16>(control, LOCAL_V6)?).into()),
        _ => None,
    };
    Some(Path { remote, local })
}

fn put(buffer: &mut [u8], offset: usize, bytes: &[u8]) {
    buffer[offset..][..bytes.len()].copy_from_slice(bytes);
}

fn get<const N: usize>(buffer: &[u8], offset: usize) -> Option<[u8; N]> {
    buffer.get(offset..)?.first_chunk().copied()
}
