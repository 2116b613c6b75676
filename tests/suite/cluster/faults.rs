//! The load generator's journey across three real nodes, while something is killed or paused.
//! `MUSTER_FAULT_PLAYERS` sets the crowd, and `--nocapture` shows how soon matching resumed.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use rustix::process::Signal;
use serde_json::Value;

use crate::support::cluster::Cluster;
use crate::support::process::MUSTER;
use crate::support::{seconds, skips, until};

/// Longer than a lease.
const OUTAGE: Duration = seconds(6);
pub const QUEUE: &str = "[[queues]]\nid = 1\nname = 'duel'\n";

pub static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

fn unix_millis() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64
}

/// The fault is its length, so this waits for time itself.
fn sit_out_outage() {
    let end = Instant::now() + OUTAGE;
    until(|| Instant::now() > end);
}

fn entries(ledger: &Path, event: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(ledger).unwrap_or_default();
    text.lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .filter(|entry| entry["event"] == event)
        .collect()
}

fn survives(name: &str, victim: Option<usize>, strike: impl FnOnce(&mut Cluster)) {
    let _turn = ONE_AT_A_TIME.lock();
    if let Some(mut cluster) = Cluster::start(QUEUE) {
        play_through(&mut cluster, name, victim, strike);
    }
}

/// `strike` returns once the services are back. Only the rooms of node `victim` may be lost.
pub fn play_through(
    cluster: &mut Cluster,
    name: &str,
    victim: Option<usize>,
    strike: impl FnOnce(&mut Cluster),
) {
    let loadgen = Path::new(MUSTER).with_file_name("muster-loadgen");
    if !loadgen.exists() {
        return skips::skip("a build of muster-loadgen");
    }
    let (ledger, players) = (
        cluster.nodes[0].path("ledger"),
        std::env::var("MUSTER_FAULT_PLAYERS").unwrap_or("60".to_owned()),
    );
    let mut command = Command::new(loadgen);
    command.args([
        "journey",
        "--persevere",
        "--protocol=mixed",
        "--json",
        "--ramp=14",
        "--seconds=3",
        "--players",
        &players,
    ]);
    for node in &cluster.nodes {
        node.server.ready.write(&node.path("ready")).unwrap();
        command.arg("--ready-file").arg(node.path("ready"));
    }
    let loadgen = command.arg("--ledger").arg(&ledger).stdout(Stdio::piped()).spawn().unwrap();
    until(|| !entries(&ledger, "matched").is_empty());
    until(|| !entries(&ledger, "receipt").is_empty());
    strike(cluster);
    let (back_at, output) = (unix_millis(), loadgen.wait_with_output().unwrap());
    let logs = || String::from_iter(cluster.nodes.iter().map(|node| node.server.log() + "\n"));
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(output.status.success(), "{report}\n{}", logs());

    let numbers = |event| {
        BTreeSet::from_iter(entries(&ledger, event).iter().map(|entry| entry["match"].to_string()))
    };
    let column = |sql| BTreeSet::from_iter(cluster.postgres.query(sql));
    until(|| numbers("receipt").is_subset(&column("SELECT id FROM matches WHERE state <> 0")));
    let names = BTreeSet::from_iter(
        entries(&ledger, "registered")
            .iter()
            .map(|entry| entry["name"].as_str().unwrap().to_owned()),
    );
    assert_eq!(
        (&names, names.len().to_string()),
        (&column("SELECT name FROM accounts WHERE name NOT LIKE 'bystander%'"), players)
    );
    let rated = "SELECT count(*) * 2 - (SELECT sum(wins + losses) FROM standings) FROM matches WHERE state = 2";
    assert_eq!(
        (
            cluster.postgres.query(rated),
            cluster.postgres.query("SELECT max(wins + losses) FROM standings")
        ),
        (vec!["0".to_owned()], vec!["1".to_owned()])
    );
    let doomed = victim.map(|node| cluster.nodes[node].server.listener("matrix").to_string());
    assert!(
        entries(&ledger, "room_lost")
            .iter()
            .all(|entry| entry["room"].as_str() == doomed.as_deref()),
        "{}",
        logs()
    );

    // A ticket may be for a match that was made before.
    let mut seen = BTreeSet::new();
    let firsts = entries(&ledger, "matched")
        .into_iter()
        .filter(|entry| seen.insert(entry["match"].to_string()));
    let times = Vec::from_iter(firsts.map(|entry| entry["unix_millis"].as_u64().unwrap()));
    let resumed_at = times.iter().find(|&&time| time > back_at + 100).expect("matching resumed");
    let longest_gap = times.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap();
    println!(
        "{name}: matching again {} ms after the services were back, longest gap {longest_gap} ms, {} results acknowledged, {} rooms lost, {} reconnections",
        resumed_at - back_at,
        numbers("receipt").len(),
        numbers("room_lost").len(),
        report["retries"]
    );
}

#[test]
fn the_home_is_killed() {
    survives("home killed", Some(0), |cluster| cluster.nodes[0].server.signal(Signal::KILL));
}

#[test]
fn another_node_is_killed() {
    survives("other node killed", Some(1), |cluster| cluster.nodes[1].server.signal(Signal::KILL));
}

#[test]
fn nats_is_killed() {
    survives("NATS killed", None, |cluster| {
        cluster.nats.kill();
        sit_out_outage();
        cluster.nats.restart();
    });
}

#[test]
fn postgres_is_killed() {
    survives("PostgreSQL killed", None, |cluster| {
        cluster.postgres.kill();
        sit_out_outage();
        cluster.postgres.restart();
    });
}

#[test]
fn the_home_is_paused_past_its_lease() {
    survives("home paused", Some(0), |cluster| {
        cluster.nodes[0].server.signal(Signal::STOP);
        until(|| {
            cluster.nodes[1..]
                .iter()
                .any(|node| node.server.log().contains("this node is the home"))
        });
        cluster.nodes[0].server.signal(Signal::CONT);
        cluster.nodes[0].server.wait_for_log("no longer the home");
    });
}
