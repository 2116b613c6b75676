//! Who may use the console. Their role is read anew for each request, so losing it counts at once.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::accounts::{PassKind, Role, Roles};
use crate::credentials::{Password, Secret};
use crate::ids::{Person, UserId};
use crate::input::{Caller, UserKey};
use crate::output::Reply;
use crate::records::{Account, Request};
use crate::refusal::Refusal;
use crate::world::{DONE, Outcome, World};

const PASS_LIFE: Duration = Duration::from_hours(7 * 24);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Staff {
    pub person: Person,
    pub roles: Roles,
}

/// On whose authority something is done, and why.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mandate {
    /// With none, the operator: whoever holds the data directory or the configured token.
    pub staff: Option<Staff>,
    pub reason: String,
}

impl Mandate {
    pub fn operator() -> Self {
        Self { staff: None, reason: String::new() }
    }

    pub fn is_admin(&self) -> bool {
        self.staff.as_ref().is_none_or(|staff| staff.roles.has(Role::Admin))
    }

    /// Only an admin or the operator acts on staff, whichever way the order comes.
    pub fn check_may_act_on(&self, subject: &Account) -> Result<(), Refusal> {
        Refusal::NotAdmin.unless(self.is_admin() || !subject.roles.is_staff())
    }

    pub fn user(&self) -> Option<UserId> {
        self.staff.as_ref().map(|staff| staff.person.id)
    }
}

impl World {
    pub(super) fn sign_in_staff(
        &mut self,
        from: Caller,
        name: String,
        password: Password,
    ) -> Outcome {
        self.authenticate(from, UserKey::Name(name), password, move |world, account| {
            world.as_staff(&account)?;
            world.issue_pass(from, account, PassKind::Console, PASS_LIFE)
        })
    }

    pub(super) fn identify_staff(&mut self, from: Caller, pass: &Secret) -> Outcome {
        self.check_code(from, PassKind::Console.hash(pass), |world, account| {
            Ok(Reply::Staff(world.as_staff(&account)?).into())
        })
    }

    pub(super) fn sign_out_staff(&mut self, from: Caller, pass: &Secret) -> Outcome {
        self.ask(from, Request::DeleteToken(PassKind::Console.hash(pass)), |_, ()| DONE)
    }

    /// For a command that comes from a game's connection.
    pub(crate) fn mandate_of(&self, user: UserId) -> Result<Mandate, Refusal> {
        let (person, roles) = (self.presence.person(user), self.presence.user(user).roles);
        Refusal::NotModerator.unless(roles.is_staff())?;
        Ok(Mandate { staff: Some(Staff { person, roles }), reason: String::new() })
    }

    fn as_staff(&self, account: &Account) -> Result<Staff, Refusal> {
        account.check_ban(self.clock)?;
        Refusal::NotModerator.unless(account.roles.is_staff())?;
        Ok(Staff { person: account.person.clone(), roles: account.roles })
    }
}
