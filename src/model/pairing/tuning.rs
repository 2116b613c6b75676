//! The pairing settings that an operator can configure.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::{Micros, SECOND};

/// The values that `points_per_second` can have, whether set or steered.
pub const PRICES: RangeInclusive<f64> = 0.000_001..=1_000_000.0;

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
    /// The median wait to steer to, in place of a fixed `points_per_second`.
    pub target_wait_seconds: Option<f64>,
    /// A match this even is never put off for a better one. See [`Self::good_enough`].
    pub good_enough_points: Option<f64>,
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
            target_wait_seconds: None,
            good_enough_points: None,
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
        let targets = 0.1..f64::from(self.longest_wait_seconds);
        if !PRICES.contains(&self.points_per_second) {
            Some("pairing.points_per_second must be from 0.000001 to 1000000")
        } else if !(0.0..=10_000.0).contains(&self.good_enough()) {
            Some("pairing.good_enough_points must be from 0 to 10000")
        } else if !(0.0..=100.0).contains(&self.team_gap_weight) {
            Some("pairing.team_gap_weight must be from 0 to 100")
        } else if !(1..=86_400).contains(&self.longest_wait_seconds) {
            Some("pairing.longest_wait_seconds must be from 1 to 86400")
        } else if self.target_wait_seconds.is_some() && self.policy == Policy::FirstCome {
            Some(
                "pairing.target_wait_seconds needs the policy \"skill\": \"first_come\" never waits",
            )
        } else if self.target_wait_seconds.is_some_and(|target| !targets.contains(&target)) {
            Some("pairing.target_wait_seconds must be from 0.1 to under longest_wait_seconds")
        } else {
            None
        }
    }

    /// A floor would hold a busy queue far under its target wait, so it has none unless one is set.
    pub fn good_enough(&self) -> f64 {
        self.good_enough_points.unwrap_or(if self.target_wait_seconds.is_some() {
            0.0
        } else {
            10.0
        })
    }

    /// The same rules, with this `points_per_second` and no target wait.
    pub fn fixed_at(&self, points_per_second: f64) -> Self {
        Self {
            policy: Policy::Skill,
            points_per_second,
            target_wait_seconds: None,
            good_enough_points: Some(self.good_enough()),
            ..self.clone()
        }
    }

    pub(super) fn longest_wait(&self) -> Micros {
        Micros::from(self.longest_wait_seconds) * SECOND
    }

    pub(super) fn capped(&self, seconds: u32) -> Micros {
        self.longest_wait().min(Micros::from(seconds) * SECOND)
    }
}
