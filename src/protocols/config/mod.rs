//! The parts of the configuration that the server and the protocols both use.

pub mod ladders;
mod limits;
mod public_address;
pub mod queues;

use std::net::IpAddr;
use std::num::NonZeroU32;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::ladders::LadderConfig;
pub use self::limits::Limits;
pub use self::public_address::PublicAddress;
pub use self::queues::{QueueConfig, name_problem};

/// A pairing ticket holds one bit for each relay.
pub const RELAYS_MAX: usize = 32;
pub const SECRET_CHARACTERS_MIN: usize = 16;

/// Declares a table whose keys are all optional, each with its default beside it.
macro_rules! table {
    ($name:ident { $($(#[$attribute:meta])* $key:ident: $type:ty = $default:expr),* $(,)? }) => {
        #[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            $($(#[$attribute])* pub $key: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($key: $default,)* }
            }
        }
    };
}

pub(crate) use table;

/// A value that parses, but is not allowed.
#[derive(Debug)]
pub struct InvalidValue {
    /// The path to the value: keys and indices, joined by dots.
    pub at: String,
    pub text: String,
}

impl InvalidValue {
    pub fn new(at: impl Into<String>, text: impl Into<String>) -> Self {
        Self { at: at.into(), text: text.into() }
    }

    pub fn within(self, table: &str) -> Self {
        Self { at: format!("{table}.{}", self.at), text: format!("{table}: {}", self.text) }
    }
}

/// Checks one entry of a list of relays. `other_problem` is what the caller's own checks found.
pub fn check_relay(
    region: &str,
    index: usize,
    is_taken: bool,
    other_problem: Option<&str>,
) -> Result<(), InvalidValue> {
    let problem = name_problem(region)
        .or(is_taken.then_some("another relay has this region"))
        .or((index >= RELAYS_MAX).then_some("there can be at most 32 relays"));
    problem.or(other_problem).map_or(Ok(()), |problem| {
        Err(InvalidValue::new(format!("relays.{index}"), format!("relay {region:?}: {problem}")))
    })
}

/// Whether other hosts may be able to reach this address.
pub fn is_public(address: IpAddr) -> bool {
    !address.to_canonical().is_loopback()
}

pub const fn positive(number: u32) -> NonZeroU32 {
    NonZeroU32::new(number).expect("no default is zero")
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Seconds(pub NonZeroU32);

impl Seconds {
    pub fn duration(self) -> Duration {
        Duration::from_secs(self.0.get().into())
    }
}
