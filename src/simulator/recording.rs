//! Arrivals that a server recorded, as CSV.

use std::io::Read;
use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;

use super::arrivals::{Arrival, Arrivals, patience};

const HEADER: [&str; 3] = ["seconds", "points", "gave_up_after"];
const SECONDS_MAX: f64 = 1e9;
const POINTS_MAX: f64 = 1e6;

#[derive(Debug)]
pub struct Recording {
    rows: Vec<Row>,
}

#[derive(Debug)]
struct Row {
    at: Duration,
    points: Vec<f64>,
    gave_up_after: Option<Duration>,
}

impl Recording {
    pub fn read(csv: impl Read, party_sizes: &RangeInclusive<u8>) -> Result<Self> {
        let mut reader =
            csv::ReaderBuilder::new().flexible(true).trim(csv::Trim::All).from_reader(csv);
        let header = reader.headers().context("row 1")?;
        ensure!(header == HEADER[..], "row 1 must be `{}`", HEADER.join(","));
        let mut rows = Vec::new();
        for (number, record) in (2..).zip(reader.records()) {
            let row = record.map_err(Into::into).and_then(|record| parse(&record, party_sizes));
            rows.extend(row.with_context(|| format!("row {number}"))?);
        }
        ensure!(!rows.is_empty(), "it holds no arrivals");
        rows.sort_by_key(|row| row.at);
        Ok(Self { rows })
    }

    pub fn tickets(&self) -> usize {
        self.rows.len()
    }

    /// How long a matched ticket would have stayed is unknown, so the seed draws it.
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

/// None for the empty rows that spreadsheets leave.
fn parse(record: &csv::StringRecord, party_sizes: &RangeInclusive<u8>) -> Result<Option<Row>> {
    let (at, points, gave_up_after) = match Vec::from_iter(record)[..] {
        ref cells if cells.iter().all(|cell| cell.is_empty()) => return Ok(None),
        [at, points] => (at, points, ""),
        [at, points, gave_up_after] => (at, points, gave_up_after),
        _ => bail!("expected 3 columns, found {}", record.len()),
    };
    let points =
        points.split_whitespace().map(|text| number(text, "points", -POINTS_MAX..=POINTS_MAX));
    let points = points.collect::<Result<Vec<_>>>()?;
    ensure!(
        u8::try_from(points.len()).is_ok_and(|size| party_sizes.contains(&size)),
        "it has {} players, and the queue takes parties of {} to {}",
        points.len(),
        party_sizes.start(),
        party_sizes.end()
    );
    let time = |text, column| number(text, column, 0.0..=SECONDS_MAX).map(Duration::from_secs_f64);
    let gave_up_after = (!gave_up_after.is_empty()).then(|| time(gave_up_after, "gave_up_after"));
    Ok(Some(Row { at: time(at, "seconds")?, points, gave_up_after: gave_up_after.transpose()? }))
}

fn number(text: &str, column: &str, range: RangeInclusive<f64>) -> Result<f64> {
    text.parse().ok().filter(|number| range.contains(number)).with_context(|| {
        format!("{column} must be a number from {} to {}, not {text:?}", range.start(), range.end())
    })
}
