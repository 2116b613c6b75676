//! Reads the reports on one side of a comparison.

use std::collections::BTreeMap;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::statistics::Doubt;
use crate::latencies::Percentiles;

/// The intervals with enough samples must hold this share of a row's samples, or they would not
/// stand for it.
const COVERED_SHARE_MIN: f64 = 0.9;

/// A percentile's name, its field, and the samples that an interval needs to have one.
pub type Percentile = (&'static str, fn(&Percentiles) -> u64, u64);

pub const PERCENTILES: [Percentile; 3] =
    [("p50", |of| of.p50, 10), ("p99", |of| of.p99, 100), ("p99.9", |of| of.p999, 1000)];

#[derive(Deserialize)]
#[serde(expecting = "a JSON object")]
pub struct Run {
    pub latencies_us: BTreeMap<String, Percentiles>,
    #[serde(default)]
    intervals_us: BTreeMap<String, Vec<Percentiles>>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

pub fn read(path: &Path) -> anyhow::Result<Vec<Run>> {
    let file =
        std::fs::File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    let runs = serde_json::Deserializer::from_reader(BufReader::new(file)).into_iter();
    let runs = Result::<Vec<Run>, _>::from_iter(runs)
        .with_context(|| format!("{} is not a report from --json", path.display()))?;
    ensure!(!runs.is_empty(), "{} holds no report", path.display());
    Ok(runs)
}

impl Run {
    /// `path` has dots between its keys. What is missing is null.
    pub fn field(&self, path: &str) -> &Value {
        let mut keys = path.split('.');
        let top = keys.next().and_then(|key| self.rest.get(key)).unwrap_or(&Value::Null);
        keys.fold(top, |value, key| &value[key])
    }

    /// One percentile of a row, in each interval that has enough samples for it.
    pub fn series(&self, row: &str, (_, field, count_min): Percentile) -> Result<Vec<f64>, Doubt> {
        let all = self.intervals_us.get(row).ok_or("the report has no intervals")?;
        let full = Vec::from_iter(all.iter().filter(|one| one.count >= count_min));
        let covered = full.iter().map(|one| one.count as f64).sum::<f64>();
        if covered < COVERED_SHARE_MIN * all.iter().map(|one| one.count as f64).sum::<f64>() {
            return Err("too few samples in each interval");
        }
        Ok(full.into_iter().map(|one| field(one) as f64).collect())
    }
}
