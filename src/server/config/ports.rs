//! The `[ports]` table, whose keys the protocols declare.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::default_ports;
use crate::protocols::registration::PortNumbers;

const MATRIX_PORT: u16 = 25000;
pub const ADMIN_PORT: u16 = 8080;

/// The keys in the order in which they are printed, and their defaults.
static KEYS: LazyLock<(Vec<&str>, Vec<Option<u16>>)> = LazyLock::new(|| {
    let declared = default_ports().into_iter().map(|port| (port.name, port.default));
    let (first, last) = ([("matrix", Some(MATRIX_PORT))], [("admin", Some(ADMIN_PORT))]);
    first.into_iter().chain(declared).chain(last).unzip()
});

#[derive(Clone, Debug)]
pub struct Ports(pub PortNumbers);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct KnownKey(&'static str);

impl Default for Ports {
    fn default() -> Self {
        Self(KEYS.0.iter().zip(&KEYS.1).filter_map(|(&name, &port)| Some((name, port?))).collect())
    }
}

impl Serialize for Ports {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(KEYS.0.iter().filter_map(|name| self.0.get_key_value(name)))
    }
}

impl<'de> Deserialize<'de> for Ports {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (given, mut ports) =
            (BTreeMap::<KnownKey, u16>::deserialize(deserializer)?, Self::default());
        ports.0.extend(given.into_iter().map(|(key, port)| (key.0, port)));
        Ok(ports)
    }
}

/// Failing while the key is read makes the error point to its line.
impl<'de> Deserialize<'de> for KnownKey {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let given = String::deserialize(deserializer)?;
        let known = KEYS.0.iter().find(|&&name| name == given);
        known.map(|&name| Self(name)).ok_or_else(|| Error::unknown_field(&given, &KEYS.0))
    }
}
