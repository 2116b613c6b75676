//! How a match ended, and what a reporter claims.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::ids::UserId;
use crate::refusal::Refusal;

const TEAMS_MAX: usize = 256;

/// How a match ended. As text it is `draw`, `none`, teams in order such as `1` or `2,0,1`, or
/// joint winners such as `0+2`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MatchOutcome {
    /// The winner first. Teams that are left out tie for last place.
    Ranking(Vec<i32>),
    /// These teams share first place, and the rest tie for last.
    JointWin(Vec<i32>),
    Draw,
    /// The match is void.
    NoContest,
}

/// What a reporter says.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Claim {
    Outcome(MatchOutcome),
    /// Winners who are not players are ignored. An empty list, as from a leaver, claims nothing.
    Winners {
        winners: Vec<UserId>,
        /// Each player's team as the reporter saw it. Negative means no team.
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

    pub fn named_places(&self) -> usize {
        if let Self::Ranking(teams) = self { teams.len() } else { 0 }
    }

    /// Whether this outcome equals `other`, or continues its ranking.
    pub fn extends(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Ranking(teams), Self::Ranking(first)) => teams.starts_with(first),
            _ => self == other,
        }
    }

    /// The team's place, where 0 is the best. `None` if the match is void.
    pub fn place_of(&self, team: i32) -> Option<usize> {
        match self {
            Self::Ranking(teams) => {
                Some(teams.iter().position(|&other| other == team).unwrap_or(teams.len()))
            }
            Self::JointWin(teams) => Some(if teams.contains(&team) { 0 } else { teams.len() }),
            Self::Draw => Some(0),
            Self::NoContest => None,
        }
    }

    pub fn is_lost_by(&self, team: Option<i32>) -> bool {
        team.and_then(|team| self.place_of(team)).is_some_and(|place| place > 0)
    }

    /// Each team with its place, given each player's team. `None` if the match cannot be rated.
    pub fn places(&self, teams: impl Iterator<Item = Option<i32>>) -> Option<Vec<(i32, usize)>> {
        let mut teams: Vec<i32> = teams.collect::<Option<_>>()?;
        teams.sort_unstable();
        teams.dedup();
        let places = teams.iter().map(|&team| Some((team, self.place_of(team)?)));
        (teams.len() > 1).then(|| places.collect())?
    }

    /// The canonical form of this outcome for a match of `teams`, so that reports can be compared.
    pub fn among(&self, teams: &[i32]) -> Result<Self, Refusal> {
        let (Self::Ranking(ranking) | Self::JointWin(ranking)) = self else {
            return Ok(self.clone());
        };
        let fits = |(index, team)| teams.contains(team) && !ranking[..index].contains(team);
        Refusal::BadOutcome.unless(!ranking.is_empty() && ranking.iter().enumerate().all(fits))?;
        Ok(match self {
            Self::JointWin(winners) if winners.len() > 1 && winners.len() == teams.len() => {
                Self::Draw
            }
            Self::JointWin(winners) if winners.len() > 1 => Self::JointWin(
                teams.iter().copied().filter(|team| winners.contains(team)).collect(),
            ),
            _ => Self::Ranking(ranking.iter().copied().take((teams.len() - 1).max(1)).collect()),
        })
    }
}

impl fmt::Display for MatchOutcome {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let numbers = |teams: &[i32]| Vec::from_iter(teams.iter().map(i32::to_string));
        match self {
            Self::Ranking(teams) => formatter.write_str(&numbers(teams).join(",")),
            Self::JointWin(teams) => formatter.write_str(&numbers(teams).join("+")),
            Self::Draw => formatter.write_str("draw"),
            Self::NoContest => formatter.write_str("none"),
        }
    }
}

impl FromStr for MatchOutcome {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let teams = |separator| {
            Refusal::BadOutcome.unless(text.split(separator).count() <= TEAMS_MAX)?;
            let numbers = text.split(separator).map(|team| team.trim().parse());
            numbers.collect::<Result<_, _>>().or(Err(Refusal::BadOutcome))
        };
        match text {
            "draw" => Ok(Self::Draw),
            "none" => Ok(Self::NoContest),
            _ if text.contains('+') => teams('+').map(Self::JointWin),
            _ => teams(',').map(Self::Ranking),
        }
    }
}
