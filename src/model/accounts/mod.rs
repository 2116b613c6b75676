//! Accounts, their tokens, and the commands that change them.

mod credentials;
mod details;
mod external;
mod moderation;
mod names;
mod recovery;

use std::net::IpAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::ids::{Person, UserId, UserKey};
use crate::json::{JsonObject, json_bytes};
use crate::refusal::Refusal;
use crate::timestamp::Timestamp;

pub use self::credentials::*;
pub use self::details::*;
pub use self::external::*;
pub use self::moderation::*;
pub use self::names::*;
pub use self::recovery::*;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Account {
    pub person: Person,
    pub email: Option<String>,
    /// The email logs in to this account and resets its password. It does not while it is
    /// unverified, or if another account had it first.
    pub owns_email: bool,
    pub must_verify_email: bool,
    /// The hash of the terms of use that the owner last accepted.
    pub accepted_terms: Option<CodeHash>,
    pub password_hash: Option<Secret>,
    pub has_reset_code: bool,
    /// The id by which a studio's service asks for the account's tokens.
    pub external_id: Option<String>,
    pub roles: Roles,
    pub created_at: Timestamp,
    pub banned_until: Timestamp,
    pub muted_until: Timestamp,
    pub dodges: Dodges,
    pub clan: Option<String>,
    /// Total time in matches that have ended.
    pub played: Duration,
    pub ignored: Vec<UserId>,
    pub has_mail: bool,
}

impl Account {
    pub fn check_ban(&self, now: Timestamp) -> Result<(), Refusal> {
        Refusal::Banned.unless(self.banned_until <= now)
    }

    /// An account that something other than its owner's password can open has no role or password.
    pub fn check_may_have_credentials(&self) -> Result<(), Refusal> {
        Refusal::PlatformAccount.unless(!self.person.is_platform_account())?;
        Refusal::ExternalAccount.unless(self.external_id.is_none())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredToken {
    pub code: CodeHash,
    pub renewal: CodeHash,
    pub address: IpAddr,
    pub expires_at: Timestamp,
}

impl StoredToken {
    /// Issuing a token beyond this limit deletes the one that expires first.
    pub const PER_USER_MAX: u32 = 100;
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Dodges {
    pub count: u32,
    /// When the last dodge's penalty ends. The count resets `Rules::dodge_memory` later.
    pub until: Timestamp,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Token {
    pub code: Secret,
    pub renewal: Secret,
    pub expires_at: Timestamp,
}

const SETTINGS_BYTES_MAX: usize = 16 * 1024;

#[derive(Debug, Serialize, Deserialize)]
pub enum AccountCommand {
    Describe,
    /// A server that sends email changes the address only once its code comes back.
    Update {
        /// `None` if the protocol does not ask for it.
        password: Option<Password>,
        name: Option<String>,
        email: Option<String>,
    },
    /// Emails a code for `RecoveryCommand::VerifyEmail` to a new address.
    RequestEmailChange(String),
    /// Also deletes the user's tokens and closes their connections.
    ChangePassword {
        /// A reset code does as well.
        current: Password,
        new: Password,
        keeps_own_connection: bool,
    },
    /// Also closes all the user's connections.
    RevokeTokens,
    FindPeople(Vec<UserKey>),
    GetSettings,
    /// A null value deletes its key.
    MergeSettings(JsonObject),
}

pub fn merge_settings(settings: &JsonObject, patch: &JsonObject) -> Result<JsonObject, Refusal> {
    let settings = settings.merged(patch).filtered(|_, value| value != "null");
    Refusal::SettingsTooLarge.unless(json_bytes(&settings) <= SETTINGS_BYTES_MAX)?;
    Ok(settings)
}
