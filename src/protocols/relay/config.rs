//! The `[rooms]` table of the configuration file.

use std::num::NonZeroU32;
use std::time::Duration;

use muster_wire::rate_limit::RateLimit;

use crate::protocols::config::{InvalidValue, Seconds, positive, table};

table!(Rooms {
    ticket_seconds: Seconds = Seconds(positive(60)),
    empty_seconds: Seconds = Seconds(positive(120)),
    bytes_per_second: NonZeroU32 = positive(128 << 10),
    flush_millis: Option<u8> = None,
});

impl Rooms {
    /// A member may send four seconds' worth of bytes in one burst.
    pub fn rate(&self) -> RateLimit {
        RateLimit::new(self.bytes_per_second.get().saturating_mul(4), Duration::from_secs(4))
    }

    pub fn check(&self) -> Result<(), InvalidValue> {
        let most = muster_matrix::EndpointConfig::FLUSH_MILLIS_MAX;
        let text = format!("rooms.flush_millis can be {most} at most");
        (self.flush_millis <= Some(most))
            .then_some(())
            .ok_or(InvalidValue::new("rooms.flush_millis", text))
    }
}
