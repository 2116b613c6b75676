//! Lobbies: where a host and its members prepare a match.

mod setup;
mod view;

use serde::{Deserialize, Serialize};

use crate::accounts::Secret;
use crate::ids::{LobbyId, UserId};
use crate::presence::SlotEdit;
use crate::results::MatchResult;

pub use self::setup::*;
pub use self::view::*;

#[derive(Debug, Serialize, Deserialize)]
pub enum LobbyCommand {
    Query {
        filter: Box<LobbyFilter>,
        limit: usize,
    },
    Open(Box<LobbySettings>),
    /// The member presents `secret` to the host's game. The server makes one if it is `None`.
    Join {
        number: u32,
        id: Option<LobbyId>,
        password: Option<Secret>,
        secret: Option<Secret>,
    },
    /// Returns the current `LobbyEntry` of the caller's lobby.
    Describe,
    /// The lobby closes if its host leaves.
    Leave,
    SetOwnSlot(SlotEdit),
    EditSetup(SetupEdit),
    // Only the host may send the commands below.
    Edit(Box<LobbyEdit>),
    Close,
    AnswerApplication {
        user: UserId,
        refusal: Option<String>,
    },
    SetSlot(UserId, SlotEdit),
    Kick(UserId),
    StartMatch,
    EndMatch(MatchResult),
}
