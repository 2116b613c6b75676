//! A player's record of disputes, leaves and no-shows, and the rule for distrusting their reports.

use serde::{Deserialize, Serialize};

use super::{Case, MatchOutcome, Report, ResultState};
use crate::ids::UserId;

/// Disputes with fewer distinct opponents than this could be bad luck, or one person's grudge.
const OPPONENTS_MIN: u32 = 4;

/// The discriminants are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Incident {
    NoShow = 0,
    /// Left before there was a result, while an opponent played on.
    Leave = 1,
    OpenDispute = 2,
    DisputeWon = 3,
    DisputeLost = 4,
    Appeal = 5,
    /// A moderator has ruled that the player did worse than they reported.
    FalseReport = 6,
}

impl Incident {
    pub const ALL: [Self; 7] = [
        Self::NoShow,
        Self::Leave,
        Self::OpenDispute,
        Self::DisputeWon,
        Self::DisputeLost,
        Self::Appeal,
        Self::FalseReport,
    ];
}

/// A player's whole record, for moderators.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conduct {
    pub is_distrusted: bool,
    pub no_shows: u32,
    pub leaves: u32,
    pub open_disputes: u32,
    pub disputes_won: u32,
    pub disputes_lost: u32,
    pub appeals: u32,
    pub false_reports: u32,
}

/// What a player has done since the start of their last `MATCHES` matches from queues. Other
/// matches do not push incidents out, since friends could arrange any number of them.
#[derive(Debug)]
pub struct RecentConduct {
    pub matches: u32,
    /// Losses that the player did not contest.
    pub losses_accepted: u32,
    /// Distinct opponents in disputes that are open or lost.
    pub opponents_contradicted: u32,
    pub false_reports: u32,
}

impl RecentConduct {
    pub const MATCHES: u32 = 100;

    /// Honest players have disputes too, but few compared with their matches and accepted losses.
    pub fn deserves_distrust(&self) -> bool {
        let opponents = self.opponents_contradicted;
        self.false_reports > 0
            || opponents >= OPPONENTS_MIN
                && 10 * opponents >= self.matches
                && 2 * opponents > self.losses_accepted
    }
}

impl Case {
    /// The incidents that follow from the reports, each with the opponent if it is a dispute.
    pub fn incidents(&self) -> Vec<(UserId, Incident, Option<UserId>)> {
        let incident = |report: &Report| {
            let team = self.team_of(report)?;
            let others = self.reports.iter().filter(|other| !other.is_late);
            let opponent = others
                .filter(|other| other.contradicts(&report.outcome))
                .map(|other| other.by.id)
                .min();
            let kind = match (self.state, &self.outcome) {
                (ResultState::Ruled, Some(MatchOutcome::NoContest)) => return None,
                (ResultState::Ruled, Some(ruling)) if report.overstates(team, ruling) => {
                    Incident::FalseReport
                }
                _ if report.is_late => self.is_appeal(report).then_some(Incident::Appeal)?,
                (_, None) => opponent.and(Some(Incident::OpenDispute))?,
                (_, Some(outcome)) if report.overstates(team, outcome) => Incident::DisputeLost,
                _ => opponent.and(Some(Incident::DisputeWon))?,
            };
            Some((report.by.id, kind, opponent))
        };
        let mut incidents = Vec::from_iter(self.reports.iter().filter_map(incident));
        incidents.sort_unstable_by_key(|incident| incident.0);
        incidents
    }
}

impl Report {
    /// Whether the report contradicts `outcome` in favour of the reporter's `team`.
    fn overstates(&self, team: i32, outcome: &MatchOutcome) -> bool {
        let is_better = match (self.outcome.place_of(team), outcome.place_of(team)) {
            (Some(0), Some(0)) => self.outcome.winner() == Some(team),
            (Some(claimed), Some(real)) => claimed < real,
            (None, _) => outcome.is_lost_by(Some(team)),
            (_, None) => self.outcome.winner() == Some(team),
        };
        is_better && self.contradicts(outcome)
    }
}
