//! How a ladder turns a match into new ratings.

use serde::{Deserialize, Serialize};
use skillratings::elo::{EloRating, expected_score};

use super::{Side, Skill, Standing};
use crate::timestamp::Timestamp;

/// A ladder's rating settings. They are stored with the ladder, as JSON.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Formula {
    pub system: System,
    pub start: f64,
    /// A player has no rank in a season until they have played this many games.
    pub placement_games: u32,
    /// The share of a rating's distance from `start` that a new season keeps.
    pub season_carry: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum System {
    Elo { k: f64, placement_k: f64 },
    OpenSkill { sigma: f64, beta: f64, tau: f64 },
}

impl System {
    pub fn name(self) -> &'static str {
        match self {
            Self::Elo { .. } => "elo",
            Self::OpenSkill { .. } => "openskill",
        }
    }
}

/// The first player's expected score under Elo.
pub fn elo_expectation(rating: f64, opponent: f64) -> f64 {
    expected_score(&EloRating { rating }, &EloRating { rating: opponent }).0
}

impl Formula {
    /// A newcomer's rating, in points.
    pub const START_POINTS: f64 = 1500.0;
    /// The deviation of one game's performance on Elo's scale, like OpenSkill's `beta`.
    pub const LUCK_POINTS: f64 = 200.0;

    /// Where a player stands in `season`, given their standing after their last match.
    pub fn standing_in(&self, season: u32, last: Option<Standing>) -> Standing {
        let uncertainty = match self.system {
            System::Elo { .. } => 0.0,
            System::OpenSkill { sigma, .. } => sigma,
        };
        let carry = |new: f64, old: f64| new + (old - new) * self.season_carry;
        match last {
            Some(last) if last.season == season => last,
            Some(last) => Standing::new(
                season,
                carry(self.start, last.rating),
                carry(uncertainty, last.uncertainty),
            ),
            None => Standing::new(season, self.start, uncertainty),
        }
    }

    pub fn is_placed(&self, standing: &Standing) -> bool {
        standing.games() >= self.placement_games.max(1)
    }

    /// A rating on Elo's scale, which pairing uses for every ladder.
    pub fn points(&self, rating: f64) -> f64 {
        match self.system {
            System::Elo { .. } => rating - self.start + Self::START_POINTS,
            System::OpenSkill { beta, .. } => {
                (rating - self.start) * Self::LUCK_POINTS / beta + Self::START_POINTS
            }
        }
    }

    /// How likely the first team is to beat the second.
    pub fn chance(&self, teams: [&[Standing]; 2]) -> f64 {
        let totals = teams.map(|team| team.iter().map(|player| player.rating).sum::<f64>());
        match self.system {
            System::Elo { .. } => elo_expectation(
                totals[0] / teams[0].len() as f64,
                totals[1] / teams[1].len() as f64,
            ),
            System::OpenSkill { beta, tau, .. } => {
                let players = teams.iter().copied().flatten();
                let variance: f64 =
                    players.map(|player| player.uncertainty.powi(2) + tau.powi(2)).sum();
                1.0 / (1.0
                    + ((totals[1] - totals[0]) / (variance + 2.0 * beta.powi(2)).sqrt()).exp())
            }
        }
    }

    /// Updates the players' standings. Needs at least two sides, none of them empty.
    pub fn rate(&self, sides: &mut [Side], at: Timestamp) {
        let skills = match self.system {
            System::Elo { k, placement_k } => self.elo(sides, k, placement_k),
            System::OpenSkill { beta, tau, .. } => super::plackett_luce::rate(sides, beta, tau),
        };
        let is_draw = sides.iter().all(|side| side.place == sides[0].place);
        for (side, skills) in sides.iter_mut().zip(skills) {
            for (player, Skill { rating, uncertainty }) in side.players.iter_mut().zip(skills) {
                // Ratings swing during placement games, so they set no lasting peak.
                player.peak = if self.is_placed(player) { player.peak.max(rating) } else { rating };
                (player.rating, player.uncertainty, player.played_at) = (rating, uncertainty, at);
                player.count_game((!is_draw).then_some(side.place == 0));
            }
        }
    }

    /// A team plays each other team once, with its mean rating, for an equal share of K.
    fn elo(&self, sides: &[Side], k: f64, placement_k: f64) -> Vec<Vec<Skill>> {
        let means = Vec::from_iter(sides.iter().map(|side| {
            side.players.iter().map(|player| player.rating).sum::<f64>() / side.players.len() as f64
        }));
        let rate_side = |(side, &mean): (&Side, &f64)| {
            // Against itself a side draws as expected, which adds nothing.
            let surprises = sides.iter().zip(&means).map(|(other, &other_mean)| {
                let score = f64::from(other.place.cmp(&side.place) as i8 + 1) / 2.0;
                score - elo_expectation(mean, other_mean)
            });
            let surprise = surprises.sum::<f64>() / (sides.len() - 1) as f64;
            Vec::from_iter(side.players.iter().map(|player| {
                let k = if player.games() < self.placement_games { placement_k } else { k };
                Skill { rating: player.rating + k * surprise, uncertainty: 0.0 }
            }))
        };
        sides.iter().zip(&means).map(rate_side).collect()
    }
}
