//! Why a datagram takes the UDP socket in place of AF_XDP.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fallback {
    /// The route is not in the cache, or the kernel's routes have changed since it was put there.
    Unresolved,
    /// The next hop's link address is unknown, or due to be confirmed.
    Neighbour,
    /// The route leaves by another interface, goes through a tunnel, or does not exist.
    OtherRoute,
    /// The destination is on this host.
    Local,
    /// The datagram must be fragmented, or does not fit in a frame.
    TooLong,
    /// The datagram would overtake an earlier one for the same peer that takes the socket.
    Order,
    RingFull,
    /// The device has stopped taking frames from the ring.
    Stalled,
    /// The interface has no queue for this shard.
    NoQueue,
}

impl Fallback {
    pub fn counter(self) -> &'static str {
        match self {
            Self::Unresolved => "xdp_fallback_unresolved",
            Self::Neighbour => "xdp_fallback_neighbour",
            Self::OtherRoute => "xdp_fallback_other_route",
            Self::Local => "xdp_fallback_local",
            Self::TooLong => "xdp_fallback_too_long",
            Self::Order => "xdp_fallback_order",
            Self::RingFull => "xdp_fallback_ring_full",
            Self::Stalled => "xdp_fallback_stalled",
            Self::NoQueue => "xdp_fallback_no_queue",
        }
    }
}
