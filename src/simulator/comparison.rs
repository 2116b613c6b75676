//! Muster against each skill-based baseline, at three rates of arrival, in 1v1 and 4v4.

use std::ops::Range;

use serde::Serialize;

use super::arrivals::{Arrivals, PATIENCE_SECONDS, Synthetic};
use super::baselines::Baseline;
use super::replay::Contender;
use super::study::shape_name;
use super::summary::{Players, Summary};
use crate::domain::pairing::{Shape, Tuning};

const RATES: [f64; 3] = [0.05, 1.0, 20.0];
const TEAM_SIZES: [u8; 2] = [1, 4];
/// The pool's constants were tuned on these too. The published seeds start at 1.
const TUNING_SEEDS: Range<u64> = 1001..1005;
/// Our gap and spread must be at most this share of the baseline's.
const TARGET_SHARE: f64 = 0.8;
/// Calibration stays this far below the baseline's waits, since other seeds give other figures.
const WAIT_MARGIN: f64 = 0.985;
const ROUNDS_MIN: u32 = 7;
const ROUNDS_MAX: u32 = 14;

#[derive(Debug, Default, Serialize)]
pub struct Comparison {
    /// With the setting that waits as long as the baseline does, found on the tuning seeds.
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
    /// The targets that we miss.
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
            .map(|seeds| Bench { shape, runs: seeds.map(|seed| traffic.draw(seed)).collect() });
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

struct Bench {
    shape: Shape,
    runs: Vec<Arrivals>,
}

impl Bench {
    fn measure(&self, contender: Contender) -> Summary {
        Players::of(contender, self.shape, &self.runs).summary()
    }

    /// Sets `points_per_second` to wait no longer than the baseline does, and `team_gap_weight` to
    /// gain as much on its gap as on its spread.
    fn calibrate(&self, baseline: Baseline) -> Tuning {
        let theirs = self.measure(Contender::Baseline(baseline));
        // No baseline forces a match on anyone.
        let longest_wait_seconds = PATIENCE_SECONDS.end as u32;
        let mut tuning = Tuning { longest_wait_seconds, ..Tuning::default() };
        for round in 0..ROUNDS_MAX {
            let ours = self.measure(Contender::Muster(&tuning));
            // One match's worth of players keeps the ratio of two tiny shares meaningful.
            let few = self.shape.players() as f64 / ours.players as f64;
            let unmatched = ((ours.unmatched_share + few) / (theirs.unmatched_share + few)).sqrt();
            let slowness = (ours.wait_mean / theirs.wait_mean).max(ours.wait_p99 / theirs.wait_p99);
            let excess =
                (slowness / WAIT_MARGIN).max(if unmatched > 1.0 { unmatched } else { 0.0 });
            if round >= ROUNDS_MIN && (WAIT_MARGIN..=1.0).contains(&excess) {
                break;
            }
            // Waits fall with about the square root of the price, and gaps with that of the weight.
            tuning.points_per_second =
                three_digits(tuning.points_per_second * excess.powi(2) * 1.01);
            if self.shape.team_size > 1 && round < ROUNDS_MIN {
                let lag =
                    (ours.gap_mean / theirs.gap_mean) / (ours.spread_mean / theirs.spread_mean);
                tuning.team_gap_weight =
                    three_digits((tuning.team_gap_weight * lag.powf(1.5)).clamp(0.1, 10.0));
            }
        }
        tuning
    }
}

/// So that the printed setting is the one measured.
fn three_digits(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap_or(value)
}
