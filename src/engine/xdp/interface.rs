//! Finds the interface that the operator named, and counts its transmit queues.

use std::os::fd::{AsFd, AsRawFd};

use super::error::XdpError;
use super::netlink::Netlink;

const ETHTOOL_GCHANNELS: u32 = 0x3C;

pub struct Interface {
    pub index: u32,
    pub queue_count: usize,
}

/// The kernel's `ethtool_channels`.
#[derive(Default)]
#[repr(C)]
struct Channels {
    command: u32,
    maxima: [u32; 4],
    receive: u32,
    transmit: u32,
    other: u32,
    combined: u32,
}

impl Interface {
    pub fn find(netlink: &mut Netlink, name: &str) -> Result<Self, XdpError> {
        let index = rustix::net::netdevice::name_to_index(&*netlink, name)
            .map_err(|_| XdpError::UnknownInterface(name.to_owned()))?;
        let link = netlink.link(index).map_err(XdpError::Netlink)?;
        if link.mac.is_none() {
            return Err(XdpError::NotEthernet(name.to_owned()));
        } else if !link.is_up {
            return Err(XdpError::Down(name.to_owned()));
        }
        // Netlink tells how many queues were allocated, and a driver may use fewer.
        let queue_count = queues_in_use(&*netlink, name).unwrap_or(link.allocated_queues);
        Ok(Self { index, queue_count: queue_count.max(1) as usize })
    }
}

/// What `ethtool -l` shows. `None` if the driver does not say.
fn queues_in_use(socket: impl AsFd, name: &str) -> Option<u32> {
    let mut channels = Channels { command: ETHTOOL_GCHANNELS, ..Channels::default() };
    let mut ifr_name = [0; libc::IFNAMSIZ];
    let letters = name.bytes().take(libc::IFNAMSIZ - 1);
    ifr_name.iter_mut().zip(letters).for_each(|(slot, letter)| *slot = letter as _);
    // SAFETY: `ifreq` holds only integers and raw pointers, for which zero is valid.
    let mut request = libc::ifreq { ifr_name, ..unsafe { std::mem::zeroed() } };
    request.ifr_ifru.ifru_data = (&raw mut channels).cast();
    // SAFETY: the request and `channels` have the kernel's layouts, and outlive the call.
    let result = unsafe {
        libc::ioctl(socket.as_fd().as_raw_fd(), libc::SIOCETHTOOL as _, &raw mut request)
    };
    (result == 0).then_some(channels.transmit + channels.combined)
}
