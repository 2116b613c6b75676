//! The report's provenance, the interval log, the chart and the progress lines.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hdrhistogram::Histogram;
use hdrhistogram::serialization::Deserializer;
use hdrhistogram::serialization::interval_log::{IntervalLogIterator, LogEntry};

use crate::support::{assert_clean, output, refusal};

#[test]
fn the_interval_log_reads_back_as_the_reports_latencies() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let options = format!("--threads 2 --interval 250 --hlog {}", file.path().display());
    let report = assert_clean(&format!("journey --players 8 --seconds 1 {options}"), 8);
    let (log, mut rows) = (std::fs::read(file.path()).unwrap(), BTreeMap::<_, Vec<_>>::new());
    let mut latest = Duration::ZERO;
    for entry in IntervalLogIterator::new(&log) {
        let LogEntry::Interval(interval) = entry.unwrap() else { continue };
        assert!(interval.duration().as_millis() == 250 && interval.start_timestamp() >= latest);
        latest = interval.start_timestamp();
        let bytes = STANDARD.decode(interval.encoded_histogram()).unwrap();
        let nanos: Histogram<u64> = Deserializer::new().deserialize(&mut &bytes[..]).unwrap();
        assert!((interval.max() - nanos.max() as f64 / 1e6).abs() < 0.001);
        rows.entry(interval.tag().unwrap().as_str()).or_default().push((latest, nanos));
    }
    let expected = report["latencies_us"].as_object().unwrap();
    assert!(rows.len() == expected.len() && rows["relay"].len() >= 2, "{report}");
    for (name, intervals) in rows {
        let listed = report["intervals_us"][name].as_array().unwrap();
        assert_eq!(intervals.len(), listed.len());
        let mut all = Histogram::<u64>::new(3).unwrap();
        for ((start, nanos), listed) in intervals.iter().zip(listed) {
            assert!(listed["count"] == nanos.len() && listed["at_seconds"] == start.as_secs_f64());
            all.add(nanos).unwrap();
        }
        assert_eq!(expected[name]["count"], all.len());
        for (field, nanos) in [("p50", all.value_at_quantile(0.5)), ("max", all.max())] {
            let ratio = nanos as f64 / 1000.0 / expected[name][field].as_f64().unwrap();
            assert!((0.997..1.003).contains(&ratio), "{name} {field}: {ratio}");
        }
    }
}

#[test]
fn the_chart_has_two_plots_for_each_latency() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let report = assert_clean(
        &format!("journey --players 4 --seconds 1 --svg {}", file.path().display()),
        4,
    );
    let svg = std::fs::read_to_string(file.path()).unwrap();
    assert!(svg.starts_with("<svg ") && svg.ends_with("</svg>\n") && !svg.contains("NaN"));
    let (rows, drawn) = (report["latencies_us"].as_object().unwrap(), svg.split("<g ").skip(1));
    assert_eq!(rows.len(), drawn.clone().count());
    for (name, row) in rows {
        let heading = format!(">{name}, in intervals of 100 ms<");
        let group = drawn.clone().find(|group| group.contains(&heading)).unwrap();
        assert!(group.contains(&format!("all {} samples", row["count"])));
        // Up is less in SVG, and a higher percentile is never a shorter wait.
        let curve = group.rsplit_once("points=\"").unwrap().1.split('"').next().unwrap();
        let heights = curve.split(' ').map(|point| point.split_once(',').unwrap().1.parse::<f64>());
        let heights = Vec::from_iter(heights.map(Result::unwrap));
        assert!(heights.len() > 1 && heights.is_sorted_by(|left, right| left >= right), "{curve}");
    }
}

#[test]
fn a_report_says_what_made_it_and_a_pipe_gets_progress() {
    let before = jiff::Timestamp::now() - Duration::from_secs(1);
    let output = output("journey --players 2 --seconds 1 --rate 7 --io epoll --json");
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let date: jiff::Timestamp = report["date"].as_str().unwrap().parse().unwrap();
    assert!((before..jiff::Timestamp::now()).contains(&date));
    assert_eq!(report["version"], env!("CARGO_PKG_VERSION"));
    assert!(report["options"]["rate"] == 7 && report["options"]["io"] == "epoll", "{report}");
    let kernel = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    assert!(report["host"]["kernel"] == kernel.trim() && report["host"]["cores"].is_u64());

    let log = String::from_utf8(output.stderr).unwrap();
    assert!(log.contains("muster-loadgen: signing in: 0 of 2\n") && !log.contains('\r'), "{log}");
    assert!(!log.contains("login accepted"), "{log}");
}

#[test]
fn bad_output_options_are_refused_before_the_run() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("missing/file").display().to_string();
    for (options, words) in [
        (format!("--hlog {path}"), "cannot write"),
        (format!("--svg {path}"), "cannot write"),
        (format!("--svg {path} --hlog {path}"), "the same file"),
        ("--interval 10".to_owned(), "at least 180"),
        ("--threads 0".to_owned(), "--threads"),
    ] {
        let message = refusal(&format!("journey --seconds 3600 {options}"));
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn a_run_that_cannot_start_leaves_an_earlier_log_alone() {
    let log = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&log, "earlier").unwrap();
    refusal(&format!("journey --ready-file missing.json --hlog {}", log.path().display()));
    assert_eq!(std::fs::read_to_string(&log).unwrap(), "earlier");
}
