//! Logging in by a platform's id. Nobody can check that claim, so such an account never has a
//! password or a role, and the operator can limit who gets in.

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{AvatarStat, Profile};
use crate::accounts::shown_part;
use crate::credentials::{CodeHash, Secret};
use crate::input::{Caller, ClientInfo};
use crate::output::Reply;
use crate::records::{Account, Request};
use crate::refusal::Refusal;
use crate::world::{Outcome, World};

const ALIAS_CHARACTERS_MAX: usize = 40;
const COUNTRY_CHARACTERS_MAX: usize = 2;

/// The values are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Platform {
    Steam = 3,
    Xbox = 9,
}

#[derive(Clone, Debug, Default)]
pub struct PlatformRules {
    /// Account names, since two platforms may use one number. With none, every id may log in.
    pub allowed: Option<Arc<HashSet<String>>>,
    /// An id works only on the device that first used it.
    pub binds_devices: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PlatformLogin {
    pub platform: Platform,
    pub platform_id: u64,
    pub alias: String,
    pub country: String,
    pub device: Option<CodeHash>,
    /// False if the caller's address has made too many accounts.
    pub may_create: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct OpenedProfile {
    pub profile: Arc<Profile>,
    pub stats: Vec<AvatarStat>,
    pub is_new: bool,
}

impl Platform {
    /// No other account's name may start with it.
    pub const NAME_PREFIX: char = '/';

    /// Whether `account_name` could give it.
    pub fn owns_name(name: &str) -> bool {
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
    /// Takes the device that the id is bound to so far.
    pub fn check_device(
        &self,
        bound: Option<CodeHash>,
        binds_devices: bool,
    ) -> Result<(), Refusal> {
        let is_own = self.device.is_some() && bound.is_none_or(|bound| Some(bound) == self.device);
        Refusal::OtherDevice.unless(is_own || !binds_devices)
    }
}

impl World {
    pub(crate) fn log_in_by_platform(
        &mut self,
        from: Caller,
        mut login: PlatformLogin,
        client: ClientInfo,
    ) -> Outcome {
        let PlatformRules { allowed, binds_devices } = self.rules.platforms.clone();
        let name = login.platform.account_name(login.platform_id);
        Refusal::NotAllowed.unless(allowed.is_none_or(|names| names.contains(&name)))?;
        login.alias = shown_part(&login.alias, ALIAS_CHARACTERS_MAX);
        login.country = shown_part(&login.country.to_lowercase(), COUNTRY_CHARACTERS_MAX);
        let request =
            Request::OpenProfile { login, uuid: self.random_uuid(), binds_devices, at: self.clock };
        self.ask(
            from,
            request,
            move |world, opened: Result<Box<(Account, OpenedProfile)>, Refusal>| {
                let (account, opened) = *opened?;
                world.note_profile(&opened.profile);
                // The game starts afresh with each login.
                if !world.presence.is_reachable(account.person.id) {
                    world.remove_user(account.person.id);
                }
                world.enter(from, account, client)?;
                world.add_visitor(opened.profile.clone());
                Ok(Reply::ProfileOpened(opened).into())
            },
        )
    }
}
