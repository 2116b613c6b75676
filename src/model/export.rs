//! The form in which a running server's state passes to the build that replaces it.
//!
//! Parts and fields are found by name, so a later build may drop one, or add one with a default.
//! Times are written as ages, so the time between exporting and importing counts towards no timeout.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::de::{DeserializeOwned, Error as _};
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_with::{As, Bytes, DeserializeAs, Same, SerializeAs};

thread_local! {
    /// The time from which ages count. serde has no other way to pass it down.
    static NOW: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// It holds keys and tickets, so it has no `Debug`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Export(#[serde(with = "As::<BTreeMap<Same, Bytes>>")] BTreeMap<String, Vec<u8>>);

pub struct ExportWriter {
    export: Export,
    pub now: Instant,
}

#[derive(Clone, Copy)]
pub struct ExportReader<'a> {
    export: &'a Export,
    pub now: Instant,
}

#[derive(Debug, thiserror::Error)]
#[error("the state's part `{part}` cannot be read: {cause}")]
pub struct ImportError {
    part: &'static str,
    cause: String,
}

/// Marks an `Instant` in exported state: `#[serde(with = "As::<Age>")]`.
pub struct Age;

impl Export {
    pub fn write(now: Instant, write: impl FnOnce(&mut ExportWriter)) -> Self {
        let mut writer = ExportWriter { export: Self::default(), now };
        write(&mut writer);
        writer.export
    }

    pub fn read(&self, now: Instant) -> ExportReader<'_> {
        ExportReader { export: self, now }
    }
}

impl ExportWriter {
    pub fn put(&mut self, part: &str, value: &impl Serialize) {
        let bytes = at(self.now, || rmp_serde::to_vec_named(value)).expect("state is plain data");
        let earlier = self.export.0.insert(part.to_owned(), bytes);
        assert!(earlier.is_none(), "two parts are named {part}");
    }
}

impl ExportReader<'_> {
    pub fn get<T: DeserializeOwned>(self, part: &'static str) -> Result<T, ImportError> {
        let refuse = |cause| ImportError { part, cause };
        let bytes = self.export.0.get(part).ok_or_else(|| refuse("it is missing".to_owned()))?;
        at(self.now, || rmp_serde::from_slice(bytes)).map_err(|error| refuse(error.to_string()))
    }
}

fn at<T>(now: Instant, work: impl FnOnce() -> T) -> T {
    let outer = NOW.replace(Some(now));
    let outcome = work();
    NOW.set(outer);
    outcome
}

const OUTSIDE_EXPORT: &str = "an age has a meaning only in an export";

/// In nanoseconds, and negative for a time to come.
impl SerializeAs<Instant> for Age {
    fn serialize_as<S: Serializer>(&time: &Instant, serializer: S) -> Result<S::Ok, S::Error> {
        let now = NOW.get().ok_or_else(|| S::Error::custom(OUTSIDE_EXPORT))?;
        let nanos = |span: Duration| i64::try_from(span.as_nanos()).unwrap_or(i64::MAX);
        serializer.serialize_i64(nanos(now - time) - nanos(time - now))
    }
}

impl<'de> DeserializeAs<'de, Instant> for Age {
    fn deserialize_as<D: Deserializer<'de>>(deserializer: D) -> Result<Instant, D::Error> {
        let now = NOW.get().ok_or_else(|| D::Error::custom(OUTSIDE_EXPORT))?;
        let age = i64::deserialize(deserializer)?;
        let span = Duration::from_nanos(age.unsigned_abs());
        let time = if age < 0 { now.checked_add(span) } else { now.checked_sub(span) };
        time.ok_or_else(|| D::Error::custom("an age is out of range"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Times(#[serde(with = "As::<Vec<Age>>")] Vec<Instant>);

    #[test]
    fn times_move_on_by_the_pause_and_a_missing_part_is_named() {
        let (now, second) = (Instant::now(), Duration::from_secs(1));
        let around = |now| Times(vec![now - second, now, now + 3 * second]);
        let export = Export::write(now, |out| out.put("times", &around(now)));
        let later = export.read(now + 60 * second);
        assert_eq!(later.get::<Times>("times").unwrap(), around(later.now));
        let error = later.get::<Times>("other").unwrap_err().to_string();
        assert_eq!(error, "the state's part `other` cannot be read: it is missing");
    }
}
