//! Ratings for a host's team balancer, which wants one scale whatever the ladder's system.

use serde::{Deserialize, Serialize};

use super::{Formula, Ladder, Skill, System};
use crate::ids::UserId;

/// Skills use TrueSkill's customary scale.
pub const NEWCOMER_SKILL: Skill = Skill { rating: 25.0, uncertainty: 25.0 / 3.0 };

const BETA: f64 = 25.0 / 6.0;

/// A player's skill in each kind of contest.
#[derive(Debug, Serialize, Deserialize)]
pub struct Skills {
    pub duel: Skill,
    pub free_for_all: Skill,
    pub two_teams: Skill,
    pub more_teams: Skill,
}

impl Ladder {
    pub fn skill(&self, user: UserId) -> Skill {
        let (formula, standing) = (&self.rules.formula, self.standing(user));
        let lead = (formula.points(standing.rating) - Formula::START_POINTS) / Formula::LUCK_POINTS;
        let uncertainty = match formula.system {
            System::OpenSkill { beta, .. } => standing.uncertainty * BETA / beta,
            // Elo has no uncertainty, so estimate it as the standard error of a mean.
            System::Elo { .. } => {
                NEWCOMER_SKILL.uncertainty / f64::from(standing.games() + 1).sqrt()
            }
        };
        Skill { rating: NEWCOMER_SKILL.rating + lead * BETA, uncertainty }
    }
}
