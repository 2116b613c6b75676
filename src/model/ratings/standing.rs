//! One player's record on one ladder.

use serde::{Deserialize, Serialize};

use crate::timestamp::Timestamp;

/// One player's record on one ladder, in one season.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    pub season: u32,
    pub rating: f64,
    /// Zero under Elo.
    pub uncertainty: f64,
    pub peak: f64,
    pub wins: u32,
    pub losses: u32,
    pub draws: u32,
    /// Wins in a row, or losses if it is negative.
    pub streak: i32,
    pub best_streak: i32,
    pub played_at: Timestamp,
}

/// One team of a match. Teams that tie have equal places, and a lower place is better.
#[derive(Debug)]
pub struct Side {
    pub place: usize,
    pub players: Vec<Standing>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Skill {
    pub rating: f64,
    pub uncertainty: f64,
}

impl Standing {
    pub fn new(season: u32, rating: f64, uncertainty: f64) -> Self {
        Self {
            season,
            rating,
            uncertainty,
            peak: rating,
            wins: 0,
            losses: 0,
            draws: 0,
            streak: 0,
            best_streak: 0,
            played_at: Timestamp::default(),
        }
    }

    pub fn games(&self) -> u32 {
        self.wins + self.losses + self.draws
    }

    /// `None` is a draw.
    pub fn count_game(&mut self, has_won: Option<bool>) {
        let (count, streak) = match has_won {
            Some(true) => (&mut self.wins, self.streak.max(0) + 1),
            Some(false) => (&mut self.losses, self.streak.min(0) - 1),
            None => (&mut self.draws, 0),
        };
        *count += 1;
        (self.streak, self.best_streak) = (streak, self.best_streak.max(streak));
    }
}
