//! Reports a simulation hour by hour, beside the best that a fixed setting could do in each.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use serde::Serialize;

use super::arrivals::{Arrivals, PATIENCE_SECONDS};
use super::replay::{Contender, replay};
use super::summary::{Players, Summary};
use muster_model::pairing::{PRICES, Shape, Tuning};

/// Enough halvings of `PRICES` to find a price within 2%, and so a gap within 1%.
const BISECTIONS: u32 = 11;

#[derive(Debug, Serialize)]
pub struct Hour {
    /// Counted from the first measured arrival.
    pub hour: u64,
    #[serde(flatten)]
    pub summary: Summary,
    /// `None` unless the queue has a target wait.
    pub best_fixed: Option<FixedSetting>,
}

/// The lowest `points_per_second`, and so the fairest, whose median wait is within the target.
#[derive(Debug, Serialize)]
pub struct FixedSetting {
    pub points_per_second: f64,
    #[serde(flatten)]
    pub summary: Summary,
}

/// Hours in which nobody arrives are left out.
pub fn by_hour(shape: Shape, tuning: &Tuning, runs: &[Arrivals]) -> Vec<Hour> {
    let mut hours = BTreeMap::<u64, (Players, Vec<Arrivals>)>::new();
    for run in runs {
        let outcomes = replay(Contender::Muster(tuning), shape, run);
        let measured = &run.all[run.measured.clone()];
        let hour_of = |at: Duration| (at - measured[0].at).as_secs() / 3600;
        let mut first = 0;
        for arrivals in measured.chunk_by(|a, b| hour_of(a.at) == hour_of(b.at)) {
            let (players, excerpts) = hours.entry(hour_of(arrivals[0].at)).or_default();
            players.extend(arrivals, &outcomes[first..]);
            let start = run.measured.start + first;
            excerpts.push(excerpt(run, start..start + arrivals.len()));
            first += arrivals.len();
        }
    }
    let report = |(hour, (players, excerpts)): (u64, (Players, Vec<Arrivals>))| Hour {
        hour,
        summary: players.summary(),
        best_fixed: best_fixed(shape, tuning, &excerpts),
    };
    hours.into_iter().map(report).collect()
}

/// These arrivals, with everyone whom they could meet.
fn excerpt(run: &Arrivals, measured: Range<usize>) -> Arrivals {
    let margin = Duration::from_secs_f64(PATIENCE_SECONDS.end);
    let before = |time| run.all.partition_point(|arrival| arrival.at < time);
    let start = before(run.all[measured.start].at.saturating_sub(margin));
    let end = before(run.all[measured.end - 1].at + margin);
    Arrivals {
        all: run.all[start..end].to_vec(),
        measured: measured.start - start..measured.end - start,
    }
}

fn best_fixed(shape: Shape, tuning: &Tuning, runs: &[Arrivals]) -> Option<FixedSetting> {
    let target = tuning.target_wait_seconds?;
    let measure = |points_per_second| {
        let tuning = tuning.fixed_at(points_per_second);
        let summary = Players::of(Contender::Muster(&tuning), shape, runs).summary();
        FixedSetting { points_per_second, summary }
    };
    let (mut too_slow, mut best) = (*PRICES.start(), measure(*PRICES.end()));
    for _ in 0..BISECTIONS {
        let tried = measure((too_slow * best.points_per_second).sqrt());
        match tried.summary.wait_p50 <= target {
            true => best = tried,
            false => too_slow = tried.points_per_second,
        }
    }
    Some(best)
}
