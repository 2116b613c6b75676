//! Logging in by a platform's id. Nobody can check that claim, so such an account never has a
//! password or a role, and the operator can limit who gets in.

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::accounts::{CodeHash, Secret};
use crate::refusal::Refusal;

/// The discriminants are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Platform {
    Steam = 3,
    Xbox = 9,
}

#[derive(Clone, Debug, Default)]
pub struct PlatformRules {
    /// The accounts that may log in, by name, since platforms' ids overlap. `None` allows all.
    pub allowed: Option<Arc<HashSet<String>>>,
    /// An id works only on the device that first used it.
    pub binds_devices: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlatformLogin {
    pub platform: Platform,
    pub platform_id: u64,
    pub alias: String,
    pub country: String,
    pub device: Option<CodeHash>,
    /// False if the caller's address has made too many accounts.
    pub may_create: bool,
}

impl Platform {
    /// Whether `name` has the form that `account_name` returns.
    pub fn is_account_name(name: &str) -> bool {
        let is_number = |id: &str| id.parse::<u64>().is_ok_and(|number| number.to_string() == id);
        let is_hash =
            |hash: &str| hash.len() == 40 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
        name.strip_prefix("/steam/").is_some_and(is_number)
            || name.strip_prefix("/xboxlive/").is_some_and(is_hash)
    }

    pub fn account_name(self, platform_id: u64) -> String {
        match self {
            Self::Steam => format!("/steam/{platform_id}"),
            Self::Xbox => format!(
                "/xboxlive/{}",
                hex::encode_upper(&Secret::new(platform_id.to_string()).hash()[..20])
            ),
        }
    }
}

impl PlatformLogin {
    /// `bound` is the device that the id is already bound to, if any.
    pub fn check_device(
        &self,
        bound: Option<CodeHash>,
        binds_devices: bool,
    ) -> Result<(), Refusal> {
        let is_own = self.device.is_some() && bound.is_none_or(|bound| Some(bound) == self.device);
        Refusal::OtherDevice.unless(is_own || !binds_devices)
    }
}
