//! Why AF_XDP cannot be used, and what to do about it.

use std::io;

use super::socket::XDP_LOCKED_KIB_PER_SHARD;

#[derive(Debug, thiserror::Error)]
pub enum XdpError {
    #[error("this network namespace has no interface named {0:?}")]
    UnknownInterface(String),
    #[error("{0} is not an Ethernet interface")]
    NotEthernet(String),
    #[error("{0} is down")]
    Down(String),
    #[error("this process may not open an AF_XDP socket: {0}")]
    NotPermitted(io::Error),
    #[error("the kernel offers this process no AF_XDP: {0}")]
    Unsupported(io::Error),
    #[error("cannot lock the memory for AF_XDP's frames: {0}")]
    LockedMemory(io::Error),
    #[error("another AF_XDP socket holds queue {0}")]
    QueueTaken(u32),
    #[error("cannot bind to queue {0}: {1}")]
    Bind(u32, io::Error),
    #[error("cannot read interfaces and routes through netlink: {0}")]
    Netlink(io::Error),
}

impl XdpError {
    pub fn remedy(&self) -> String {
        let remedy = match self {
            Self::UnknownInterface(_) | Self::NotEthernet(_) => {
                "name the Ethernet interface that leads to the players; `ip route` shows it"
            }
            Self::Down(name) => &format!("`ip link set {name} up`"),
            Self::NotPermitted(_) => {
                "grant CAP_NET_RAW, with `setcap cap_net_raw=+ep` on the muster binary, \
                 AmbientCapabilities= and CapabilityBoundingSet= in the unit, or `--cap-add NET_RAW`"
            }
            Self::Unsupported(_) => {
                "use Linux 5.4 or later with CONFIG_XDP_SOCKETS, and allow AF_XDP in the unit's \
                 RestrictAddressFamilies= or in the seccomp profile"
            }
            Self::LockedMemory(_) => &format!(
                "raise the limit on locked memory (`ulimit -l`, or LimitMEMLOCK= in the unit) by \
                 {XDP_LOCKED_KIB_PER_SHARD} KiB for each shard"
            ),
            Self::QueueTaken(_) => "stop the other server or program that uses AF_XDP there",
            Self::Bind(..) => {
                "see `dmesg` for the driver's reason, and `ethtool -l` for its queues"
            }
            Self::Netlink(_) => {
                "allow AF_NETLINK and AF_XDP in the unit's RestrictAddressFamilies= or in the \
                 seccomp profile"
            }
        };
        remedy.to_owned()
    }
}
