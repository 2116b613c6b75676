//! What a pool is told, and what it answers.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::ids::{TicketId, UserId};

/// The matches that a queue makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub team_count: u8,
    pub team_size: u8,
    /// Teams this small, all of one size, will do for those who have waited long.
    pub team_size_min: u8,
}

impl Shape {
    /// In a full match.
    pub fn players(self) -> usize {
        usize::from(self.team_count) * usize::from(self.team_size)
    }
}

/// A player or a party in one pool.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ticket {
    pub id: TicketId,
    /// At least one, and no more than a team.
    pub players: Vec<Entrant>,
    /// Set if it has been in this pool before, and is back after a match fell through.
    pub waited: Option<Duration>,
    /// Only equal ones meet.
    pub version: u64,
    /// A bit for each region that suits all its players. Never zero.
    pub regions: u32,
    /// Sorted. Those whom any of its players blocks.
    pub blocked: Vec<UserId>,
    /// Sorted. Those whom its players have just played against.
    pub last_opponents: Vec<UserId>,
}

impl Ticket {
    /// A new arrival that may meet anyone.
    pub fn new(id: TicketId, players: Vec<Entrant>) -> Self {
        let (blocked, last_opponents) = Default::default();
        Self { id, players, waited: None, version: 0, regions: u32::MAX, blocked, last_opponents }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Entrant {
    pub user: UserId,
    /// Skill on Elo's scale.
    pub points: f64,
}

/// The tickets of each team.
pub type Teams = Vec<Vec<TicketId>>;

/// Why a ticket has no match yet.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outlook {
    pub obstacle: Obstacle,
    /// How much longer it may expect to wait. With none, there is nothing to go by.
    pub estimate: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Obstacle {
    /// Nothing: the pool is about to match it.
    None,
    TooFewPlayers {
        missing: u32,
    },
    /// Enough are waiting, but too few on its version.
    Version,
    /// Enough are waiting, but their parties do not add up to equal teams.
    PartySizes,
    /// The best match on offer is `gap` points uneven, and `window` is accepted so far.
    Skill {
        gap: f64,
        window: f64,
    },
    Region,
    Block,
    Rematch,
}
