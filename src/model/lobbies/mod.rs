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
    /// With no `secret`, the server makes one. The member shows it to the host's game.
    Join {
        number: u32,
        id: Option<LobbyId>,
        password: Option<Secret>,
        secret: Option<Secret>,
    },
    /// Repeats what the caller was told on entering, as it is now.
    Describe,
    /// A host's leaving closes the lobby.
    Leave,
    SetOwnSlot(SlotEdit),
    EditSetup(SetupEdit),
    // The rest are the host's.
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
