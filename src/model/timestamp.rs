//! Wall-clock time, as it is stored and shown.

use std::fmt;
use std::ops::{Add, Sub};
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Whole seconds since 1970. Displays as RFC 3339 in UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timestamp(pub i64);

impl Timestamp {
    pub const NEVER: Self = Self(i64::MAX);

    /// For the end of a ban or a mute.
    pub fn describe_as_end(self) -> String {
        if self == Self::NEVER { "until lifted".to_owned() } else { format!("until {self}") }
    }

    /// Time since `earlier`: at least zero, and capped so that adding it to an `Instant` is safe.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_secs(self.0.saturating_sub(earlier.0).clamp(0, u32::MAX.into()) as u64)
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add_unsigned(duration.as_secs()))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub_unsigned(duration.as_secs()))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let seconds = self.0.clamp(0, jiff::Timestamp::MAX.as_second());
        jiff::Timestamp::from_second(seconds).map_err(|_| fmt::Error)?.fmt(formatter)
    }
}
