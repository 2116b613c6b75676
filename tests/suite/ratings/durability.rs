//! Results across `kill -9`, with the real binary.

use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::live::LiveLobby;
use crate::support::postgres::Postgres;
use crate::support::process::{MUSTER, Process};

const CONFIG: &str = r#"
    ports.angen_plain = 0
    angen = { load_test_logins = true, commands_per_minute = 10000000 }
    results.claim_seconds = 1
    queues = [{ id = 1, name = "duel", ready_seconds = 0, pairing.policy = "first_come", pairing.avoid_rematch_seconds = 0 }]
"#;

fn start(directory: &TempDir) -> Process {
    start_with(directory, "")
}

fn start_with(directory: &TempDir, config: &str) -> Process {
    std::fs::write(directory.path().join("muster.toml"), [CONFIG, config].concat()).unwrap();
    Process::start(Command::new(MUSTER), directory.path(), &["--config=muster.toml"]).unwrap()
}

fn admin(directory: &TempDir, arguments: &str) -> String {
    let mut command = Command::new(MUSTER);
    command.args(["admin", "--data-dir=data"]).args(arguments.split(' ')).current_dir(directory);
    let output = command.output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

/// Each pair has a game version of its own, and so meets no other.
fn pair(server: &Process, number: usize) -> [LiveLobby; 2] {
    ["winner", "loser"].map(|role| {
        let mut client = LiveLobby::angen(server, &format!("{role}{number}"));
        client.call("matchmaking/set_preferences", json!({ "game_version": number.to_string() }));
        client
    })
}

/// Returns the report that makes the first the winner.
fn meet(pair: &mut [LiveLobby; 2]) -> Option<Value> {
    for client in &mut *pair {
        client.try_call("matchmaking/join_queue", json!({ "queue_id": 1 }))?;
    }
    let id = pair[1].next_push("lobby/match_start")?["match_id"].take();
    Some(json!({ "match_id": id, "outcome": 0 }))
}

#[test]
fn each_result_is_rated_once_however_often_the_server_is_killed() {
    rate_between_kills("");
}

#[test]
fn each_result_is_rated_once_in_postgresql_however_often_the_server_is_killed() {
    let Some(postgres) = Postgres::start() else { return };
    rate_between_kills(&format!("store.url = {:?}", postgres.url()));
}

fn rate_between_kills(config: &str) {
    let (directory, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let mut reports: [Vec<Value>; 4] = Default::default();
    for _ in 0..5 {
        let (server, progress) = (start_with(&directory, config), AtomicU64::new(0));
        let mut pairs = [0, 1, 2, 3].map(|number| pair(&server, number));
        for ([winner, loser], reports) in pairs.iter_mut().zip(&mut reports) {
            // The last one may not have been acknowledged, but its match was told of.
            reports
                .last()
                .iter()
                .for_each(|&report| _ = loser.call("rating/report", report.clone()));
            reports.iter().for_each(|report| _ = winner.call("rating/report", report.clone()));
            let ratings = winner.call("matchmaking/get_ratings", json!({}))["ratings"].take();
            assert_eq!(ratings[0]["wins"].as_u64().unwrap_or(0), reports.len() as u64);
        }
        std::thread::scope(|scope| {
            let threads =
                Vec::from_iter(pairs.iter_mut().zip(&mut reports).map(|(pair, reports)| {
                    scope.spawn(|| {
                        while let Some(report) = meet(pair) {
                            reports.push(report.clone());
                            pair[1].try_call("rating/report", report);
                            progress.fetch_add(1, Relaxed);
                        }
                    })
                }));
            let target = random.u64(10..40);
            while progress.load(Relaxed) < target && !threads.iter().any(|one| one.is_finished()) {
                std::thread::yield_now();
            }
            drop(server);
        });
    }
    assert!(reports.iter().map(Vec::len).sum::<usize>() >= 40);
}

#[test]
fn a_claim_outlives_a_restart_and_the_operator_can_overrule_it() {
    let directory = tempfile::tempdir().unwrap();
    let server = start(&directory);
    let mut players = pair(&server, 0);
    let report = meet(&mut players).unwrap();
    assert_eq!(players[0].call("rating/report", report)["result"]["state"], "claimed");
    drop(server);

    let server = start(&directory);
    let [mut winner, _loser] = pair(&server, 0);
    let is_rated = |client: &mut LiveLobby| {
        client.call("matchmaking/get_ratings", json!({}))["ratings"] != json!([])
    };
    let deadline = std::time::Instant::now() + crate::support::live::PATIENCE;
    while !is_rated(&mut winner) {
        assert!(std::time::Instant::now() < deadline, "the claim was never settled");
    }
    assert!(admin(&directory, "ratings winner0").contains("27.64"));
    let ruling = "match 1: ruled, outcome 1\n  winner0, team 0, 25.00 to 22.36\n";
    assert!(admin(&directory, "rule 1 1").starts_with(ruling));
    assert_eq!(admin(&directory, "void-player loser0"), "matches voided: 1\n");
    assert_eq!(admin(&directory, "new-season duel"), "duel: openskill, season 2, 0 ranked\n");
    assert_eq!(admin(&directory, "rule 9 draw"), "muster: No such match\n");

    winner.call("matchmaking/join_queue", json!({ "queue_id": 1 }));
    assert!(
        admin(&directory, "why winner0").starts_with("duel: Too few are waiting: 1 more needed.")
    );
    winner.call("matchmaking/leave_queue", json!({}));
    let arrivals = admin(&directory, "arrivals duel");
    let rows = Vec::from_iter(arrivals.lines().skip(1).map(|row| row.split_once(',').unwrap().1));
    assert!(rows[..2] == ["1500,"; 2] && rows[2].len() > "1500,".len(), "{arrivals}");
    std::fs::write(directory.path().join("arrivals.csv"), arrivals).unwrap();
    let simulate = Command::new(MUSTER)
        .args(["simulate", "--arrivals=arrivals.csv"])
        .current_dir(&directory)
        .output();
    assert!(simulate.unwrap().status.success());
}

#[test]
fn every_match_whose_tickets_went_out_can_be_reported_after_a_kill() {
    let (directory, mut told) = (tempfile::tempdir().unwrap(), None);
    for _ in 0..6 {
        let server = start(&directory);
        let mut players = pair(&server, 0);
        if let Some(report) = told {
            assert_eq!(players[1].call("rating/report", report)["result"]["state"], "settled");
        }
        told = Some(meet(&mut players).unwrap());
        drop(server);
    }
}

#[test]
fn the_operator_sees_a_players_record() {
    let directory = tempfile::tempdir().unwrap();
    let server = start(&directory);
    let mut players = pair(&server, 0);
    let mut report = meet(&mut players).unwrap();
    players[0].call("rating/report", report.clone());
    report["outcome"] = 1.into();
    players[1].call("rating/report", report);
    assert!(admin(&directory, "player loser0").contains("\nopen_disputes: 1\n"));
    assert!(admin(&directory, "rule 1 0").contains("loser0 reported 1"));
    let sheet = admin(&directory, "player loser0");
    assert!(
        sheet.contains("\ndistrusted: true\n") && sheet.contains("\nfalse_reports: 1\n"),
        "{sheet}"
    );
}
