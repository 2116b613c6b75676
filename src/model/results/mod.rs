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

/// Commands on results, for moderators and the operator.
#[derive(Debug, Serialize, Deserialize)]
pub enum JudgeCommand {
    /// Lists the oldest disputes and appeals whose match number is above `after`.
    ListDisputes {
        after: u32,
    },
    /// Decides a match. It can also overrule or void a result that nobody disputes.
    Rule(MatchKey, MatchOutcome),
    VoidMatchesOf(UserKey),
}

/// What a moderator knew of a match's ruling when they decided on their own.
#[derive(Debug, Serialize, Deserialize)]
pub enum SeenRuling {
    /// They did not say, so their ruling replaces any other.
    Unstated,
    Unruled,
    Outcome(MatchOutcome),
}

impl SeenRuling {
    /// Refuses to replace a ruling that the moderator has not seen. Repeating one is allowed.
    pub fn check(&self, case: &Case, new: &MatchOutcome) -> Result<(), Refusal> {
        let standing = case.outcome.as_ref().filter(|_| case.state == ResultState::Ruled);
        let is_standing = |outcome: &MatchOutcome| {
            outcome.among(&case.teams()).is_ok_and(|own| Some(&own) == standing)
        };
        let is_seen = match self {
            Self::Unstated => true,
            Self::Unruled => standing.is_none(),
            Self::Outcome(seen) => is_standing(seen),
        };
        Refusal::OtherRuling.unless(is_seen || is_standing(new))
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Voided {
    pub count: u32,
    /// The matches that still count, because the moderator played in them or hosted them.
    pub skipped: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Submission {
    pub key: MatchKey,
    /// Saved before the report, in case the store does not have the match yet.
    pub record: Option<MatchRecord>,
    pub by: UserId,
    pub claim: Claim,
    /// The match is played in a relay room that is still open.
    #[serde(default)]
    pub has_room: bool,
    pub now: Timestamp,
}

/// A result that waits on disk while the database is down. Its stored form must stay readable.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum SpooledResult {
    Match(Box<MatchRecord>),
    Report(Box<Submission>),
}

/// The results and standings that a request has changed.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ResultChanges {
    /// The cases whose state or outcome has changed.
    pub cases: Vec<Arc<Case>>,
    /// Each affected ladder and user, with the latest standing. `None` if no rated match remains.
    pub standings: Vec<(Arc<str>, UserId, Option<Standing>)>,
    /// The uptime at which the store next needs a step of upkeep.
    pub upkeep_at: Option<Duration>,
}

/// The case after a report or a ruling, and everything that changed with it.
pub type CaseUpdate = (Result<Arc<Case>, Refusal>, ResultChanges);

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct UpkeepStep {
    pub now: Timestamp,
    /// Time since the world started. Deadlines use this clock.
    pub uptime: Duration,
    pub claim_wait: Duration,
    pub interruption: Option<Interruption>,
}

/// Why reports could not be taken since the last step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Interruption {
    Outage,
    /// The stored deadlines come from an earlier run, whose rooms are gone.
    Restart,
}

impl UpkeepStep {
    /// A player who stays in the match can contest a claim for at most this long.
    pub const REPORT_WINDOW_MAX: Duration = Duration::from_hours(6);
}
