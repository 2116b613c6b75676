//! Who gives an order, and what they may act on.

use serde::{Deserialize, Serialize};

use crate::accounts::{Account, Role, Roles};
use crate::ids::{Person, UserId};
use crate::refusal::Refusal;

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

    pub fn user(&self) -> Option<UserId> {
        self.staff.as_ref().map(|staff| staff.person.id)
    }
}
