//! Reads the arrivals that a server recorded, from CSV.

use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};

use super::arrivals::{Arrival, Arrivals, patience};
use super::random::Rng;
use muster_wire::table::{self, Layout, Table};
use muster_wire::text::Encoding;

const COLUMNS: &[&str] = &["seconds", "points", "gave_up_after"];
const LAYOUT: Layout =
    Layout { required: COLUMNS, optional: &[], numbers: COLUMNS, times: &[], rows_max: 5_000_000 };
const SECONDS_MAX: f64 = 1e9;
const POINTS_MAX: f64 = 1e6;

#[derive(Debug)]
pub struct Recording {
    rows: Vec<Row>,
    pub unused_columns: Vec<String>,
}

#[derive(Debug)]
struct Row {
    at: Duration,
    points: Vec<f64>,
    gave_up_after: Option<Duration>,
}

impl Recording {
    pub fn read(csv: &[u8], encoding: Encoding, party_sizes: &RangeInclusive<u8>) -> Result<Self> {
        let Table { rows, problems, unused_columns } =
            table::read(csv, encoding, &LAYOUT, |row| parse(row, party_sizes))
                .map_err(|problem| anyhow!(problem))?;
        if let Some((line, problem)) = problems.first() {
            bail!("row {line}: {problem}");
        }
        ensure!(!rows.is_empty(), "it holds no arrivals");
        let mut rows = Vec::from_iter(rows.into_iter().map(|(_, row)| row));
        rows.sort_by_key(|row| row.at);
        Ok(Self { rows, unused_columns })
    }

    pub fn tickets(&self) -> usize {
        self.rows.len()
    }

    /// The file cannot say how long a matched ticket would have waited, so that is drawn from the
    /// seed.
    pub fn draw(&self, seed: u64) -> Arrivals {
        let mut random = Rng::with_seed(seed);
        let all = Vec::from_iter(self.rows.iter().map(|row| Arrival {
            at: row.at - self.rows[0].at,
            points: row.points.clone(),
            patience: row.gave_up_after.unwrap_or_else(|| patience(&mut random)),
        }));
        Arrivals { measured: 0..all.len(), all }
    }
}

fn parse(row: table::Row, party_sizes: &RangeInclusive<u8>) -> Result<Row, String> {
    let points = read_points(&row, *party_sizes.end() == 1)?;
    if !u8::try_from(points.len()).is_ok_and(|size| party_sizes.contains(&size)) {
        return Err(format!(
            "it has {} players, and the queue takes parties of {} to {}",
            points.len(),
            party_sizes.start(),
            party_sizes.end()
        ));
    }
    points.iter().try_for_each(|&own| check(own, "points", -POINTS_MAX..=POINTS_MAX))?;
    let time = |column| {
        let Some(seconds) = row.number(column)? else { return Ok(None) };
        check(seconds, column, 0.0..=SECONDS_MAX).map(|()| Some(Duration::from_secs_f64(seconds)))
    };
    let at = time("seconds")?.ok_or("seconds is empty")?;
    Ok(Row { at, points, gave_up_after: time("gave_up_after")? })
}

/// Spaces separate the players' ratings, but some people also use one for thousands, as in `1 500`.
fn read_points(row: &table::Row, is_solo_queue: bool) -> Result<Vec<f64>, String> {
    let text = row.required("points")?;
    let is_thousands = |pair: &[&str]| {
        pair[0].len() == 1 && pair[1].bytes().take_while(u8::is_ascii_digit).count() == 3
    };
    match Vec::from_iter(text.split(' ')).windows(2).any(is_thousands) {
        false => row.numbers("points"),
        true if is_solo_queue => row.number("points").map(Vec::from_iter),
        true => Err(format!(
            "points: {text:?} may have a space after the thousands; remove that, or write the first number with a decimal"
        )),
    }
}

fn check(number: f64, column: &str, range: RangeInclusive<f64>) -> Result<(), String> {
    range.contains(&number).then_some(()).ok_or_else(|| {
        format!("{column} must be from {} to {}, not {number}", range.start(), range.end())
    })
}
