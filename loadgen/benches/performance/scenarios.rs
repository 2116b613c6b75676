//! The load generator's scenarios, as child processes.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::process::{Muster, Process, cpus};
use crate::table;

pub const PRODUCER_PASSWORD: &str = "a producer's password";

/// Returns its report. With no `server` it starts its own. Any error or violation fails it.
pub fn run(arguments: &str, server: Option<&Process>) -> Result<Value> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_muster-loadgen"));
    command
        .args(arguments.split(' '))
        .arg("--json")
        .env("MUSTER_PRODUCER_PASSWORD", PRODUCER_PASSWORD);
    match server {
        Some(server) => command.arg("--ready-file").arg(server.ready_file()),
        None => command.arg(format!("--cpus={}", cpus().server)),
    };
    let output = command.output()?;
    let [report, log] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    ensure!(
        output.status.success(),
        "{arguments} failed: {report}{log}{}",
        server.map(Process::log).unwrap_or_default()
    );
    Ok(serde_json::from_str(&report)?)
}

pub fn weigh_connections() -> Result<()> {
    table::head("Idle connections | Driver | Bytes for each | Share of one core, %");
    for Muster { io, .. } in Muster::all().into_iter().take(2) {
        for (name, count, scenario) in [
            ("Matrix, with a heartbeat every 2.5 s", 50_000, "matrix --in-rooms 0"),
            ("Angen over TLS, with a ping every 10 s", 10_000, "presence"),
            ("Spring, likewise", 3_000, "presence --protocol spring"),
        ] {
            let cost = &run(&format!("{scenario} --players {count} --seconds 3 --io {io}"), None)?
                ["server"];
            let share = 100.0 * cost["load_cores"].as_f64().context("the report lacks the load")?;
            println!("| {count} {name} | {io} | {} | {share:.1} |", cost["bytes_per_player"]);
        }
    }
    Ok(())
}
