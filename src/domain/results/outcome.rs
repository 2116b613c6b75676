use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::domain::ids::UserId;
use crate::domain::refusal::Refusal;

const TEAMS_MAX: usize = 256;

/// How a match ended. As text it is `draw`, `none`, or teams such as `1` or `2,0,1`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MatchOutcome {
    /// The winner first. Teams that are left out tie for last place.
    Ranking(Vec<i32>),
    Draw,
    /// It counts for nothing.
    NoContest,
}

/// What a reporter says.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Claim {
    Outcome(MatchOutcome),
    /// Whoever is not a player is ignored. Naming none says nothing, as one who left early must.
    Winners {
        winners: Vec<UserId>,
        /// As the reporter saw them. Negative for a player on none.
        teams: Vec<(UserId, i32)>,
    },
}

impl From<MatchOutcome> for Claim {
    fn from(outcome: MatchOutcome) -> Self {
        Self::Outcome(outcome)
    }
}

impl MatchOutcome {
    pub fn winner(&self) -> Option<i32> {
        if let Self::Ranking(teams) = self { teams.first().copied() } else { None }
    }

    pub(super) fn named_places(&self) -> usize {
        if let Self::Ranking(teams) = self { teams.len() } else { 0 }
    }

    /// It says all that `other` does.
    pub(super) fn extends(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Ranking(teams), Self::Ranking(first)) => teams.starts_with(first),
            _ => self == other,
        }
    }

    /// From 0, for the best. `None` if the match does not count.
    pub fn place_of(&self, team: i32) -> Option<usize> {
        match self {
            Self::Ranking(teams) => {
                Some(teams.iter().position(|&other| other == team).unwrap_or(teams.len()))
            }
            Self::Draw => Some(0),
            Self::NoContest => None,
        }
    }

    /// The one spelling of this outcome for a match between `teams`, so that reports can be compared.
    pub(super) fn among(&self, teams: &[i32]) -> Result<Self, Refusal> {
        let Self::Ranking(ranking) = self else { return Ok(self.clone()) };
        let fits = |(index, team)| teams.contains(team) && !ranking[..index].contains(team);
        Refusal::BadOutcome.unless(!ranking.is_empty() && ranking.iter().enumerate().all(fits))?;
        Ok(Self::Ranking(ranking.iter().copied().take((teams.len() - 1).max(1)).collect()))
    }
}

impl fmt::Display for MatchOutcome {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Ranking(teams) => {
                formatter.write_str(&Vec::from_iter(teams.iter().map(i32::to_string)).join(","))
            }
            Self::Draw => formatter.write_str("draw"),
            Self::NoContest => formatter.write_str("none"),
        }
    }
}

impl FromStr for MatchOutcome {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        match text {
            "draw" => Ok(Self::Draw),
            "none" => Ok(Self::NoContest),
            _ if text.split(',').count() > TEAMS_MAX => Err(Refusal::BadOutcome),
            _ => {
                let teams: Result<_, _> = text.split(',').map(|team| team.trim().parse()).collect();
                teams.map(Self::Ranking).or(Err(Refusal::BadOutcome))
            }
        }
    }
}
