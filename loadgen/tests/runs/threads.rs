//! `--threads`, with counts that do not divide evenly.

use serde_json::Value;

use crate::support::{Server, assert_clean, refusal, run};

fn thread_count(report: &Value) -> usize {
    report["generator"]["threads"].as_array().unwrap().len()
}

#[test]
fn a_match_may_span_threads_and_every_message_is_counted_once() {
    // Each party has a thread, so every match has players on two.
    let report = assert_clean(
        "journey --players 8 --party-size 2 --protocol mixed --seconds 1 --threads 9",
        8,
    );
    assert_eq!(thread_count(&report), 4);
    // Each player hears 10 reliable messages and up to 3 unreliable ones from each of 3 others.
    assert!((240..=312).contains(&report["latency_us"]["count"].as_u64().unwrap()), "{report}");
    assert_eq!(report["latencies_us"]["report"]["count"], 8);
    assert_clean("journey --players 8 --seconds 1 --threads 3 --loss 0.1 --reordering 0.1", 8);
    assert_clean("matrix --players 100 --in-rooms 2 --seconds 1 --threads 3", 100);
}

#[test]
fn a_player_who_is_left_over_on_another_thread_is_not_stuck() {
    // Three players make one duel. The generator believes that a match takes three.
    let report =
        assert_clean("journey --players 3 --match-size 3 --persevere --seconds 1 --threads 3", 3);
    assert_eq!(report["latencies_us"]["queue_to_room"]["count"], 2);
}

#[test]
fn failures_on_every_thread_are_added_up() {
    let (success, report) = run("journey --players 4 --queue 99 --threads 3");
    assert!(!success && report["errors"] == 4 && report["completed"] == 0, "{report}");
}

#[test]
fn crowds_are_split() {
    let report = assert_clean("reconnect --players 10 --protocol mixed --threads 3", 10);
    assert!(thread_count(&report) == 4 && report["latencies_us"]["sign_in"]["count"] == 10);
    assert_eq!(thread_count(&assert_clean("presence --players 50 --seconds 1 --threads 3", 50)), 3);
    assert_eq!(thread_count(&assert_clean("commands --players 4 --seconds 1 --threads 3", 4)), 3);
}

#[test]
fn rlink_parties_are_split() {
    let report = assert_clean("rlink --players 8 --party-size 2 --seconds 1 --threads 3", 8);
    assert!(thread_count(&report) == 3 && report["login_costs"][1]["online"] == 8, "{report}");
}

#[test]
fn spectators_on_every_thread_check_the_one_producers_stream() {
    let report =
        assert_clean("spectate --players 20 --late 4 --stalled 2 --seconds 1 --threads 3", 20);
    let timed = report["latency_us"]["count"].as_u64().unwrap();
    assert!(thread_count(&report) == 3 && (14 * 60 + 4..=18 * 60).contains(&timed), "{report}");
}

#[test]
fn one_threads_error_ends_the_others() {
    let server = Server::start("[[liveview.producers]]\npassword = 'not-what-the-generator-has'");
    let target = format!("--target 127.0.0.2 {}", server.ports());
    let message = refusal(&format!("spectate --players 6 --threads 3 --patience 86400 {target}"));
    assert!(message.contains("is its password right?"), "{message}");
}
