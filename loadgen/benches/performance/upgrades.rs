//! Upgrades a server under load, and measures how long its rooms stand still.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::process::{Muster, Process};
use crate::{scenarios, table};

const UPGRADES: usize = 10;
const INTERVAL: Duration = Duration::from_secs(1);
/// Each with the number of its rooms and of its Matrix connections.
const LOADS: [(&str, f64, f64); 2] = [
    ("journey --players 2000 --protocol mixed --loss 0.05", 1_000.0, 2_000.0),
    ("matrix --players 50000", 100.0, 50_000.0),
];
/// One room whose members send every 5 ms and lose nothing, so that its longest delay is the pause.
const PROBE: &str = "journey --players 4 --queue 2 --match-size 4 --rate 200 --seconds 20";

pub fn run() -> Result<()> {
    table::head(
        "Load | Driver | Pause by the server's clock, ms: median, longest \
         | Longest relay delay, ms | The same with no upgrade",
    );
    for (load, rooms, connections) in LOADS {
        for muster in Muster::all().into_iter().take(2) {
            let server = &muster.start("")?;
            let (mut pauses, delay, usual_delay) = std::thread::scope(|scope| {
                let crowd =
                    scope.spawn(|| scenarios::run(&format!("{load} --seconds 60"), Some(server)));
                let holds = |rooms| {
                    anyhow::Ok(
                        server.metric(&["muster_rooms "])? >= rooms
                            && server.metric(&["muster_connections", "matrix"])? >= connections,
                    )
                };
                while !holds(rooms)? && !crowd.is_finished() {
                    std::thread::sleep(INTERVAL);
                }
                let usual_delay = longest_delay(server)?;
                let probe = scope.spawn(|| longest_delay(server));
                while !holds(rooms + 1.0)? && !probe.is_finished() {
                    std::thread::sleep(INTERVAL);
                }
                let pauses = Result::<Vec<_>>::from_iter((0..UPGRADES).map(|_| upgrade(server)));
                let was_loaded = holds(rooms + 1.0)? && !probe.is_finished();
                let delay = probe.join().expect("a panic has been reported");
                let report = crowd.join().expect("a panic has been reported")?;
                ensure!(report["seats_lost"] == 0, "rooms were lost: {report}");
                ensure!(was_loaded, "the players left before the last upgrade");
                Ok((pauses?, delay?, usual_delay))
            })?;
            let settled = settled_match_count(server)?;
            // Every room gives one result, and so does each of the two probes.
            ensure!(f64::from(settled) == rooms + 2.0, "the database holds {settled} results");
            pauses.sort_unstable();
            let (io, median, longest) = (muster.io, pauses[UPGRADES / 2], pauses[UPGRADES - 1]);
            println!("| `{load}` | {io} | {median}, {longest} | {delay} | {usual_delay} |");
        }
    }
    Ok(())
}

fn settled_match_count(server: &Process) -> Result<u32> {
    let database = rusqlite::Connection::open(server.path("data/muster.db"))?;
    Ok(database.query_row("SELECT count(*) FROM matches WHERE state = 2", [], |row| row.get(0))?)
}

/// In milliseconds.
fn longest_delay(server: &Process) -> Result<u64> {
    let report = scenarios::run(PROBE, Some(server))?;
    Ok(report["latencies_us"]["relay"]["max"].as_u64().context("nothing was relayed")? / 1000)
}

/// Returns the pause in milliseconds.
fn upgrade(server: &Process) -> Result<u64> {
    std::thread::sleep(INTERVAL);
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["admin", "upgrade", "--json", "--data-dir"]).arg(server.path("data"));
    let answer: Value = serde_json::from_slice(&command.output()?.stdout)?;
    answer["pause_ms"].as_u64().with_context(|| format!("{answer}: {}", server.log()))
}
