//! Reads numbers with a decimal point or comma. `1,500` is ambiguous, so the rest of its file decides.

/// These characters only ever separate thousands.
const GROUP_MARKS: [char; 6] = [' ', '\u{A0}', '\u{202F}', '\u{2009}', '\'', '’'];

/// The decimal marks that a file's unambiguous numbers have.
#[derive(Clone, Copy, Debug)]
pub struct Notation {
    has_point: bool,
    has_comma: bool,
    separator: u8,
}

impl Notation {
    pub fn new(separator: u8) -> Self {
        Self { has_point: false, has_comma: false, separator }
    }

    pub fn learn(&mut self, text: &str) {
        match readings(text) {
            [Some(_), None] => self.has_point = true,
            [None, Some(_)] => self.has_comma = true,
            _ => {}
        }
    }

    pub fn read(self, text: &str) -> Result<f64, String> {
        match readings(text) {
            [None, None] => Err(format!("expected a number, not {text:?}")),
            [Some(number), None] | [None, Some(number)] => Ok(number),
            [Some(by_point), Some(by_comma)] => match (self.has_point, self.has_comma) {
                _ if by_point == by_comma => Ok(by_point),
                (true, false) => Ok(by_point),
                (false, true) => Ok(by_comma),
                // A point is taken as decimal unless the cells are separated by semicolons, as they
                // are where the comma is decimal.
                (false, false) if text.contains('.') && self.separator != b';' => Ok(by_point),
                _ => Err(format!(
                    "{text:?} may have a thousands separator; remove that, or add a fourth decimal"
                )),
            },
        }
    }

    pub fn read_count(self, text: &str) -> Result<u32, String> {
        let whole = |number: f64| (f64::from(number as u32) == number).then_some(number as u32);
        let count = match readings(text).map(|number| number.and_then(whole)) {
            [Some(_), Some(_)] => whole(self.read(text)?),
            [by_point, by_comma] => by_point.or(by_comma),
        };
        count.ok_or_else(|| format!("expected a whole number, not {text:?}"))
    }
}

pub fn is_number(text: &str) -> bool {
    readings(text) != [None, None]
}

/// Parses the text twice: with the point as its decimal mark, and with the comma.
fn readings(text: &str) -> [Option<f64>; 2] {
    let text = text.replace('−', "-");
    [('.', ','), (',', '.')].map(|(decimal, group)| parse(&text, decimal, group))
}

fn parse(text: &str, decimal: char, group: char) -> Option<f64> {
    let (whole, fraction) = text.split_at(text.find(decimal).unwrap_or(text.len()));
    let is_group_mark = |one: char| one == group || GROUP_MARKS.contains(&one);
    if let Some((first, rest)) = whole.trim_start_matches(['-', '+']).split_once(is_group_mark) {
        let is_three_digits =
            |part: &str| part.len() == 3 && part.bytes().all(|byte| byte.is_ascii_digit());
        let is_grouped = (1..=3).contains(&first.len())
            && !first.starts_with('0')
            && rest.split(is_group_mark).all(is_three_digits);
        is_grouped.then_some(())?;
    }
    let plain = whole.replace(is_group_mark, "") + &fraction.replacen(decimal, ".", 1);
    plain.parse().ok().filter(|number: &f64| number.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_before_three_digits_means_what_the_rest_of_the_file_shows() {
        for (cell, others, separator, meaning) in [
            ("8.333", "", b',', Some(8.333)),
            ("8.333", "2.5", b';', Some(8.333)),
            ("8,333", "2,5", b';', Some(8.333)),
            ("0,333", "", b',', Some(0.333)),
            ("1.500", "987,5", b';', Some(1500.0)),
            ("12,500", "9500.5", b',', Some(12500.0)),
            ("1,375.25", "", b',', Some(1375.25)),
            ("−1.375,25", "", b',', Some(-1375.25)),
            ("1\u{A0}375,25", "", b';', Some(1375.25)),
            ("1.500", "987", b';', None),
            ("1,500", "2.5 2,5", b',', None),
            ("-1,500", "", b',', None),
            ("1,37.25", "", b',', None),
            ("1 5", "", b',', None),
        ] {
            let mut notation = Notation::new(separator);
            others.split(' ').chain([cell]).for_each(|text| notation.learn(text));
            assert_eq!(notation.read(cell).ok(), meaning, "{cell} beside {others}");
        }
    }

    #[test]
    fn a_count_takes_the_reading_that_is_whole() {
        let counts = ["1,234", "1.234", "7,00", "1,000", "7.5", "-1"];
        assert_eq!(
            counts.map(|text| Notation::new(b',').read_count(text).ok()),
            [Some(1234), Some(1234), Some(7), None, None, None]
        );
    }
}
