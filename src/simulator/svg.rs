//! The parts of a chart in SVG. The load generator draws with them too.

/// These can be told apart with any kind of colour blindness.
pub const COLOURS: [&str; 5] = ["#0072b2", "#777777", "#009e73", "#d55e00", "#cc79a7"];

/// Maps values to places between two coordinates.
pub struct Axis {
    /// Applied to a value before it is placed between the two `ends`.
    scale: fn(f64) -> f64,
    ends: [f64; 2],
    /// The labels and their values.
    ticks: Vec<(String, f64)>,
    from: f64,
    to: f64,
}

impl Axis {
    /// An axis from zero to a round number.
    pub fn new(values: impl Iterator<Item = f64>, from: f64, to: f64) -> Self {
        let most = 1.05 * values.fold(0.01, f64::max);
        let unit = 10f64.powf((most / 6.0).log10().floor());
        let round = [1.0, 2.0, 5.0].map(|digit| digit * unit);
        let step = round.into_iter().find(|step| most / step <= 6.0).unwrap_or(10.0 * unit);
        let (steps, decimals) = ((most / step).ceil(), (-step.log10().floor()).max(0.0) as usize);
        let values = (0..=steps as u32).map(|index| f64::from(index) * step);
        let ticks = values.map(|value| (format!("{value:.decimals$}"), value)).collect();
        Self { scale: |value| value, ends: [0.0, step * steps], ticks, from, to }
    }

    /// An axis between two powers of ten, where `label` names each exponent. Values under 1 count as 1.
    pub fn logarithmic(
        values: impl Iterator<Item = f64> + Clone,
        from: f64,
        to: f64,
        label: fn(u32) -> String,
    ) -> Self {
        let scale: fn(f64) -> f64 = |value| value.max(1.0).log10();
        let low = values.clone().map(scale).reduce(f64::min).unwrap_or(0.0).floor();
        let high = values.map(scale).fold(low + 1.0, f64::max).ceil();
        let powers = low as u32..=high as u32;
        let ticks = powers.map(|power| (label(power), 10f64.powf(power.into()))).collect();
        Self { scale, ends: [low, high], ticks, from, to }
    }

    /// Returns `None` for NaN, such as the mean of nothing.
    pub fn place(&self, value: f64) -> Option<f64> {
        let share = ((self.scale)(value) - self.ends[0]) / (self.ends[1] - self.ends[0]);
        share.is_finite().then(|| self.from + (self.to - self.from) * share.min(1.0))
    }

    fn ticks(&self) -> impl Iterator<Item = (&str, f64)> {
        self.ticks.iter().filter_map(|(label, value)| Some((&**label, self.place(*value)?)))
    }
}

/// A whole file, with the title as its heading.
pub fn document(width: f64, height: f64, title: &str, parts: Vec<String>) -> String {
    let title = escape(title);
    let head = [
        format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" font-family="system-ui, sans-serif" font-size="12" fill="#222">"##
        ),
        format!(r#"<title>{title}</title><rect width="100%" height="100%" fill="white"/>"#),
        format!(r#"<text x="20" y="30" font-size="17" font-weight="600">{title}</text>"#),
    ];
    head.into_iter().chain(parts).map(|part| part + "\n").collect::<String>() + "</svg>\n"
}

/// The rules and labels of a plot.
pub fn grid(across: &Axis, up: &Axis) -> Vec<String> {
    let (left, right, bottom, top) = (across.from, across.to, up.from, up.to);
    let rule = |path: String| format!(r##"<path d="{path}" stroke="#e2e2e2"/>"##);
    let mut parts = Vec::new();
    for (label, x) in across.ticks() {
        parts.push(rule(format!("M{x:.1} {top}V{bottom}")));
        parts.push(text(x, bottom + 17.0, "middle", label));
    }
    for (label, y) in up.ticks() {
        parts.push(rule(format!("M{left} {y:.1}H{right}")));
        parts.push(text(left - 8.0, y + 4.0, "end", label));
    }
    parts
}

pub fn line(points: impl Iterator<Item = (f64, f64)>, colour: &str) -> String {
    let points = Vec::from_iter(points.map(|(x, y)| format!("{x:.1},{y:.1}"))).join(" ");
    format!(r#"<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>"#)
}

pub fn dot(x: f64, y: f64, radius: f64, colour: &str) -> String {
    format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="{radius}" fill="{colour}" stroke="white"/>"#)
}

pub fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{}</text>"#, escape(words))
}

fn escape(words: &str) -> String {
    let words = words.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    words.replace(char::is_control, " ")
}
