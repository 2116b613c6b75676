//! A pool's inputs and outputs: tickets, teams, and the reasons for a wait.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::ids::{TicketId, UserId};

/// The number and size of the teams in a queue's matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub team_count: u8,
    pub team_size: u8,
    /// After a long wait, a match may have equal teams as small as this.
    pub team_size_min: u8,
}

impl Shape {
    /// The number of players in a full match.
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
    /// The wait so far, if the ticket returns to the pool after a match fell through.
    pub waited: Option<Duration>,
    /// Only tickets with the same game version are matched.
    pub version: u64,
    /// One bit for each region that suits all the players. Never zero.
    pub regions: u32,
    /// The users whom any of the players blocks, sorted.
    pub blocked: Vec<UserId>,
    /// The users whom the players have just played against, sorted.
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
    /// The expected remaining wait. `None` if there is no basis for an estimate.
    pub estimate: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Obstacle {
    /// The pool is about to match the ticket.
    None,
    TooFewPlayers {
        missing: u32,
    },
    /// Enough players are waiting, but too few have the ticket's version.
    Version,
    /// Enough players are waiting, but their parties do not add up to equal teams.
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
