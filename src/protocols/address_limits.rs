//! The limits on each client address, which all shards and protocols share.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use super::config::Limits;
use super::proxies::TrustedProxies;
use muster_engine::{AddressCounts, AddressKeys, AddressRates};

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
    /// Their clients are limited in their place.
    pub proxies: TrustedProxies,
}

impl AddressLimits {
    /// Creates empty tables, which `with_limits` makes usable.
    pub fn new(now: Instant) -> Self {
        let keys = AddressKeys::new([0; 16], &[]);
        let rates = |seconds| AddressRates::new(keys.clone(), 0, Duration::from_secs(seconds), now);
        let [connections, unauthenticated] = [0; 2].map(|_| AddressCounts::new(keys.clone(), 0));
        let [registrations, requests, messages] = [3600, 60, 10].map(rates);
        let proxies = TrustedProxies::default();
        Self { connections, unauthenticated, registrations, requests, messages, proxies }
    }

    /// Returns the same tables with other limits.
    pub fn with_limits(&self, keys: &AddressKeys, limits: &Limits) -> Self {
        let Self { connections, unauthenticated, registrations, requests, messages, .. } = self;
        let registrations_per_hour = limits.registrations_per_address_per_hour.get();
        let unauthenticated_max = limits.unauthenticated_per_address.get();
        Self {
            connections: connections.with_limit(keys, limits.connections_per_address.get()),
            unauthenticated: unauthenticated.with_limit(keys, unauthenticated_max),
            registrations: registrations.with_count(keys, registrations_per_hour),
            requests: requests.with_count(keys, limits.http_requests_per_address_per_minute.get()),
            messages: messages.with_count(keys, limits.messages_per_address_in_ten_seconds()),
            proxies: limits.trusted_proxies.clone(),
        }
    }

    /// Returns until when the connection must not be read, if its address has sent too much.
    pub fn charge_message(&self, address: IpAddr, bytes: usize, now: Instant) -> Option<Instant> {
        self.messages.overdraw(address, 1 + bytes as u64 / 256, now)
    }
}
