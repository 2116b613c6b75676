//! Runs five scenarios at once against one server, repeatedly, with new accounts each time.
//! `MUSTER_SOAK_MINUTES` sets the duration.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::process::{Muster, Process};
use crate::scenarios::{self, PRODUCER_PASSWORD};
use crate::table;

const SCENARIOS: [&str; 5] = [
    "journey --players 24 --seconds 20 --protocol mixed --loss 0.05 --reordering 0.05 --duplication 0.05",
    "journey --players 16 --seconds 20 --protocol mixed --party-size 2",
    "rlink --players 40 --party-size 2 --seconds 15",
    "spectate --players 20 --seconds 20",
    "reconnect --players 10",
];
const ROWS: usize = 6;
/// The most that memory may grow from the second row to the last. In the first, caches are still
/// filling.
const GROWTH_MAX: f64 = 1.1;

pub fn run() -> Result<()> {
    let minutes = std::env::var("MUSTER_SOAK_MINUTES").map_or(Ok(30), |text| text.parse())?;
    let config = format!("liveview.producers = [{{ password = {PRODUCER_PASSWORD:?} }}]");
    let (server, began) = (Muster::all()[0].with("--cores 2").start(&config)?, Instant::now());
    let (mut rows, mut player_count, mut message_count) = (Vec::new(), 0, 0);
    table::head(
        "Minute | Players so far | Messages so far | Memory, MiB: median (range) | Descriptors, with nobody on",
    );
    for row in 1..=ROWS as u32 {
        let mut sizes = Vec::new();
        while sizes.is_empty() || began.elapsed() < Duration::from_mins(minutes) * row / ROWS as u32
        {
            let reports = std::thread::scope(|scope| {
                let runs = SCENARIOS.map(|arguments| {
                    scope.spawn({
                        let server = &server;
                        move || scenarios::run(arguments, Some(server))
                    })
                });
                runs.map(|run| run.join().expect("a panic has been reported"))
            });
            for report in reports {
                let report = report?;
                player_count += report["completed"].as_u64().unwrap_or(0);
                message_count += report["messages"].as_u64().unwrap_or(0);
            }
            sizes.push(server.usage()?.resident_bytes);
        }
        sizes.sort_unstable();
        let [low, size, high] = [0, sizes.len() / 2, sizes.len() - 1]
            .map(|index| sizes[index] as f64 / f64::from(1 << 20));
        let (minute, descriptors) = (began.elapsed().as_secs() / 60, settle(&server)?);
        println!(
            "| {minute} | {player_count} | {message_count} | {size:.0} ({low:.0} to {high:.0}) | {descriptors} |"
        );
        rows.push((size, descriptors));
    }
    ensure!(rows[ROWS - 1].0 <= GROWTH_MAX * rows[1].0, "memory has grown");
    ensure!(rows[ROWS - 1].1 <= rows[0].1, "descriptors have leaked");
    Ok(())
}

/// Returns the server's descriptor count, once closed connections have stopped lingering.
fn settle(server: &Process) -> Result<usize> {
    std::thread::sleep(Duration::from_secs(6));
    server.descriptor_count()
}
