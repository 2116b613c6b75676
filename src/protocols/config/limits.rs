//! The `[limits]` table of the configuration file.

use std::net::IpAddr;
use std::num::NonZeroU32;

use super::{Seconds, positive, table};
use crate::protocols::TrustedProxies;
use muster_engine::Budget;

table!(Limits {
    exempt_addresses: Vec<IpAddr> = Vec::new(),
    trusted_proxies: TrustedProxies = TrustedProxies::default(),
    allowance_percent: NonZeroU32 = positive(100),
    address_allowance_accounts: NonZeroU32 = positive(16),
    matrix_connections: NonZeroU32 = positive(muster_matrix::EndpointConfig::DEFAULT_CONNECTIONS),
    tcp_connections: NonZeroU32 = positive(100_000),
    connections_per_address: NonZeroU32 = positive(muster_matrix::EndpointConfig::DEFAULT_CONNECTIONS_PER_ADDRESS),
    unauthenticated_per_address: NonZeroU32 = positive(512),
    registrations_per_address_per_hour: NonZeroU32 = positive(1000),
    login_queue: NonZeroU32 = positive(4096),
    login_seconds: Seconds = Seconds(positive(60)),
    line_bytes: NonZeroU32 = positive(64 << 10),
    tcp_backlog_bytes: NonZeroU32 = positive(4 << 20),
    buffer_megabytes: NonZeroU32 = positive(Budget::DEFAULT_MEGABYTES),
    tokens_keep_address: bool = false,
    http_head_bytes: NonZeroU32 = positive(16 << 10),
    http_body_bytes: NonZeroU32 = positive(256 << 10),
    http_request_seconds: Seconds = Seconds(positive(10)),
    http_idle_seconds: Seconds = Seconds(positive(60)),
    http_requests_per_address_per_minute: NonZeroU32 = positive(3000),
    websocket_message_bytes: NonZeroU32 = positive(64 << 10),
});

impl Limits {
    pub fn throttle_rules(&self) -> muster_model::ThrottleRules {
        muster_model::ThrottleRules {
            percent: self.allowance_percent.get(),
            address_shares: self.address_allowance_accounts.get(),
            exempt: self.exempt_addresses.iter().map(IpAddr::to_canonical).collect(),
        }
    }

    /// Allows 125 messages a second for each account that may share an address.
    pub fn messages_per_address_in_ten_seconds(&self) -> u32 {
        (self.address_allowance_accounts.get())
            .saturating_mul(self.allowance_percent.get())
            .saturating_mul(25)
            / 2
    }
}
