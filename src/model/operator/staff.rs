//! Who gives an order, and what they may act on.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{OperatorCommand, PlayerOrder};
use crate::accounts::{Account, Moderation, Role, Roles};
use crate::ids::{Person, UserId, UserKey};
use crate::origins::Origin;
use crate::refusal::Refusal;
use crate::timestamp::Timestamp;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Staff {
    pub person: Person,
    pub roles: Roles,
}

/// On whose authority something is done, and why.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Principal {
    /// `None` is the operator: whoever holds the data directory or the configured token.
    pub staff: Option<Staff>,
    pub reason: String,
}

/// What staff can order from a lobby client. A length of `None` lasts until it is lifted, and a
/// length of zero lifts.
#[derive(Debug, Serialize, Deserialize)]
pub enum StaffCommand {
    LookUp(UserKey),
    Search(String),
    Kick(UserKey),
    Mute(UserKey, Option<Duration>),
    Ban(UserKey, Option<Duration>),
    BanOrigin(Origin, Option<Duration>),
}

impl StaffCommand {
    /// The same order as the console gives it.
    pub fn into_operator_command(self, now: Timestamp) -> OperatorCommand {
        let end = |length: Option<Duration>| match length {
            None => Timestamp::NEVER,
            Some(Duration::ZERO) => Timestamp::default(),
            Some(length) => now + length,
        };
        let (user, order) = match self {
            Self::Search(text) => return OperatorCommand::FindPlayers(text),
            Self::BanOrigin(origin, length) => {
                return OperatorCommand::BanOrigin(origin, end(length));
            }
            Self::LookUp(user) => (user, PlayerOrder::History),
            Self::Kick(user) => (user, PlayerOrder::Kick),
            Self::Mute(user, length) => {
                (user, PlayerOrder::Moderate(Moderation::MuteUntil(end(length))))
            }
            Self::Ban(user, length) => {
                (user, PlayerOrder::Moderate(Moderation::BanUntil(end(length))))
            }
        };
        OperatorCommand::OnPlayer(user, order)
    }
}

impl Principal {
    pub fn operator() -> Self {
        Self { staff: None, reason: String::new() }
    }

    pub fn is_admin(&self) -> bool {
        self.staff.as_ref().is_none_or(|staff| staff.roles.has(Role::Admin))
    }

    /// Only an admin or the operator may act on staff, through any interface.
    pub fn check_may_act_on(&self, subject: &Account) -> Result<(), Refusal> {
        Refusal::NotAdmin.unless(self.is_admin() || !subject.roles.is_staff())
    }

    /// The account whose reports this principal must not see. A moderator may not learn who has
    /// reported them.
    pub fn hidden_subject(&self) -> Option<UserId> {
        self.user().filter(|_| !self.is_admin())
    }

    pub fn user(&self) -> Option<UserId> {
        self.staff.as_ref().map(|staff| staff.person.id)
    }
}
