//! Compares Muster with each skill-based baseline, at three rates of arrival, in 1v1 and 4v4.

use std::ops::Range;

use serde::Serialize;

use super::arrivals::{Arrivals, PATIENCE_SECONDS, Synthetic};
use super::baselines::Baseline;
use super::replay::Contender;
use super::study::shape_name;
use super::summary::{Players, Summary};
use muster_model::pairing::{Shape, Tuning};

const RATES: [f64; 3] = [0.05, 1.0, 20.0];
const TEAM_SIZES: [u8; 2] = [1, 4];
/// The seeds for calibration, on which the pool's constants were also tuned. Published results use
/// seeds from 1.
const TUNING_SEEDS: Range<u64> = 1001..1005;
/// Our gap and spread must be at most this share of the baseline's.
const TARGET_SHARE: f64 = 0.8;
const ROUNDS: u32 = 12;

#[derive(Debug, Default, Serialize)]
pub struct Comparison {
    /// Muster tuned, on `TUNING_SEEDS`, to wait as long as each baseline does.
    pub calibrated: Vec<Cell>,
    pub default: Vec<Cell>,
}

#[derive(Debug, Serialize)]
pub struct Cell {
    pub shape: String,
    pub has_teams: bool,
    pub per_second: f64,
    pub baseline: &'static str,
    pub tuning: Tuning,
    pub ours: Summary,
    pub theirs: Summary,
    /// The targets that Muster misses.
    pub lost_on: Vec<&'static str>,
}

impl Comparison {
    /// Each seed measures about this many `tickets`.
    pub fn run(seeds: Range<u64>, tickets: u32) -> Self {
        let mut comparison = Self::default();
        for team_size in TEAM_SIZES {
            for per_second in RATES {
                let shape = Shape { team_count: 2, team_size, team_size_min: team_size };
                comparison.add(
                    shape,
                    &Synthetic::of(tickets, per_second, 1..=team_size),
                    seeds.clone(),
                );
            }
        }
        comparison
    }

    fn add(&mut self, shape: Shape, traffic: &Synthetic, seeds: Range<u64>) {
        let [trial, practice] = [seeds, TUNING_SEEDS]
            .map(|seeds| Workload { shape, runs: seeds.map(|seed| traffic.draw(seed)).collect() });
        let default = trial.measure(Contender::Muster(&Tuning::default()));
        for baseline in Baseline::all_for(shape).filter(|&baseline| baseline != Baseline::FirstCome)
        {
            let theirs = trial.measure(Contender::Baseline(baseline));
            let has_teams = shape.team_size > 1;
            let cell = |tuning, ours| Cell {
                shape: shape_name(shape),
                has_teams,
                per_second: traffic.per_second,
                baseline: baseline.name(),
                tuning,
                lost_on: lost_on(&ours, &theirs, has_teams),
                ours,
                theirs,
            };
            let tuning = practice.calibrate(baseline);
            let ours = trial.measure(Contender::Muster(&tuning));
            self.calibrated.push(cell(tuning, ours));
            self.default.push(cell(Tuning::default(), default));
        }
    }
}

fn lost_on(ours: &Summary, theirs: &Summary, has_teams: bool) -> Vec<&'static str> {
    let targets = [
        ("wait", ours.wait_mean <= theirs.wait_mean),
        ("p99", ours.wait_p99 <= theirs.wait_p99),
        ("unmatched", ours.unmatched_share <= theirs.unmatched_share),
        ("gap", ours.gap_mean <= TARGET_SHARE * theirs.gap_mean),
        ("spread", !has_teams || ours.spread_mean <= TARGET_SHARE * theirs.spread_mean),
    ];
    targets.into_iter().filter(|&(_, is_met)| !is_met).map(|(target, _)| target).collect()
}

struct Workload {
    shape: Shape,
    runs: Vec<Arrivals>,
}

impl Workload {
    fn measure(&self, contender: Contender) -> Summary {
        Players::of(contender, self.shape, &self.runs).summary()
    }

    /// Tunes `points_per_second` so that Muster waits no longer than the baseline. Tunes
    /// `team_gap_weight` to meet the target for the gap, and then to minimise the spread.
    fn calibrate(&self, baseline: Baseline) -> Tuning {
        let theirs = self.measure(Contender::Baseline(baseline));
        // No baseline forces a match after a long wait, so Muster must not either.
        let longest_wait_seconds = PATIENCE_SECONDS.end as u32;
        let mut tuning = Tuning { longest_wait_seconds, ..Tuning::default() };
        for round in 0..ROUNDS {
            let ours = self.measure(Contender::Muster(&tuning));
            let share = |of: fn(&Summary) -> f64| of(&ours) / of(&theirs);
            let (gap, spread) = (share(|of| of.gap_mean), share(|of| of.spread_mean));
            // The added constant keeps the ratio of two tiny shares meaningful.
            let unmatched = share(|of| of.unmatched_share + 0.001).sqrt();
            let slowness = share(|of| of.wait_mean).max(share(|of| of.wait_p99));
            let slowness = if unmatched > 1.0 { slowness.max(unmatched) } else { slowness };
            // Results vary with the seed, so some of the margin on fairness is spent on a margin
            // for the wait.
            let aim = (gap.max(spread) / TARGET_SHARE).clamp(0.9, 0.99);
            // Waits fall with about the square root of `points_per_second`, and gaps with that of
            // `team_gap_weight`.
            let stride = if round < ROUNDS / 2 { 2.0 } else { 1.0 };
            let price = tuning.points_per_second * (slowness / aim).powf(stride);
            tuning.points_per_second = three_digits(price);
            if self.shape.team_size > 1 {
                let lag = gap / spread.min(0.99 * TARGET_SHARE);
                let weight = tuning.team_gap_weight * lag.powf(0.75 * stride);
                tuning.team_gap_weight = three_digits(weight.clamp(0.1, 10.0));
            }
        }
        tuning
    }
}

/// Rounds a setting, so that the printed value is the one that was measured.
fn three_digits(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_calibrated_wait_holds_on_another_seed_and_a_tie_is_a_loss() {
        let shape = Shape { team_count: 2, team_size: 1, team_size_min: 1 };
        let bench =
            |seed| Workload { shape, runs: vec![Synthetic::of(1500, 0.5, 1..=1).draw(seed)] };
        let tuning = bench(2001).calibrate(Baseline::Lichess);
        let contenders = [Contender::Muster(&tuning), Contender::Baseline(Baseline::Lichess)];
        let [ours, theirs] = contenders.map(|contender| bench(2002).measure(contender));
        assert!(!lost_on(&ours, &theirs, false).contains(&"wait"), "{ours:?} {theirs:?}");
        assert_eq!(lost_on(&theirs, &theirs, true), ["gap", "spread"]);
    }
}
