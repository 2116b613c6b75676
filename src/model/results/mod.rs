//! From reports to results. The store decides and rates each match in one transaction, so that a
//! result applies once whatever is repeated or interrupted.

mod case;
mod conduct;
mod outcome;
mod record;
mod teams;

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::ids::{MatchId, UserId, UserKey};
use crate::ratings::Standing;
use crate::refusal::Refusal;
use crate::timestamp::Timestamp;

pub use self::case::*;
pub use self::conduct::*;
pub use self::outcome::*;
pub use self::record::*;
pub use self::teams::*;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum MatchKey {
    Id(MatchId),
    Number(u32),
}

impl MatchKey {
    pub fn number(self) -> u32 {
        match self {
            Self::Id(id) => id.number(),
            Self::Number(number) => number,
        }
    }
}

/// For moderators and the operator.
#[derive(Debug, Serialize, Deserialize)]
pub enum JudgeCommand {
    /// Disputes and appeals: the oldest whose match number is above this.
    ListDisputes {
        after: u32,
    },
    /// Also overrules or voids a result that nobody disputes.
    Rule(MatchKey, MatchOutcome),
    VoidMatchesOf(UserKey),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Testimony {
    pub key: MatchKey,
    /// Saved first, for a match that the store may not have.
    pub record: Option<MatchRecord>,
    pub by: UserId,
    pub claim: Claim,
    /// The match is played in a room, and that is still open.
    #[serde(default)]
    pub has_room: bool,
    pub now: Timestamp,
}

/// What waits on disk while the database is away. Its form is stored, and so must stay readable.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum KeptResult {
    Match(Box<MatchRecord>),
    Report(Box<Testimony>),
}

/// What a request has changed.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Docket {
    /// Those whose state or outcome is new.
    pub cases: Vec<Arc<Case>>,
    /// By ladder and user, the latest standing, if any is left.
    pub standings: Vec<(Arc<str>, UserId, Option<Standing>)>,
    /// The uptime at which the store next needs a step of upkeep.
    pub upkeep_at: Option<Duration>,
}

/// A request's answer, and its effects.
pub type Hearing = (Result<Arc<Case>, Refusal>, Docket);

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct UpkeepStep {
    pub now: Timestamp,
    /// Since the world began. Deadlines are on this clock.
    pub uptime: Duration,
    pub claim_wait: Duration,
    pub interruption: Option<Interruption>,
}

/// Why reports could not be taken since the last step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Interruption {
    Outage,
    /// The stored deadlines are those of an earlier world, whose rooms are gone.
    Restart,
}

impl UpkeepStep {
    /// The window of a player who never leaves the match closes this long after the claim.
    pub const STAY_MAX: Duration = Duration::from_hours(6);
}
