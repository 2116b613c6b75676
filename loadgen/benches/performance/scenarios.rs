//! Runs the load generator's scenarios as child processes.

use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::process::{Process, cpus};

pub const PRODUCER_PASSWORD: &str = "a producer's password";

/// Returns the scenario's report, or an error if it had any error or violation. Without `server`,
/// it starts its own.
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
