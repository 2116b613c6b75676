use std::net::IpAddr;
use std::time::Instant;

use muster_engine::{AddressCounts, AddressRates};

/// The limits per address. All shards and protocols share them.
#[derive(Clone, Debug)]
pub struct Gate {
    pub connections: AddressCounts,
    /// Connections that have not logged in.
    pub strangers: AddressCounts,
    pub registrations: AddressRates,
    /// HTTP requests that belong to no session.
    pub requests: AddressRates,
    /// Connections, lines, requests and frames. Many never reach the home, whose allowance so cannot count them.
    pub messages: AddressRates,
}

impl Gate {
    /// Returns until when the connection must not be read, if its address has sent too much.
    pub fn charge_message(&self, address: IpAddr, bytes: usize, now: Instant) -> Option<Instant> {
        self.messages.overdraw(address, 1 + bytes as u64 / 256, now)
    }
}
