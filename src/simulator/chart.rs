//! Draws wait against fairness, as SVG.

use super::study::Study;
use super::summary::Summary;
use super::svg::{Axis, COLOURS, document, dot, grid, line, text};
use super::tables::percent;

const WIDTH: f64 = 860.0;
const HEIGHT: f64 = 440.0;
const PLOT_LEFT: f64 = 56.0;
const PLOT_TOP: f64 = 96.0;
const PLOT_BOTTOM: f64 = HEIGHT - 100.0;

type Measure = fn(&Summary) -> f64;

/// Draws Muster's curve, and a point for each policy. Team games get a second panel, for the spread.
pub fn chart(study: &Study) -> String {
    let mut panels: Vec<(&str, Measure)> = vec![("Mean gap between sides", |of| of.gap_mean)];
    if study.has_teams {
        panels.push(("Mean spread, best to worst player", |of| of.spread_mean));
    }
    let subtitle = format!("On {}. Lower left is better.", study.arrivals);
    let mut parts = vec![text(20.0, 50.0, "start", &subtitle)];
    let panel_width = WIDTH / panels.len() as f64;
    for (index, (name, measure)) in panels.into_iter().enumerate() {
        parts.push(format!(r#"<g transform="translate({})">"#, panel_width * index as f64));
        parts.extend(panel(study, name, measure, panel_width - 28.0));
        parts.push("</g>".into());
    }
    let step = (WIDTH - 40.0) / study.policies.len() as f64;
    for (index, (outcome, colour)) in study.policies.iter().zip(COLOURS).enumerate() {
        let (x, y) = (30.0 + step * index as f64, HEIGHT - 34.0);
        let unmatched = format!("{} unmatched", percent(outcome.overall.unmatched_share));
        parts.push(dot(x, y - 4.0, 6.0, colour));
        parts.push(text(x + 12.0, y, "start", outcome.policy));
        parts.push(text(x + 12.0, y + 16.0, "start", &unmatched));
    }
    document(WIDTH, HEIGHT, &format!("Wait against fairness: {}", study.queue), parts)
}

fn panel(study: &Study, name: &str, measure: Measure, right: f64) -> Vec<String> {
    let curve = || study.curve.iter().map(|point| &point.summary);
    let all = || curve().chain(study.policies.iter().map(|outcome| &outcome.overall));
    let across = Axis::new(all().map(|of| of.wait_mean), PLOT_LEFT, right);
    let up = Axis::new(all().map(measure), PLOT_BOTTOM, PLOT_TOP);
    let place = |of: &Summary| across.place(of.wait_mean).zip(up.place(measure(of)));

    let mut parts = vec![
        text(PLOT_LEFT, PLOT_TOP - 12.0, "start", &format!("{name}, points")),
        text((PLOT_LEFT + right) / 2.0, PLOT_BOTTOM + 36.0, "middle", "Mean wait, seconds"),
    ];
    parts.extend(grid(&across, &up));
    // The first policy is Muster's.
    let ours = COLOURS[0];
    parts.push(line(curve().filter_map(place), ours));
    parts.extend(curve().filter_map(place).map(|(x, y)| dot(x, y, 3.5, ours)));
    for (outcome, colour) in study.policies.iter().zip(COLOURS) {
        if let Some((x, y)) = place(&outcome.overall) {
            parts.push(dot(x, y, 6.5, colour));
        }
    }
    parts
}
