//! Who may watch matches and replays.

use serde::{Deserialize, Serialize};

use crate::accounts::{Account, Password, Role, Roles, Secret};
use crate::ids::{Person, UserKey};
use crate::recordings::{Reader, RecordingQuery};

#[derive(Debug, Serialize, Deserialize)]
pub enum SpectatorCommand {
    /// Returns a pass, which is a token for watching.
    SignIn(UserKey, Password),
    /// Returns a pass in exchange for an ordinary token.
    Exchange(Secret),
    /// Extends the pass itself, so that one sign-out ends every token made from a sign-in.
    Renew(Secret),
    /// Returns the holder of a pass or a guest key.
    Identify(Secret),
    SignOut(Vec<Secret>),
    Search(RecordingQuery),
    /// Needs an admin's pass.
    Administer(Secret, SpectatorAdminCommand),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum SpectatorAdminCommand {
    /// Registers a guest key, which lets a guest watch for as long as a pass would.
    Invite(Secret),
    FindUser(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spectator {
    /// For a guest, the user who invited them.
    pub person: Person,
    pub roles: Roles,
    pub is_guest: bool,
}

impl Spectator {
    pub const GUEST_KEY_CHARACTERS_MIN: usize = 16;

    pub fn is_admin(&self) -> bool {
        self.roles.has(Role::Admin)
    }

    /// Whether the spectator may see private lobbies and their recordings.
    pub fn sees_private(&self) -> bool {
        self.roles.is_staff()
    }

    pub fn reader(&self) -> Reader {
        if self.sees_private() {
            Reader::Staff
        } else if self.is_guest {
            Reader::Anyone
        } else {
            Reader::Player(self.person.id)
        }
    }
}

impl From<Account> for Spectator {
    fn from(Account { person, roles, .. }: Account) -> Self {
        Self { person, roles, is_guest: false }
    }
}
