//! Ladders, and the formulas that rate a match.

mod formula;
mod ladder;
mod plackett_luce;
mod skills;
mod standing;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::ids::{Person, UserId, UserKey};

pub use self::formula::*;
pub use self::ladder::*;
pub use self::skills::*;
pub use self::standing::*;

pub const PAGE_ROWS_MAX: usize = 200;

/// The store ranks only this many players of an ended season.
pub const PAST_RANKS_MAX: usize = 10_000;

#[derive(Debug, Serialize, Deserialize)]
pub enum RatingCommand {
    ListLadders,
    /// The user's rating on each ladder that they have played on.
    Ratings(UserKey),
    /// The users' skills, for a host that balances teams.
    Skills(Vec<UserId>),
    /// One page of a ladder. With no `season`, the current season.
    Page {
        ladder: String,
        season: Option<u32>,
        skipped: usize,
        count: usize,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LadderView {
    pub name: Arc<str>,
    pub formula: Formula,
    pub season: u32,
    pub ranked_count: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct LadderPage {
    pub ladder: Arc<str>,
    pub season: u32,
    pub rows: Vec<(Person, Ranked)>,
}

impl From<&Ladder> for LadderView {
    fn from(ladder: &Ladder) -> Self {
        let LadderRules { name, formula } = ladder.rules.clone();
        Self { name, formula, season: ladder.season(), ranked_count: ladder.ranked_count() }
    }
}
