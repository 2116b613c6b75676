//! Where a login comes from: an address or a machine. Staff use both to find and stop ban evaders.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use crate::ids::Person;
use crate::refusal::{Field, Problem, Refusal};
use crate::timestamp::Timestamp;

const MACHINE_PREFIX: &str = "machine:";
const MACHINE_BYTES_MAX: usize = 64;
/// One subscriber holds a whole /64.
const IPV6_SUBSCRIBER_BITS: u8 = 64;
/// A shorter prefix is surely a slip, and would shut out a continent.
const IPV4_PREFIX_MIN: u8 = 8;
const IPV6_PREFIX_MIN: u8 = 24;

/// As text, which is also the stored form: `203.0.113.7`, `203.0.113.0/24` or `machine:ID`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Origin {
    Network(IpNet),
    /// An id that the client states, and can therefore forge.
    Machine(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct OriginBan {
    pub origin: Origin,
    pub until: Timestamp,
    pub at: Timestamp,
    /// `None` is the operator.
    pub by: Option<Person>,
    pub reason: String,
}

/// An origin from which an account has logged in.
#[derive(Debug, Serialize, Deserialize)]
pub struct Sighting {
    pub origin: Origin,
    pub first_at: Timestamp,
    pub last_at: Timestamp,
    /// The end of the longest ban that covers the origin.
    pub banned_until: Timestamp,
    /// Other accounts that have used it, each with the end of its ban. Banned ones come first.
    pub shared_with: Vec<(Person, Timestamp)>,
}

impl OriginBan {
    pub const COUNT_MAX: usize = 100_000;
    pub const PER_PAGE: usize = 100;
}

impl Sighting {
    /// For addresses, and again for machines.
    pub const PER_USER_MAX: u32 = 100;
    pub const SHARERS_MAX: u32 = 20;
}

impl Origin {
    pub fn of_address(address: IpAddr) -> Self {
        Self::Network(match address.to_canonical() {
            address @ IpAddr::V4(_) => address.into(),
            address => IpNet::new_assert(address, IPV6_SUBSCRIBER_BITS).trunc(),
        })
    }

    /// Takes the id with or without its prefix. Clients that have no id send `0`.
    pub fn of_machine(id: &str) -> Result<Self, Refusal> {
        let id = id.strip_prefix(MACHINE_PREFIX).unwrap_or(id);
        let is_fit = id != "0" && id.bytes().all(|byte| byte.is_ascii_graphic());
        let problem = Problem::of_text(id, MACHINE_BYTES_MAX);
        Field::Machine.refuse(problem.or((!is_fit).then_some(Problem::Malformed)))?;
        Ok(Self::Machine(id.to_ascii_lowercase()))
    }

    /// Takes an address, or a range in CIDR form.
    pub fn of_range(text: &str) -> Result<Self, Refusal> {
        if let Ok(address) = text.parse() {
            return Ok(Self::of_address(address));
        }
        let invalid = |problem| Refusal::Invalid(vec![(Field::Address, problem)]);
        let range: IpNet = text.parse().map_err(|_| invalid(Problem::NoRange))?;
        let range = match (range.addr().to_canonical(), range.prefix_len().checked_sub(96)) {
            (mapped @ IpAddr::V4(_), Some(bits)) => IpNet::new_assert(mapped, bits),
            _ => range,
        };
        let bits_min = if range.addr().is_ipv4() { IPV4_PREFIX_MIN } else { IPV6_PREFIX_MIN };
        invalid(Problem::TooWide(bits_min)).unless(range.prefix_len() >= bits_min)?;
        Ok(Self::Network(range.trunc()))
    }

    /// The range of this prefix length that contains the origin, or with `None` the machine itself.
    pub fn widened_to(&self, prefix_length: Option<u8>) -> Option<Self> {
        match (self, prefix_length) {
            (Self::Network(range), Some(bits)) if bits <= range.prefix_len() => {
                Some(Self::Network(IpNet::new_assert(range.addr(), bits).trunc()))
            }
            (Self::Machine(_), None) => Some(self.clone()),
            _ => None,
        }
    }

    /// Whether it is wider than the origin of one login.
    pub fn is_range(&self) -> bool {
        matches!(self, Self::Network(range) if Self::of_address(range.addr()) != *self)
    }

    /// `None` for a machine.
    pub fn prefix_length(&self) -> Option<u8> {
        if let Self::Network(range) = self { Some(range.prefix_len()) } else { None }
    }

    /// The name in the audit log of a ban of this origin, or of its lifting.
    pub fn audit_action(&self, is_ban: bool) -> &'static str {
        match (self, is_ban) {
            (Self::Network(_), true) => "ban-address",
            (Self::Network(_), false) => "unban-address",
            (Self::Machine(_), true) => "ban-machine",
            (Self::Machine(_), false) => "unban-machine",
        }
    }
}

impl FromStr for Origin {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        if text.starts_with(MACHINE_PREFIX) { Self::of_machine(text) } else { Self::of_range(text) }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Network(IpNet::V4(range)) if range.prefix_len() == 32 => {
                range.addr().fmt(formatter)
            }
            Self::Network(range) => range.fmt(formatter),
            Self::Machine(id) => write!(formatter, "{MACHINE_PREFIX}{id}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_origin_has_one_text_which_reads_back() {
        for (typed, stored) in [
            ("203.0.113.7", "203.0.113.7"),
            ("203.0.113.7/32", "203.0.113.7"),
            ("::ffff:203.0.113.7", "203.0.113.7"),
            ("203.0.113.7/24", "203.0.113.0/24"),
            ("::ffff:203.0.113.0/120", "203.0.113.0/24"),
            ("2001:DB8::1", "2001:db8::/64"),
            ("2001:db8::1/128", "2001:db8::1/128"),
            ("machine:AB-12", "machine:ab-12"),
        ] {
            let origin: Origin = typed.parse().unwrap();
            assert_eq!((origin.to_string().as_str(), stored.parse()), (stored, Ok(origin)));
        }
        for typed in ["", "ada", "0.0.0.0/0", "10.0.0.0/7", "::/0", "1.2.3.4/33", "machine:0"] {
            assert!(typed.parse::<Origin>().is_err(), "{typed}");
        }
    }
}
