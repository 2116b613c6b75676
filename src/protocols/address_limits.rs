//! The limits on each client address, which all shards and protocols share.

use std::net::IpAddr;
use std::time::Instant;

use muster_engine::{AddressCounts, AddressRates};

#[derive(Clone, Debug)]
pub struct AddressLimits {
    pub connections: AddressCounts,
    /// Connections that have not logged in.
    pub unauthenticated: AddressCounts,
    pub registrations: AddressRates,
    /// HTTP requests that belong to no session.
    pub requests: AddressRates,
    /// Counts connections, lines, requests and frames. The home's allowances miss most of those.
    pub messages: AddressRates,
}

impl AddressLimits {
    /// Returns until when the connection must not be read, if its address has sent too much.
    pub fn charge_message(&self, address: IpAddr, bytes: usize, now: Instant) -> Option<Instant> {
        self.messages.overdraw(address, 1 + bytes as u64 / 256, now)
    }
}
