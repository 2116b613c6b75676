//! What staff can see about a player, and do to one.

use std::net::IpAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::AuditEntry;
use crate::accounts::{Account, Moderation, Password, Role};
use crate::client::Game;
use crate::complaints::FiledComplaint;
use crate::ids::Person;
use crate::origins::Sighting;
use crate::ratings::{LadderView, Ranked};
use crate::results::{Conduct, Incident};
use crate::timestamp::Timestamp;

#[derive(Debug, Serialize, Deserialize)]
pub enum PlayerOrder {
    Describe,
    History,
    ExplainWait,
    Rename(String),
    /// Gives a one-time code with which the owner can set a new password.
    IssueResetCode,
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
    /// Each game numbers its lobbies in its own way.
    pub lobby: Option<(Game, u32)>,
    pub is_queued: bool,
    pub ratings: Vec<(LadderView, Ranked)>,
    pub conduct: Conduct,
}

/// Each list has the newest first.
#[derive(Debug, Serialize, Deserialize)]
pub struct PlayerHistory {
    pub account: Account,
    /// Each with the time at which it was given up.
    pub former_names: Vec<(String, Timestamp)>,
    pub sightings: Vec<Sighting>,
    /// What staff have done to the account.
    pub sanctions: Vec<AuditEntry>,
    /// Those about the player, and those by them.
    pub complaints: Vec<FiledComplaint>,
    /// Each with its match's number.
    pub incidents: Vec<(u32, Incident, Timestamp)>,
}

impl PlayerHistory {
    pub const ROWS_MAX: u32 = 100;
}

impl PlayerSummary {
    pub const FOUND_MAX: usize = 50;
}

impl PlayerOrder {
    /// Whether an admin who gave this order about themselves would cease to be one.
    pub fn ends_admin(&self, now: Timestamp) -> bool {
        match self {
            Self::Moderate(Moderation::BanUntil(until)) => *until > now,
            other => matches!(other, Self::Moderate(Moderation::Revoke(Role::Admin)) | Self::Erase),
        }
    }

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
