//! Formats the simulator's results as text.

use std::fmt::{self, Display, Formatter};

use super::comparison::{Cell, Comparison};
use super::hours::Hour;
use super::study::Study;
use super::summary::Summary;

impl Display for Study {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        writeln!(out, "Queue {}: {}. Seeds: {}.", self.queue, self.arrivals, self.runs)?;
        writeln!(out, "Waits are in seconds, and include those who gave up. Gaps are in points.")?;
        let heading = |out: &mut Formatter, name: &str| {
            let columns =
                ["players", "wait", "p50", "p90", "p99", "gap", "p99", "spread", "unmatched"];
            writeln!(out)?;
            self.write_row(out, name, columns.map(String::from))
        };
        heading(out, "All players")?;
        for outcome in &self.policies {
            self.write_row(out, outcome.policy, columns(&outcome.overall))?;
        }
        for (index, band) in self.policies[0].bands.iter().enumerate() {
            heading(out, &format!("Rated {}", band.ratings))?;
            for outcome in &self.policies {
                self.write_row(out, outcome.policy, columns(&outcome.bands[index].summary))?;
            }
        }
        if !self.curve.is_empty() {
            heading(out, "points_per_second")?;
        }
        for point in &self.curve {
            self.write_row(out, &point.points_per_second.to_string(), columns(&point.summary))?;
        }
        if !self.hours.is_empty() {
            heading(out, "Muster, by hour")?;
        }
        for Hour { hour, summary, best_fixed } in &self.hours {
            self.write_row(out, &format!("{hour:02}:00"), columns(summary))?;
            if let Some(fixed) = best_fixed {
                let name = format!("  fixed at {:.1e}", fixed.points_per_second);
                self.write_row(out, &name, columns(&fixed.summary))?;
            }
        }
        self.estimates.map_or(Ok(()), |estimates| {
            writeln!(
                out,
                "\nThose not matched on joining were told {} s on average, and waited {} s. \
                 For {:.0}% it was right within a factor of two.",
                figure(estimates.foretold_mean),
                figure(estimates.actual_mean),
                100.0 * estimates.share_within_factor_2
            )
        })
    }
}

impl Study {
    fn write_row(&self, out: &mut Formatter, name: &str, columns: [String; 9]) -> fmt::Result {
        let [rest @ .., spread, unmatched] = columns;
        write!(out, "{name:<18}")?;
        let shown = rest.into_iter().chain(self.has_teams.then_some(spread));
        shown.into_iter().try_for_each(|column| write!(out, " {column:>7}"))?;
        writeln!(out, " {unmatched:>10}")
    }
}

fn columns(summary: &Summary) -> [String; 9] {
    [
        summary.players.to_string(),
        figure(summary.wait_mean),
        figure(summary.wait_p50),
        figure(summary.wait_p90),
        figure(summary.wait_p99),
        figure(summary.gap_mean),
        figure(summary.gap_p99),
        figure(summary.spread_mean),
        percent(summary.unmatched_share),
    ]
}

/// Formats the comparison as Markdown tables.
impl Display for Comparison {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        writeln!(
            out,
            "Synthetic arrivals. Each pair of figures is Muster's, then the baseline's."
        )?;
        for (title, cells) in
            [("Set for each baseline", &self.calibrated), ("Default settings", &self.default)]
        {
            writeln!(out, "\n**{title}**\n")?;
            writeln!(
                out,
                "| Match | Tickets/s | Baseline | Setting | Mean wait, s | p99 wait, s | Unmatched | Gap | Spread | Result |"
            )?;
            writeln!(out, "{}|", "|---".repeat(10))?;
            cells.iter().try_for_each(|cell| writeln!(out, "{cell}"))?;
        }
        Ok(())
    }
}

impl Display for Cell {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let Self { shape, per_second, baseline, tuning, ours, theirs, .. } = self;
        let both =
            |of: fn(&Summary) -> f64| format!("{} / {}", figure(of(ours)), figure(of(theirs)));
        let change = |of: fn(&Summary) -> f64| {
            format!("{} ({:+.0}%)", both(of), 100.0 * (of(ours) / of(theirs) - 1.0))
        };
        let columns = [
            format!("{shape} | {per_second} | {baseline}"),
            if self.has_teams {
                format!("{}, {}", tuning.points_per_second, tuning.team_gap_weight)
            } else {
                tuning.points_per_second.to_string()
            },
            both(|summary| summary.wait_mean),
            both(|summary| summary.wait_p99),
            format!("{} / {}", percent(ours.unmatched_share), percent(theirs.unmatched_share)),
            change(|summary| summary.gap_mean),
            if self.has_teams { change(|summary| summary.spread_mean) } else { "-".into() },
            match &self.lost_on[..] {
                [] => "won".into(),
                targets => format!("**lost**: {}", targets.join(", ")),
            },
        ];
        write!(out, "| {} |", columns.join(" | "))
    }
}

/// Formats a number to about three significant digits.
fn figure(value: f64) -> String {
    match value {
        100.0.. => format!("{value:.0}"),
        10.0.. => format!("{value:.1}"),
        0.0.. => format!("{value:.2}"),
        _ => "-".into(),
    }
}

pub fn percent(share: f64) -> String {
    if share.is_nan() { "-".into() } else { format!("{:.2}%", 100.0 * share) }
}
