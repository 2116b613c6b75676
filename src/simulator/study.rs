//! Compares Muster's policy with each baseline, for one queue and one kind of traffic.

use std::ops::RangeInclusive;

use serde::Serialize;

use super::arrivals::Arrivals;
use super::baselines::Baseline;
use super::hours::Hour;
use super::replay::Contender;
use super::summary::{Estimates, Players, Summary};
use muster_model::pairing::{Shape, Tuning};

const BAND_EDGES: [f64; 4] = [1000.0, 1300.0, 1600.0, 2000.0];
/// The curve multiplies `points_per_second` by each of these powers of four.
const CURVE_POWERS: RangeInclusive<i32> = -1..=4;

#[derive(Debug, Serialize)]
pub struct Study {
    pub queue: String,
    pub arrivals: String,
    pub runs: usize,
    pub has_teams: bool,
    /// Muster's comes first.
    pub policies: Vec<Outcome>,
    pub estimates: Option<Estimates>,
    /// Empty until `trace_curve` is called.
    pub curve: Vec<CurvePoint>,
    /// Empty unless the caller fills it.
    pub hours: Vec<Hour>,
}

#[derive(Debug, Serialize)]
pub struct Outcome {
    pub policy: &'static str,
    pub overall: Summary,
    pub bands: Vec<SkillBand>,
}

#[derive(Debug, Serialize)]
pub struct SkillBand {
    pub ratings: String,
    #[serde(flatten)]
    pub summary: Summary,
}

#[derive(Debug, Serialize)]
pub struct CurvePoint {
    pub points_per_second: f64,
    #[serde(flatten)]
    pub summary: Summary,
}

impl Study {
    /// `arrivals` describes the source of the runs, for the report.
    pub fn new(
        queue: &str,
        shape: Shape,
        tuning: &Tuning,
        arrivals: String,
        runs: &[Arrivals],
    ) -> Self {
        let ours = Players::of(Contender::MusterWithEstimates(tuning), shape, runs);
        let mut policies = vec![Outcome::new("Muster", &ours)];
        policies.extend(Baseline::all_for(shape).map(|baseline| {
            Outcome::new(baseline.name(), &Players::of(Contender::Baseline(baseline), shape, runs))
        }));
        Self {
            queue: format!("{queue} ({})", shape_name(shape)),
            arrivals,
            runs: runs.len(),
            has_teams: shape.team_size > 1,
            policies,
            estimates: ours.estimates(),
            curve: Vec::new(),
            hours: Vec::new(),
        }
    }

    /// Measures what other values of `points_per_second` would give.
    pub fn trace_curve(&mut self, shape: Shape, tuning: &Tuning, runs: &[Arrivals]) {
        self.curve = Vec::from_iter(CURVE_POWERS.map(|power| {
            let points_per_second = tuning.points_per_second * 4f64.powi(power);
            let tuning = tuning.fixed_at(points_per_second);
            let summary = Players::of(Contender::Muster(&tuning), shape, runs).summary();
            CurvePoint { points_per_second, summary }
        }));
    }
}

impl Outcome {
    fn new(policy: &'static str, players: &Players) -> Self {
        let bands = (0..=BAND_EDGES.len()).map(|band| SkillBand {
            ratings: match (
                band.checked_sub(1).map(|below| BAND_EDGES[below]),
                BAND_EDGES.get(band),
            ) {
                (Some(from), Some(to)) => format!("{from}-{}", to - 1.0),
                (Some(from), None) => format!("{from} and up"),
                (None, _) => format!("under {}", BAND_EDGES[0]),
            },
            summary: players
                .summary_where(|points| BAND_EDGES.partition_point(|&edge| edge <= points) == band),
        });
        let bands = bands.filter(|band| band.summary.players > 0).collect();
        Self { policy, overall: players.summary(), bands }
    }
}

pub fn shape_name(shape: Shape) -> String {
    match (shape.team_count, shape.team_size) {
        (2, size) => format!("{size}v{size}"),
        (1, size) => format!("one team of {size}"),
        (count, 1) => format!("free-for-all of {count}"),
        (count, size) => format!("{count} teams of {size}"),
    }
}
