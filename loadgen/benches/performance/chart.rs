//! Curves on logarithmic axes, as SVG.

const COLOURS: [&str; 2] = ["#0b62a4", "#c2410c"];
const LEFT: f64 = 60.0;
const RIGHT: f64 = 500.0;
const TOP: f64 = 20.0;
const BOTTOM: f64 = 290.0;

/// The curves come in pairs of one colour, of which the second is dashed.
pub fn logarithmic(x_name: &str, y_name: &str, curves: &[(String, Vec<[f64; 2]>)]) -> String {
    let decades = [0, 1].map(|axis| {
        let values =
            || curves.iter().flat_map(|(_, points)| points).map(|point| point[axis].log10());
        [values().fold(f64::MAX, f64::min).floor(), values().fold(f64::MIN, f64::max).ceil()]
    });
    let place = |axis: usize, value: f64| {
        let ([low, high], [from, to]) = (decades[axis], [[LEFT, RIGHT], [BOTTOM, TOP]][axis]);
        (from + (to - from) * (value.log10() - low) / (high - low)).round()
    };
    let ticks = |axis: usize| {
        (decades[axis][0] as i32..=decades[axis][1] as i32).map(|power| 10_f64.powi(power))
    };
    let mut parts = vec![format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 340" width="720" font-family="system-ui, sans-serif" font-size="12"><rect width="720" height="340" fill="white"/>
<text x="280" y="328" text-anchor="middle">{x_name}</text><text transform="translate(16 155) rotate(-90)" text-anchor="middle">{y_name}</text>"#
    )];
    parts.extend(ticks(0).map(|value| {
        let x = place(0, value);
        format!(r#"<path d="M{x} {TOP}V{BOTTOM}" stroke="gainsboro"/><text x="{x}" y="306" text-anchor="middle">{value}</text>"#)
    }));
    parts.extend(ticks(1).map(|value| {
        let y = place(1, value);
        format!(r#"<path d="M{LEFT} {y}H{RIGHT}" stroke="gainsboro"/><text x="54" y="{y}" dy="4" text-anchor="end">{value}</text>"#)
    }));
    for (index, (name, points)) in curves.iter().enumerate() {
        let line = String::from_iter(
            points.iter().map(|&[x, y]| format!("{} {} ", place(0, x), place(1, y))),
        );
        let (colour, dashes, y) = (COLOURS[index / 2], ["none", "5 4"][index % 2], 40 + 20 * index);
        parts.push(format!(
            r#"<path d="M{line}M520 {y}h30" fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}"/><text x="558" y="{y}" dy="4">{name}</text>"#
        ));
    }
    parts.join("\n") + "\n</svg>\n"
}
