//! What only PostgreSQL has. `MUSTER_TEST_POSTGRES` runs the other suites on it.

mod certificates;
mod commits;
mod connecting;
mod lease;
mod migration;
mod outage;
mod proxy;

use std::process::Command;

use muster_model::{Game, MatchId, MatchRecord, Timestamp};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::live::LiveLobby;
use crate::support::process::{MUSTER, Process};

const CONFIG: &str = r#"
    ports.angen_plain = 0
    stop.drain_seconds = 0
    angen = { load_test_logins = true, commands_per_minute = 10000000 }
    queues = [{ id = 1, name = "duel", ready_seconds = 0, pairing.policy = "first_come", pairing.avoid_rematch_seconds = 0 }]
"#;

fn directory() -> TempDir {
    tempfile::tempdir().unwrap()
}

/// With an empty URL it uses SQLite.
fn serve(directory: &TempDir, url: &str) -> Result<Process, String> {
    std::fs::write(directory.path().join("muster.toml"), CONFIG).unwrap();
    let mut command = Command::new(MUSTER);
    command.env("MUSTER_STORE_URL", url);
    Process::start(command, directory.path(), &["--config=muster.toml"])
}

fn pair(server: &Process) -> [LiveLobby; 2] {
    ["winner", "loser"].map(|name| LiveLobby::angen(server, name))
}

/// Returns the report that makes the first the winner.
fn meet(pair: &mut [LiveLobby; 2]) -> Value {
    for client in &mut *pair {
        client.call("matchmaking/join_queue", json!({ "queue_id": 1 }));
    }
    json!({ "match_id": pair[1].next_push("lobby/match_start").unwrap()["match_id"], "outcome": 0 })
}

/// By the ladder in memory.
fn wins(client: &mut LiveLobby) -> u64 {
    client.call("matchmaking/get_ratings", json!({}))["ratings"][0]["wins"].as_u64().unwrap_or(0)
}

fn spooled(directory: &TempDir) -> usize {
    std::fs::read_dir(directory.path().join("data/spool")).unwrap().count()
}

fn record(number: u32, random: u8) -> MatchRecord {
    MatchRecord {
        id: MatchId::new(number, [random; 16]),
        game: Game::Relay,
        queue: None,
        host: None,
        name: format!("match {random}"),
        map: None,
        match_type: None,
        ladder: None,
        started_at: Timestamp(0),
        players: Vec::new(),
        details: None,
        end: None,
    }
}
