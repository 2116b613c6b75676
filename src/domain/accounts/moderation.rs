//! Roles, bans, mutes and clan tags. Each takes effect at once, on every protocol.

use serde::{Deserialize, Serialize};

use crate::domain::input::Caller;
use crate::domain::output::Dismissal;
use crate::domain::profiles::Platform;
use crate::domain::records::{Account, Request};
use crate::domain::refusal::{Field, Problem, Refusal};
use crate::domain::timestamp::Timestamp;
use crate::domain::user_view::{Cause, Status};
use crate::domain::world::{DONE, Outcome, World};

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

impl Roles {
    pub fn has(self, role: Role) -> bool {
        self.0 & role as u8 != 0
    }

    pub(in crate::domain) fn show_in(self, status: Status) -> Status {
        let is_moderator = self.has(Role::Moderator) || self.has(Role::Admin);
        Status { is_bot: self.has(Role::Bot), is_moderator, ..status }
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
    pub(in crate::domain) fn moderate(
        &mut self,
        from: Caller,
        name: String,
        action: Moderation,
    ) -> Outcome {
        if let Moderation::SetClan(Some(tag)) = &action {
            Field::Clan.refuse(Problem::of_text(tag, CLAN_CHARACTERS_MAX))?;
        }
        let is_role = matches!(action, Moderation::Grant(_));
        Refusal::Unverifiable.unless(!(is_role && name.starts_with(Platform::NAME_PREFIX)))?;
        self.ask(from, Request::Moderate { name, action }, |world, account: Option<Account>| {
            let account = account.ok_or(Refusal::NoUser)?;
            let id = account.person.id;
            world.forget_profile(id);
            if let Some(user) = world.presence.get_mut(id) {
                (user.muted_until, user.roles, user.clan) =
                    (account.muted_until, account.roles, account.clan.clone());
            }
            world.update_user(id, Cause::Server, |view| {
                view.status = account.roles.show_in(view.status)
            });
            if account.check_ban(world.clock).is_err() {
                world.dismiss(id, Dismissal::Banned, |_, _| true);
                world.remove_user(id);
                world.forfeit_seat(id);
            }
            DONE
        })
    }
}
