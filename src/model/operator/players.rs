//! What staff can see about a player, and do to one.

use std::net::IpAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::accounts::{Account, Moderation, Password};
use crate::client::Game;
use crate::ids::{LobbyId, Person};
use crate::ratings::{LadderView, Ranked};
use crate::results::Conduct;

#[derive(Debug, Serialize, Deserialize)]
pub enum PlayerOrder {
    Describe,
    ExplainWait,
    Moderate(Moderation),
    Kick,
    ResetDevice,
    VoidMatches,
    /// Also deletes the account's tokens.
    SetPassword(Password),
    /// Returns everything that is stored about the account.
    Export,
    Erase,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PlayerSummary {
    pub account: Account,
    /// The alias, if this is a platform's account.
    pub alias: Option<String>,
    pub is_online: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PlayerDetails {
    pub summary: PlayerSummary,
    pub played: Duration,
    /// Each connection's game, program name and address.
    pub connections: Vec<(Game, String, IpAddr)>,
    pub party: Vec<Person>,
    pub lobby: Option<LobbyId>,
    pub is_queued: bool,
    pub ratings: Vec<(LadderView, Ranked)>,
    pub conduct: Conduct,
}

impl PlayerSummary {
    pub const FOUND_MAX: usize = 50;
}

impl PlayerOrder {
    pub fn needs_admin(&self) -> bool {
        matches!(
            self,
            Self::Moderate(Moderation::Grant(_) | Moderation::Revoke(_))
                | Self::SetPassword(_)
                | Self::Export
                | Self::Erase
        )
    }
}
