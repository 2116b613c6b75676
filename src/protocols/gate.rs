use crate::engine::{AddressCounts, AddressRates};

/// The limits per address. All shards and protocols share them.
#[derive(Clone, Debug)]
pub struct Gate {
    pub connections: AddressCounts,
    /// Connections that have not logged in.
    pub strangers: AddressCounts,
    pub registrations: AddressRates,
    /// HTTP requests that belong to no session.
    pub requests: AddressRates,
}
