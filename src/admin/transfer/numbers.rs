//! Numbers with a decimal point or comma. `1,500` has two meanings, so the rest of its file decides.

#[derive(Clone, Copy, Debug)]
pub struct Notation {
    point_is_decimal: bool,
    comma_is_decimal: bool,
}

impl Notation {
    /// Spreadsheets put semicolons between cells where the comma is decimal.
    pub fn of<'a>(cells: impl Iterator<Item = &'a str> + Clone, separator: u8) -> Self {
        let is_telling = |cell: &&str| parse(cell).is_some() && grouping_mark(cell).is_none();
        let [has_point, has_comma] =
            ['.', ','].map(|mark| cells.clone().filter(is_telling).any(|cell| cell.contains(mark)));
        Self {
            point_is_decimal: !has_comma && (has_point || separator != b';'),
            comma_is_decimal: has_comma && !has_point,
        }
    }

    pub fn read(self, text: &str) -> Result<f64, String> {
        let number = parse(text).ok_or_else(|| format!("expected a number, not {text:?}"))?;
        let is_clear = grouping_mark(text).is_none_or(|mark| {
            if mark == '.' { self.point_is_decimal } else { self.comma_is_decimal }
        });
        is_clear.then_some(number).ok_or_else(|| {
            format!("{text:?} may have a thousands separator; remove that, or add a fourth decimal")
        })
    }
}

fn parse(text: &str) -> Option<f64> {
    text.replace(',', ".").replace('−', "-").parse().ok().filter(|number: &f64| number.is_finite())
}

/// For a number whose mark could stand between thousands.
fn grouping_mark(number: &str) -> Option<char> {
    let (whole, rest) = number.trim_start_matches(['-', '−', '+']).split_once(['.', ','])?;
    let could_group = (1..=3).contains(&whole.len()) && !whole.starts_with('0') && rest.len() == 3;
    could_group.then(|| if number.contains('.') { '.' } else { ',' })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_before_three_digits_is_decimal_only_if_the_file_says_so() {
        for (cell, other, separator, meaning) in [
            ("8.333", "ada", b',', Some(8.333)),
            ("8.333", "2.5", b';', Some(8.333)),
            ("8,333", "2,5", b';', Some(8.333)),
            ("0,333", "ada", b',', Some(0.333)),
            ("1.500", "987,5", b';', None),
            ("1.500", "987", b';', None),
            ("12,500", "9500.5", b',', None),
            ("-1,500", "ada", b',', None),
        ] {
            let notation = Notation::of([cell, other].into_iter(), separator);
            assert_eq!(notation.read(cell).ok(), meaning, "{cell} beside {other}");
        }
    }
}
