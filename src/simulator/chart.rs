//! Draws wait against fairness, as SVG.

use super::study::Study;
use super::summary::Summary;
use super::tables::percent;

const WIDTH: f64 = 860.0;
const HEIGHT: f64 = 440.0;
const PLOT_LEFT: f64 = 56.0;
const PLOT_TOP: f64 = 96.0;
const PLOT_BOTTOM: f64 = HEIGHT - 100.0;
/// These can be told apart with any kind of colour blindness. The first is Muster's.
const COLOURS: [&str; 5] = ["#0072b2", "#777777", "#009e73", "#d55e00", "#cc79a7"];

type Measure = fn(&Summary) -> f64;

/// Draws Muster's curve, and a point for each policy. Team games get a second panel, for the spread.
pub fn chart(study: &Study) -> String {
    let mut panels: Vec<(&str, Measure)> = vec![("Mean gap between sides", |of| of.gap_mean)];
    if study.has_teams {
        panels.push(("Mean spread, best to worst player", |of| of.spread_mean));
    }
    let title = escape(&format!("Wait against fairness: {}", study.queue));
    let mut parts = vec![
        format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" width="{WIDTH}" font-family="system-ui, sans-serif" font-size="12" fill="#222">"##
        ),
        format!(r#"<title>{title}</title><rect width="100%" height="100%" fill="white"/>"#),
        format!(r#"<text x="20" y="30" font-size="17" font-weight="600">{title}</text>"#),
        text(20.0, 50.0, "start", &format!("On {}. Lower left is better.", study.arrivals)),
    ];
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
    parts.join("\n") + "\n</svg>\n"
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
    let rule = |path: String| format!(r##"<path d="{path}" stroke="#e2e2e2"/>"##);
    for (label, x) in across.ticks() {
        parts.push(rule(format!("M{x:.1} {PLOT_TOP}V{PLOT_BOTTOM}")));
        parts.push(text(x, PLOT_BOTTOM + 17.0, "middle", &label));
    }
    for (label, y) in up.ticks() {
        parts.push(rule(format!("M{PLOT_LEFT} {y:.1}H{right}")));
        parts.push(text(PLOT_LEFT - 8.0, y + 4.0, "end", &label));
    }
    let line = Vec::from_iter(curve().filter_map(place).map(|(x, y)| format!("{x:.1},{y:.1}")));
    let (line, ours) = (line.join(" "), COLOURS[0]);
    parts.push(format!(
        r#"<polyline points="{line}" fill="none" stroke="{ours}" stroke-width="2"/>"#
    ));
    parts.extend(curve().filter_map(place).map(|(x, y)| dot(x, y, 3.5, ours)));
    for (outcome, colour) in study.policies.iter().zip(COLOURS) {
        if let Some((x, y)) = place(&outcome.overall) {
            parts.push(dot(x, y, 6.5, colour));
        }
    }
    parts
}

/// An axis from zero to a round number.
struct Axis {
    step: f64,
    steps: u32,
    from: f64,
    to: f64,
}

impl Axis {
    fn new(values: impl Iterator<Item = f64>, from: f64, to: f64) -> Self {
        let most = 1.05 * values.fold(0.01, f64::max);
        let unit = 10f64.powf((most / 6.0).log10().floor());
        let round = [1.0, 2.0, 5.0].map(|digit| digit * unit);
        let step = round.into_iter().find(|step| most / step <= 6.0).unwrap_or(10.0 * unit);
        Self { step, steps: (most / step).ceil() as u32, from, to }
    }

    /// Returns `None` for NaN, which is the mean over no players.
    fn place(&self, value: f64) -> Option<f64> {
        let share = value / (self.step * f64::from(self.steps));
        share.is_finite().then_some(self.from + (self.to - self.from) * share)
    }

    fn ticks(&self) -> impl Iterator<Item = (String, f64)> {
        let decimals = (-self.step.log10().floor()).max(0.0) as usize;
        let values = (0..=self.steps).map(|step| f64::from(step) * self.step);
        values.filter_map(move |value| Some((format!("{value:.decimals$}"), self.place(value)?)))
    }
}

fn dot(x: f64, y: f64, radius: f64, colour: &str) -> String {
    format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="{radius}" fill="{colour}" stroke="white"/>"#)
}

fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{}</text>"#, escape(words))
}

fn escape(words: &str) -> String {
    let words = words.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    words.replace(char::is_control, " ")
}
