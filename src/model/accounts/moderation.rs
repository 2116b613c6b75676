//! Roles, bans, mutes and clan tags. Each takes effect at once, on every protocol.

use serde::{Deserialize, Serialize};

use crate::ids::UserId;
use crate::input::Caller;
use crate::output::{Announcement, Dismissal};
use crate::profiles::Platform;
use crate::records::{Account, Request};
use crate::refusal::{Field, Problem, Refusal};
use crate::timestamp::Timestamp;
use crate::user_view::{Cause, Status};
use crate::world::{DONE, Outcome, World};

const CLAN_CHARACTERS_MAX: usize = 32;

/// The values are stored, as bits.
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

    pub(crate) fn show_in(self, status: Status) -> Status {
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
    pub(crate) fn check(&self) -> Result<(), Refusal> {
        let Self::SetClan(Some(tag)) = self else { return Ok(()) };
        Field::Clan.refuse(Problem::of_text(tag, CLAN_CHARACTERS_MAX))
    }

    /// For the audit log: the action and its details.
    pub(crate) fn deed(&self, now: Timestamp) -> (&'static str, String) {
        let sentence = |until, [passed, lifted]: [&'static str; 2]| match until {
            Timestamp::NEVER => (passed, "until lifted".to_owned()),
            _ if until > now => (passed, format!("until {until}")),
            _ => (lifted, String::new()),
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

impl World {
    pub(crate) fn moderate(&mut self, from: Caller, name: String, action: Moderation) -> Outcome {
        action.check()?;
        let is_role = matches!(action, Moderation::Grant(_));
        Refusal::Unverifiable.unless(!(is_role && name.starts_with(Platform::NAME_PREFIX)))?;
        self.ask(from, Request::Moderate { name, action }, |world, account: Option<Account>| {
            let account = account.ok_or(Refusal::NoUser)?;
            let id = account.person.id;
            world.forget_profile(id);
            world.touch(id);
            if let Some(user) = world.presence.get_mut(id) {
                (user.muted_until, user.roles, user.clan) =
                    (account.muted_until, account.roles, account.clan.clone());
            }
            world.update_user(id, Cause::Server, |view| {
                view.status = account.roles.show_in(view.status)
            });
            if account.check_ban(world.clock).is_err() {
                world.expel(id, Dismissal::Banned);
            } else {
                world.announce(Announcement::AccessChanged { user: id, is_kicked: false });
            }
            DONE
        })
    }

    /// Closes every connection of the user's, and takes them out of all that they are in.
    pub(crate) fn expel(&mut self, user: UserId, reason: Dismissal) {
        self.dismiss(user, reason, |_, _| true);
        self.remove_user(user);
        self.forfeit_seat(user);
        self.announce(Announcement::AccessChanged { user, is_kicked: reason == Dismissal::Kicked });
    }
}
