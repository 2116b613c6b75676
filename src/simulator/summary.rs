//! Summarises one policy's results, counting players and not tickets.

use serde::Serialize;

use super::arrivals::{Arrival, Arrivals};
use super::replay::{Contender, TicketOutcome, replay};
use muster_model::pairing::Shape;

/// Each player's rating and outcome, from all runs, sorted by wait.
#[derive(Default)]
pub struct Players(Vec<(f64, TicketOutcome)>);

/// Waits are in seconds, and include the time spent by players who gave up. A mean over no players
/// is NaN, or null in JSON.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Summary {
    pub players: usize,
    pub wait_mean: f64,
    pub wait_p50: f64,
    pub wait_p90: f64,
    pub wait_p99: f64,
    pub gap_mean: f64,
    pub gap_p99: f64,
    pub spread_mean: f64,
    pub unmatched_share: f64,
}

/// How the waits that were estimated on joining compare with the actual ones.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Estimates {
    pub foretold_mean: f64,
    pub actual_mean: f64,
    pub share_within_factor_2: f64,
}

impl Players {
    pub fn of(contender: Contender, shape: Shape, runs: &[Arrivals]) -> Self {
        let mut players = Self::default();
        for run in runs {
            players.extend(&run.all[run.measured.clone()], &replay(contender, shape, run));
        }
        players
    }

    pub fn extend(&mut self, arrivals: &[Arrival], outcomes: &[TicketOutcome]) {
        for (arrival, &outcome) in arrivals.iter().zip(outcomes) {
            self.0.extend(arrival.points.iter().map(|&points| (points, outcome)));
        }
        self.0.sort_by(|a, b| a.1.wait_seconds.total_cmp(&b.1.wait_seconds));
    }

    pub fn summary(&self) -> Summary {
        self.summary_where(|_| true)
    }

    pub fn summary_where(&self, has_points: impl Fn(f64) -> bool) -> Summary {
        let outcomes =
            || self.0.iter().filter(|player| has_points(player.0)).map(|player| player.1);
        let waits = Vec::from_iter(outcomes().map(|outcome| outcome.wait_seconds));
        let mut gaps = Vec::from_iter(outcomes().filter_map(|outcome| Some(outcome.game?.gap)));
        gaps.sort_by(f64::total_cmp);
        Summary {
            players: waits.len(),
            wait_mean: mean(waits.iter().copied()),
            wait_p50: percentile(&waits, 50),
            wait_p90: percentile(&waits, 90),
            wait_p99: percentile(&waits, 99),
            gap_mean: mean(gaps.iter().copied()),
            gap_p99: percentile(&gaps, 99),
            spread_mean: mean(outcomes().filter_map(|outcome| Some(outcome.game?.spread))),
            unmatched_share: (waits.len() - gaps.len()) as f64 / waits.len() as f64,
        }
    }

    /// Returns `None` if no player was given an estimate.
    pub fn estimates(&self) -> Option<Estimates> {
        let pairs = || {
            self.0
                .iter()
                .filter_map(|(_, outcome)| Some((outcome.estimate_seconds?, outcome.wait_seconds)))
        };
        let is_close =
            |(estimated, actual): (f64, f64)| (0.5..=2.0).contains(&(actual / estimated));
        pairs().next().map(|_| Estimates {
            foretold_mean: mean(pairs().map(|pair| pair.0)),
            actual_mean: mean(pairs().map(|pair| pair.1)),
            share_within_factor_2: mean(pairs().map(|pair| f64::from(is_close(pair)))),
        })
    }
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

fn percentile(sorted: &[f64], percent: usize) -> f64 {
    let rank = (sorted.len() * percent).div_ceil(100);
    sorted.get(rank.saturating_sub(1)).copied().unwrap_or(f64::NAN)
}
