//! Draws each latency over time and by percentile, as SVG.

use muster::simulator::svg::{Axis, COLOURS, document, dot, grid, line, text};

use super::{Interval, Report};
use crate::latencies::{Latencies, Percentiles};

const WIDTH: f64 = 980.0;
const HEAD_HEIGHT: f64 = 84.0;
const ROW_HEIGHT: f64 = 270.0;
/// The plots' edges within a row.
const PLOT_TOP: f64 = 44.0;
const PLOT_BOTTOM: f64 = 220.0;
const OVER_TIME: [f64; 2] = [72.0, 560.0];
const BY_PERCENTILE: [f64; 2] = [640.0, 944.0];
const POINTS_PER_DECADE: f64 = 25.0;

type Measure = fn(&Percentiles) -> u64;

const CURVES: [(&str, Measure, &str); 3] = [
    ("max", |of| of.max, COLOURS[1]),
    ("p99", |of| of.p99, COLOURS[3]),
    ("p50", |of| of.p50, COLOURS[0]),
];

pub fn draw(report: &Report) -> String {
    let Report { provenance, players, errors, violations, .. } = report;
    let (date, version, host) = (&provenance.date, provenance.version, &provenance.host);
    let model = host.cpu_model.as_deref().unwrap_or("an unknown CPU");
    let origin = format!("{date}, muster-loadgen {version} on {model}, Linux {}", host.kernel);
    let mut outcome = format!("{errors} errors, {violations} violations.");
    if report.generator.was_bottleneck {
        outcome += " The generator was the bottleneck, so the latencies overstate the server's.";
    }
    let mut parts = vec![text(20.0, 50.0, "start", &origin), text(20.0, 68.0, "start", &outcome)];
    // All rows share the time axis, so that a stall in one lines up with its cause in another.
    let times = report.intervals_us.iter().flat_map(|row| &row.1).map(|one| one.at_seconds);
    let time = Axis::new(times, OVER_TIME[0], OVER_TIME[1]);
    let mut top = HEAD_HEIGHT;
    let rows = report.latencies.iter().zip(&report.intervals_us);
    for ((name, all), (_, intervals)) in rows.filter(|(row, _)| row.1.count() > 0) {
        let ends = [all.histogram().min(), all.histogram().max()].map(|micros| micros as f64);
        let heading = format!("{name}, in intervals of {} ms", report.interval_millis);
        parts.push(format!(r#"<g transform="translate(0 {top})">"#));
        parts.push(text(OVER_TIME[0], PLOT_TOP - 14.0, "start", &heading));
        let up = Axis::logarithmic(ends.into_iter(), PLOT_BOTTOM, PLOT_TOP, duration_label);
        parts.extend(over_time(intervals, &time, &up));
        parts.extend(by_percentile(name, all, &up));
        parts.push("</g>".into());
        top += ROW_HEIGHT;
    }
    let scenario = format!("{:?}", report.scenario).to_lowercase();
    document(WIDTH, top, &format!("Latency in {scenario}, with {players} players"), parts)
}

fn over_time(intervals: &[Interval], time: &Axis, up: &Axis) -> Vec<String> {
    let [left, right] = OVER_TIME;
    let mut parts = grid(time, up);
    parts.push(text((left + right) / 2.0, PLOT_BOTTOM + 36.0, "middle", "Seconds into the run"));
    for (index, (name, measure, colour)) in CURVES.into_iter().enumerate() {
        let place = |one: &Interval| {
            time.place(one.at_seconds).zip(up.place(measure(&one.percentiles) as f64))
        };
        // An interval with no sample breaks the line.
        for stretch in intervals.split(|one| one.percentiles.count == 0) {
            match stretch {
                [] => {}
                [only] => parts.extend(place(only).map(|(x, y)| dot(x, y, 3.0, colour))),
                _ => parts.push(line(stretch.iter().filter_map(place), colour)),
            }
        }
        let x = right - 36.0 - 52.0 * index as f64;
        parts.push(dot(x, PLOT_TOP - 18.0, 5.0, colour));
        parts.push(text(x + 10.0, PLOT_TOP - 14.0, "start", name));
    }
    parts
}

/// Each decade of the horizontal axis adds a nine, up to the rarest sample.
fn by_percentile(name: &str, all: &Latencies, up: &Axis) -> Vec<String> {
    let ([left, right], count) = (BY_PERCENTILE, all.count() as f64);
    let across = Axis::logarithmic([1.0, count].into_iter(), left, right, percentile_label);
    let steps = (count.log10() * POINTS_PER_DECADE).ceil() as u32 + 1;
    let points = (0..=steps).filter_map(|step| {
        let one_in = 10_f64.powf(f64::from(step) / POINTS_PER_DECADE);
        let micros = all.histogram().value_at_quantile(1.0 - 1.0 / one_in);
        across.place(one_in).zip(up.place(micros as f64))
    });
    let mut parts = grid(&across, up);
    parts.push(text(left, PLOT_TOP - 14.0, "start", &format!("{name}, all {count} samples")));
    parts.push(text((left + right) / 2.0, PLOT_BOTTOM + 36.0, "middle", "Percentile"));
    parts.push(line(points, COLOURS[2]));
    parts
}

/// The label of 10 to this power, in microseconds.
fn duration_label(power: u32) -> String {
    let unit = (power / 3).min(2);
    format!("{} {}", 10_u64.pow(power - 3 * unit), ["µs", "ms", "s"][unit as usize])
}

fn percentile_label(nines: u32) -> String {
    match nines {
        0 => "0".to_owned(),
        1 => "90".to_owned(),
        2 => "99".to_owned(),
        3..=5 => format!("99.{}", "9".repeat(nines as usize - 2)),
        // Longer labels would overlap.
        _ => format!("{nines}×9"),
    }
}
