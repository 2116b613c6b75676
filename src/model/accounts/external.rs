//! Accounts that a studio's own service vouches for, by an id of its own.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::check_details;
use crate::ids::Person;
use crate::refusal::{Field, Problem, Refusal};

const ID_CHARACTERS_MAX: usize = 256;

/// A player as the studio's services see them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExternalPlayer {
    pub person: Person,
    pub external_id: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ExternalLogin {
    /// It is compared byte for byte, and with nothing but other external ids.
    pub id: String,
    /// Used only if the account has to be made.
    pub name: Option<String>,
}

impl ExternalLogin {
    pub fn check_id(&self) -> Result<(), Refusal> {
        let is_clean = self.id.trim() == self.id && !self.id.contains(char::is_control);
        let problem = Problem::of_text(&self.id, ID_CHARACTERS_MAX);
        Field::Id.refuse(problem.or((!is_clean).then_some(Problem::Invisible)))
    }

    /// The name for a new account. The default is not made from the id, which may be private.
    pub fn new_name(&self, uuid: Uuid) -> Result<String, Refusal> {
        check_details(self.name.as_deref(), None, &[])?;
        Ok(self.name.clone().unwrap_or_else(|| format!("Player_{:012x}", uuid.as_u128() >> 80)))
    }
}
