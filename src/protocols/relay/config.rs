//! The `[rooms]` table of the configuration file.

use std::num::NonZeroU32;

use crate::protocols::config::{InvalidValue, Seconds, positive, table};

table!(Rooms {
    ticket_seconds: Seconds = Seconds(positive(60)),
    empty_seconds: Seconds = Seconds(positive(120)),
    bytes_per_second: NonZeroU32 = positive(128 << 10),
    flush_millis: u8 = 0,
});

impl Rooms {
    pub fn check(&self) -> Result<(), InvalidValue> {
        let most = muster_matrix::Settings::FLUSH_MILLIS_MAX;
        let text = format!("rooms.flush_millis can be {most} at most");
        (self.flush_millis <= most)
            .then_some(())
            .ok_or(InvalidValue::new("rooms.flush_millis", text))
    }
}
