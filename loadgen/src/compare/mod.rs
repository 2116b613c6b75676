//! The `compare` command, which says for each figure whether two sides differ beyond the noise.

mod runs;
mod statistics;
mod warnings;

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::io::Write;
use std::path::Path;

use serde::Serialize;

use self::runs::{PERCENTILES, Run};
use self::statistics::{Doubt, Estimate, RUNS_MIN, mean};

/// The figures that a run has one value of, besides its percentiles.
const TOTALS: [&str; 7] = [
    "messages_per_second",
    "server.cpu_us_per_message",
    "server.load_cores",
    "server.bytes_per_player",
    "server.peak_resident_bytes",
    "recovery_seconds",
    "capacity.players",
];

#[derive(Serialize)]
struct Comparison {
    runs: [usize; 2],
    warnings: Vec<String>,
    figures: Vec<Figure>,
}

#[derive(Serialize)]
struct Figure {
    name: String,
    a: Option<f64>,
    b: Option<f64>,
    /// The 99% confidence interval for `b` divided by `a`.
    ratio_range: Option<[f64; 2]>,
    verdict: Verdict,
    /// Why it cannot tell.
    reason: Option<Doubt>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Higher,
    Lower,
    WithinNoise,
    CannotTell,
}

pub fn run(before: &Path, after: &Path, as_json: bool) -> anyhow::Result<()> {
    let comparison = Comparison::new(&[runs::read(before)?, runs::read(after)?]);
    let text =
        if as_json { serde_json::to_string(&comparison)? + "\n" } else { comparison.to_string() };
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}

impl Comparison {
    fn new(sides: &[Vec<Run>; 2]) -> Self {
        let values = |of: &dyn Fn(&Run) -> Option<f64>| {
            sides.each_ref().map(|runs| Vec::from_iter(runs.iter().filter_map(of)))
        };
        let by_runs = |values: &[Vec<f64>; 2]| values.each_ref().map(|all| Estimate::of_runs(all));
        let mut figures = Vec::new();
        let rows = sides.iter().flatten().flat_map(|run| run.latencies_us.keys());
        for row in BTreeSet::from_iter(rows) {
            for percentile @ (name, field, _) in PERCENTILES {
                let values = values(&|run| Some(field(run.latencies_us.get(row)?) as f64));
                let estimates = match sides.each_ref().map(Vec::as_slice) {
                    [[before], [after]] => [before, after]
                        .map(|run| Estimate::of_intervals(&run.series(row, percentile)?)),
                    _ => by_runs(&values),
                };
                figures.push(Figure::new(format!("{row} {name} (us)"), &values, estimates));
            }
        }
        for path in TOTALS {
            let values = values(&|run| run.field(path).as_f64());
            if values.iter().any(|side| !side.is_empty()) {
                figures.push(Figure::new(path.to_owned(), &values, by_runs(&values)));
            }
        }
        Self { runs: sides.each_ref().map(Vec::len), warnings: warnings::find(sides), figures }
    }
}

impl Figure {
    fn new(name: String, values: &[Vec<f64>; 2], estimates: [Result<Estimate, Doubt>; 2]) -> Self {
        match estimates {
            [Ok(before), Ok(after)] => {
                let range = before.ratio_range(after);
                let (verdict, reason) = match range {
                    [low, _] if low > 1.0 => (Verdict::Higher, None),
                    [_, high] if high < 1.0 => (Verdict::Lower, None),
                    [low, high] if low < 0.5 && high > 2.0 => {
                        (Verdict::CannotTell, Some("even a doubling could hide"))
                    }
                    _ => (Verdict::WithinNoise, None),
                };
                let (a, b) = (Some(before.value()), Some(after.value()));
                Self { name, a, b, ratio_range: Some(range), verdict, reason }
            }
            [Err(doubt), _] | [_, Err(doubt)] => {
                let [a, b] = values.each_ref().map(|all| (!all.is_empty()).then(|| mean(all)));
                let reason = Some(if a.and(b).is_some() { doubt } else { "only on one side" });
                Self { name, a, b, ratio_range: None, verdict: Verdict::CannotTell, reason }
            }
        }
    }
}

impl Display for Comparison {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.warnings.iter().try_for_each(|warning| writeln!(out, "warning: {warning}"))?;
        let [before, after] = self.runs;
        writeln!(out, "A has {before} run(s), and B has {after}.")?;
        if self.runs == [1, 1] {
            writeln!(
                out,
                "The verdicts allow only for the noise within a run, and are about a typical interval.\n\
                 To allow for the noise between runs, put {RUNS_MIN} or more reports in each file."
            )?;
        }
        writeln!(
            out,
            "\n{:27}{:>12}{:>12}{:>9}{:>20}  verdict",
            "figure", "A", "B", "change", "99% range"
        )?;
        let percent = |ratio: f64| format!("{:+.1}%", 100.0 * (ratio - 1.0));
        for Figure { name, a, b, ratio_range, verdict, reason } in &self.figures {
            let ratio = a.zip(*b).map(|(a, b)| b / a).filter(|ratio| ratio.is_finite());
            let change = ratio.map(percent).unwrap_or_default();
            let range = ratio_range.map(|ends| ends.map(percent).join(" to ")).unwrap_or_default();
            let [a, b] = [a, b].map(|value| match value {
                None => "-".to_owned(),
                Some(value @ 100.0..) => format!("{value:.0}"),
                Some(value) => format!("{value:.2}"),
            });
            let verdict = match verdict {
                Verdict::Higher if self.runs == [1, 1] => "higher in this run",
                Verdict::Lower if self.runs == [1, 1] => "lower in this run",
                Verdict::Higher => "higher, beyond the noise",
                Verdict::Lower => "lower, beyond the noise",
                Verdict::WithinNoise => "within the noise",
                Verdict::CannotTell => "cannot tell: ",
            };
            let (name, reason) = (name.escape_debug().to_string(), reason.unwrap_or_default());
            writeln!(out, "{name:27} {a:>11} {b:>11} {change:>8} {range:>19}  {verdict}{reason}")?;
        }
        Ok(())
    }
}
