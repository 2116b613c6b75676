//! Tests of the log's formats and bounds.

use std::io::{BufRead, BufReader};
use std::time::Instant;

use serde_json::{Value, json};

use super::line::Line;
use super::output::{LINES_PER_PERIOD, QUEUED_LINES_MAX};
use super::*;

const FORGERY: &str = "a\n2026-01-01T00:00:00Z ERROR b\r\x1b[2J\u{9b}\u{85}\u{2028}\u{202e}";

fn logged(format: Format, work: impl FnOnce(&Output)) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    let output = Output::start(format, file.reopen().unwrap());
    tracing::subscriber::with_default(tracing_subscriber::registry().with(output.clone()), || {
        work(&output)
    });
    while !output.flush() {}
    std::fs::read_to_string(file).unwrap()
}

#[test]
fn a_users_text_cannot_forge_a_line_or_steer_a_terminal() {
    let [text, json] = [Format::Text, Format::Json].map(|format| {
        logged(format, |_| tracing::warn!(name = FORGERY, level = 3, "said {FORGERY}"))
    });
    for log in [&text, &json] {
        let line = log.strip_suffix('\n').unwrap();
        assert!(line.chars().all(|character| (' '..='~').contains(&character)), "{line:?}");
    }
    assert!(text.contains("Z  WARN said a\\n2026") && text.ends_with("\" level=3\n"), "{text}");
    let entry: Value = serde_json::from_str(&json).unwrap();
    assert_eq!(entry["message"], format!("said {FORGERY}"));
    assert_eq!(entry["fields"], json!({ "name": FORGERY, "level": 3 }));
    assert_eq!(entry["level"], "WARN");
}

#[test]
fn a_long_text_is_cut_between_characters() {
    let log = logged(Format::Text, |_| tracing::info!("a{}", "é".repeat(1 << 20)));
    assert!(log.len() < 4200 && log.ends_with("é…\n"), "{}", log.len());
}

#[test]
fn a_flood_from_one_place_is_counted_and_silences_no_other() {
    let log = logged(Format::Text, |_| {
        (0..1000).for_each(|number| tracing::warn!(number, "flood"));
        tracing::warn!("something else");
    });
    assert_eq!(log.matches("flood").count(), LINES_PER_PERIOD as usize);
    assert!(log.contains("something else"));
    assert!(log.contains("left_out=980 source=\"src/cli/logging/tests.rs:"), "{log}");
}

#[test]
fn a_callsites_lines_return_over_the_period_and_losses_are_reported_once() {
    let span = tracing::subscriber::with_default(tracing_subscriber::registry(), || {
        tracing::error_span!("any place")
    });
    let (site, start) = (span.metadata().unwrap(), Instant::now());
    let log = logged(Format::Text, |output| {
        let admitted = |now| (0..100).filter(|_| output.admits(site, now)).count() as u32;
        let counts = [start, start + PERIOD / 2, start + PERIOD * 3].map(admitted);
        assert_eq!(counts, [LINES_PER_PERIOD, LINES_PER_PERIOD / 2, LINES_PER_PERIOD]);
        output.report_suppressed();
    });
    assert!(log.contains("left_out=250") && log.lines().count() == 1, "{log}");
}

#[test]
fn a_stalled_reader_blocks_nobody_and_later_learns_what_it_missed() {
    let (reader, writer) = io::pipe().unwrap();
    let (output, count) = (Output::start(Format::Json, writer), 4 * QUEUED_LINES_MAX);
    (0..count).for_each(|_| output.send(Line::new(tracing::Level::INFO, "", &"x".repeat(2000))));
    assert!(!output.flush());

    let reading = std::thread::spawn(|| Vec::from_iter(BufReader::new(reader).lines()));
    while !output.flush() {}
    drop(output);
    let worth = |line: io::Result<String>| {
        let entry: Value = serde_json::from_str(&line.unwrap()).unwrap();
        entry["fields"]["left_out"].as_u64().unwrap_or(1)
    };
    let lines = reading.join().unwrap();
    assert!(lines.len() < count);
    assert_eq!(lines.into_iter().map(worth).sum::<u64>(), count as u64);
}
