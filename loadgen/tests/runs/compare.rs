//! `compare`, on reports with known noise and on a real one.

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::support::{assert_clean, output, refusal};

/// A run of 50 intervals, in which everything is within a tenth of `level`.
fn report(seed: u64, level: f64) -> Value {
    let mut random = SmallRng::seed_from_u64(seed);
    let mut draw = || (level * random.random_range(0.9..1.1)) as u64;
    let mut row =
        || json!({ "count": 500, "p50": draw(), "p99": 2 * draw(), "p999": 3 * draw(), "max": 0 });
    json!({
        "date": seed.to_string(),
        "host": { "kernel": "6.1" },
        "options": { "rate": 10 },
        "latencies_us": { "relay": row() },
        "intervals_us": { "relay": Vec::from_iter((0..50).map(|_| row())) },
        "server": { "cpu_us_per_message": row()["p50"] },
    })
}

fn file(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(file.path(), text).unwrap();
    file
}

/// Returns the table, and the verdicts.
fn compare(before: &[Value], after: &[Value]) -> (String, Vec<String>) {
    let files = [before, after]
        .map(|runs| file(&String::from_iter(runs.iter().map(|run| format!("{run}\n")))));
    let command = format!("compare {} {}", files[0].path().display(), files[1].path().display());
    let (table, json) = (output(&command), output(&format!("{command} --json")));
    assert!(table.status.success(), "{table:?}");
    let json: Value = serde_json::from_slice(&json.stdout).unwrap();
    let figures = json["figures"].as_array().unwrap().iter();
    let verdicts = figures.map(|figure| figure["verdict"].as_str().unwrap().to_owned());
    (String::from_utf8(table.stdout).unwrap(), verdicts.collect())
}

#[test]
fn one_run_on_each_side_is_judged_by_its_intervals() {
    for (level, verdict) in [(1000.0, "within_noise"), (1200.0, "higher"), (800.0, "lower")] {
        let (table, verdicts) = compare(&[report(1, 1000.0)], &[report(2, level)]);
        // An interval has too few samples for a p99.9, and the CPU time has no intervals.
        assert_eq!(verdicts, [verdict, verdict, "cannot_tell", "cannot_tell"], "{table}");
        assert!(!table.contains("warning") && table.contains("cannot tell: too few samples"));
    }
}

#[test]
fn several_runs_are_judged_by_how_they_differ_from_each_other() {
    let side = |first: u64, levels: &[f64]| {
        Vec::from_iter((first..).zip(levels).map(|(seed, &level)| report(seed, level)))
    };
    let before = side(0, &[1000.0; 5]);
    assert_eq!(compare(&before, &side(10, &[1000.0; 5])).1, ["within_noise"; 4]);
    assert_eq!(compare(&before, &side(10, &[1500.0; 5])).1, ["higher"; 4]);
    assert_eq!(compare(&before, &side(10, &[700.0, 1500.0, 3000.0])).1, ["cannot_tell"; 4]);
    assert_eq!(compare(&before, &side(10, &[1500.0; 2])).1, ["cannot_tell"; 4]);
}

#[test]
fn other_options_and_hosts_are_warned_of() {
    let mut other = report(2, 1000.0);
    (other["options"]["rate"], other["host"]["kernel"]) = (json!(20), json!("7.0\u{1b}"));
    other["generator"] = json!({ "was_bottleneck": true });
    let (table, _) = compare(&[report(1, 1000.0)], &[other]);
    for warning in [
        "options.rate differs: A has 10, B has 20",
        r#"host.kernel differs: A has "6.1", B has "7.0\u001b""#,
        "the generator was the bottleneck in B",
    ] {
        assert!(table.contains(&format!("warning: {warning}\n")), "{table}");
    }
}

#[test]
fn a_real_report_is_read_and_one_from_an_older_release_too() {
    let real = assert_clean("journey --players 2 --seconds 1", 2);
    let mut old = real.clone();
    old.as_object_mut().unwrap().retain(|key, _| !["host", "intervals_us"].contains(&&**key));
    let (table, verdicts) = compare(&[old], &[real]);
    assert!(table.contains("does not record its host") && table.contains("has no intervals"));
    assert!(table.contains("relay p99 (us)") && table.contains("server.cpu_us_per_message"));
    assert!(verdicts.iter().all(|verdict| verdict == "cannot_tell"), "{table}");
}

#[test]
fn a_file_that_is_no_report_is_refused() {
    for (text, words) in
        [("", "holds no report"), ("{}", "is not a report"), ("2 of 2", "is not a report")]
    {
        let file = file(text);
        let message = refusal(&format!("compare {0} {0}", file.path().display()));
        assert!(message.contains(words), "{message}");
    }
}
