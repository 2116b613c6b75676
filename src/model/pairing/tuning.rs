//! The pairing settings that an operator can configure.

use serde::{Deserialize, Serialize};

use super::{Micros, SECOND};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Policy {
    Skill,
    /// Ignores ratings, but keeps every other rule.
    FirstCome,
}

/// Each wait is measured on the longest-waiting ticket of a match.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tuning {
    pub policy: Policy,
    /// How many points of unevenness are worth one second less of waiting.
    pub points_per_second: f64,
    /// A match this even is never put off for a better one.
    pub good_enough_points: f64,
    /// The weight of the gap between teams' means. The gap between best and worst player has 1.
    pub team_gap_weight: f64,
    /// After this wait, any possible match is taken. The waits below are capped at it.
    pub longest_wait_seconds: u32,
    pub avoid_rematch_seconds: u32,
    pub same_region_seconds: u32,
    pub full_teams_seconds: u32,
    pub avoid_blocked_seconds: u32,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            policy: Policy::Skill,
            points_per_second: 2.0,
            good_enough_points: 10.0,
            team_gap_weight: 2.0,
            longest_wait_seconds: 300,
            avoid_rematch_seconds: 30,
            same_region_seconds: 60,
            full_teams_seconds: 120,
            avoid_blocked_seconds: 240,
        }
    }
}

impl Tuning {
    pub fn problem(&self) -> Option<&'static str> {
        if !(0.001..=1_000_000.0).contains(&self.points_per_second) {
            Some("pairing.points_per_second must be from 0.001 to 1000000")
        } else if !(0.0..=10_000.0).contains(&self.good_enough_points) {
            Some("pairing.good_enough_points must be from 0 to 10000")
        } else if !(0.0..=100.0).contains(&self.team_gap_weight) {
            Some("pairing.team_gap_weight must be from 0 to 100")
        } else if !(1..=86_400).contains(&self.longest_wait_seconds) {
            Some("pairing.longest_wait_seconds must be from 1 to 86400")
        } else {
            None
        }
    }

    pub(super) fn longest_wait(&self) -> Micros {
        Micros::from(self.longest_wait_seconds) * SECOND
    }

    pub(super) fn capped(&self, seconds: u32) -> Micros {
        self.longest_wait().min(Micros::from(seconds) * SECOND)
    }
}
