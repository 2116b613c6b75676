//! Roles, bans, mutes and clan tags.

use serde::{Deserialize, Serialize};

use super::Account;
use crate::presence::Status;
use crate::refusal::{Field, Problem, Refusal};
use crate::timestamp::Timestamp;

const CLAN_CHARACTERS_MAX: usize = 32;

/// The discriminants are stored, as the bits of `Roles`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Bot = 1,
    Service = 2,
    Moderator = 4,
    Admin = 8,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Roles(pub u8);

impl Role {
    pub const ALL: [Self; 4] = [Self::Bot, Self::Service, Self::Moderator, Self::Admin];

    pub fn name(self) -> &'static str {
        match self {
            Self::Bot => "bot",
            Self::Service => "service",
            Self::Moderator => "moderator",
            Self::Admin => "admin",
        }
    }
}

impl std::str::FromStr for Role {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut roles = Self::ALL.into_iter();
        roles
            .find(|role| role.name().eq_ignore_ascii_case(text))
            .ok_or("expected bot, service, moderator or admin")
    }
}

impl Roles {
    pub fn has(self, role: Role) -> bool {
        self.0 & role as u8 != 0
    }

    pub fn names(self) -> Vec<&'static str> {
        Role::ALL.into_iter().filter(|&role| self.has(role)).map(Role::name).collect()
    }

    pub fn is_staff(self) -> bool {
        self.has(Role::Moderator) || self.has(Role::Admin)
    }

    pub fn apply_to_status(self, status: Status) -> Status {
        Status { is_bot: self.has(Role::Bot), is_moderator: self.is_staff(), ..status }
    }
}

/// A time in the past lifts a ban or a mute.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Moderation {
    Grant(Role),
    Revoke(Role),
    BanUntil(Timestamp),
    MuteUntil(Timestamp),
    SetClan(Option<String>),
}

impl Moderation {
    pub fn check(&self) -> Result<(), Refusal> {
        let Self::SetClan(Some(tag)) = self else { return Ok(()) };
        Field::Clan.refuse(Problem::of_text(tag, CLAN_CHARACTERS_MAX))
    }

    /// Refuses to shorten a ban or a mute, which whoever gives a new one rarely means to do.
    pub fn check_against(&self, account: &Account, now: Timestamp) -> Result<(), Refusal> {
        let Some((new, old)) = self.ends(account) else { return Ok(()) };
        Refusal::LongerSanction(old).unless(new <= now || new >= old)
    }

    pub fn lifts_nothing(&self, account: &Account, now: Timestamp) -> bool {
        self.ends(account).is_some_and(|(new, old)| new.max(old) <= now)
    }

    /// For a ban or a mute, its new end and the account's present one.
    fn ends(&self, account: &Account) -> Option<(Timestamp, Timestamp)> {
        match *self {
            Self::BanUntil(until) => Some((until, account.banned_until)),
            Self::MuteUntil(until) => Some((until, account.muted_until)),
            _ => None,
        }
    }

    /// The action's name and details for the audit log.
    pub fn audit_action(&self, now: Timestamp) -> (&'static str, String) {
        let sentence = |until: Timestamp, [passed, lifted]: [&'static str; 2]| {
            if until > now { (passed, until.describe_as_end()) } else { (lifted, String::new()) }
        };
        match self {
            Self::Grant(role) => ("grant", role.name().to_owned()),
            Self::Revoke(role) => ("revoke", role.name().to_owned()),
            Self::BanUntil(until) => sentence(*until, ["ban", "unban"]),
            Self::MuteUntil(until) => sentence(*until, ["mute", "unmute"]),
            Self::SetClan(tag) => ("clan", tag.clone().unwrap_or_default()),
        }
    }

    pub fn apply(&self, account: &mut Account) {
        match *self {
            Self::SetClan(ref tag) => account.clan = tag.clone(),
            Self::Grant(role) => account.roles.0 |= role as u8,
            Self::Revoke(role) => account.roles.0 &= !(role as u8),
            Self::BanUntil(time) => account.banned_until = time,
            Self::MuteUntil(time) => account.muted_until = time,
        }
    }
}
