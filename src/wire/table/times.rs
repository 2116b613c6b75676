//! Reads dates and times. `05/06/2030` is ambiguous, so the rest of its file decides.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

/// The formats of the time of day that may follow a date.
const CLOCKS: [&str; 6] = ["", " %H:%M", " %H:%M:%S%.f", " %I:%M %p", " %I:%M:%S %p", " %I %p"];
/// The date formats that are unambiguous, once their punctuation has been replaced by spaces.
const PLAIN_DATES: [&str; 6] =
    ["%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d"];

/// The orders that a file's unambiguous dates have.
#[derive(Clone, Copy, Debug, Default)]
pub struct DateOrder {
    has_day_first: bool,
    has_month_first: bool,
}

impl DateOrder {
    pub fn learn(&mut self, text: &str) {
        match readings(text) {
            [Some(_), None] => self.has_day_first = true,
            [None, Some(_)] => self.has_month_first = true,
            _ => {}
        }
    }

    /// A time with no offset is in UTC.
    pub fn read(self, text: &str) -> Result<Timestamp, String> {
        match readings(text) {
            [None, None] => Err(format!("expected a time such as 2030-01-31 18:00, not {text:?}")),
            [Some(time), None] | [None, Some(time)] => Ok(time),
            [Some(day_first), Some(month_first)] => {
                match (self.has_day_first, self.has_month_first) {
                    _ if day_first == month_first => Ok(day_first),
                    (true, false) => Ok(day_first),
                    (false, true) => Ok(month_first),
                    _ => Err(format!(
                        "{text:?} may have the day or the month first; write it as 2030-01-31"
                    )),
                }
            }
        }
    }
}

/// Parses the text twice: with the day first, and with the month first. An unambiguous date gives
/// the same for both.
fn readings(text: &str) -> [Option<Timestamp>; 2] {
    let in_utc = |time| TimeZone::UTC.to_timestamp(time).ok();
    let text =
        ["UTC", "GMT"].iter().find_map(|zone| text.strip_suffix(zone)).unwrap_or(text).trim();
    if let Some(time) = text.parse().ok().or_else(|| in_utc(text.parse().ok()?)) {
        return [Some(time); 2];
    }
    // A point after the first colon starts a fraction of a second.
    let (date, clock) = text.split_at(text.find(':').unwrap_or(text.len()));
    let words = date.replace(['/', '-', '.', ','], " ") + clock;
    let words = Vec::from_iter(words.split_whitespace()).join(" ");
    let read = |date: &str| {
        let parse = |clock| DateTime::strptime(format!("{date}{clock}"), &words).ok();
        // A two-digit year is refused, since it could be the day.
        CLOCKS.into_iter().find_map(parse).filter(|time| time.year() >= 1000).and_then(in_utc)
    };
    match PLAIN_DATES.into_iter().find_map(read) {
        Some(time) => [Some(time); 2],
        // Dates that are written with points always have the day first.
        None if date.contains('.') => [read("%d %m %Y"); 2],
        None => ["%d %m %Y", "%m %d %Y"].map(read),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, other: &str) -> Option<String> {
        let mut order = DateOrder::default();
        order.learn(other);
        order.read(text).ok().map(|time| time.to_string())
    }

    #[test]
    fn a_date_is_read_if_it_or_its_file_shows_the_order() {
        for text in
            ["2030/06/05", "2030-6-5", "5 Jun 2030", "05-JUN-2030", "June 5, 2030", "5.6.2030"]
        {
            assert_eq!(read(text, "").as_deref(), Some("2030-06-05T00:00:00Z"), "{text}");
        }
        for (text, other) in [
            ("2030-06-05 18:00 UTC", ""),
            ("2030-06-05T20:00:00+02:00", ""),
            ("05/06/2030 18:00:00", "25/06/2030"),
            ("6/5/2030 6:00 PM", "6/25/2030"),
        ] {
            assert_eq!(read(text, other).as_deref(), Some("2030-06-05T18:00:00Z"), "{text}");
        }
        for text in
            ["05/06/2030", "5/6/30", "5 Jun 30", "2030/13/05", "47639", "5 Jun 2030 18:00 EST"]
        {
            assert_eq!(read(text, "2030-01-31"), None, "{text}");
        }
    }
}
