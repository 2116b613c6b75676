//! Plays many clients against a Muster server, checks what they receive, and measures it.

mod arguments;
mod capacity;
mod crowd;
mod hostile;
mod journey;
mod ledger;
mod net;
mod payload;
mod play;
mod player;
mod presence;
mod probe;
mod progress;
mod recovery;
mod report;
mod rlink;
mod seeding;
mod spectate;
mod tally;
mod target;

use std::process::ExitCode;

use clap::Parser;

use crate::arguments::{Arguments, Scenario};
use crate::target::Target;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    if let Some(code) = target::serve_if_asked() {
        return code;
    }
    match run(&Arguments::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("muster-loadgen: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Returns whether the run was free of errors and violations.
fn run(arguments: &Arguments) -> anyhow::Result<bool> {
    muster_engine::raise_descriptor_limit();
    let target = || Target::open(arguments);
    let report = match arguments.scenario {
        Scenario::Matrix | Scenario::Journey => journey::run(arguments, &target()?),
        Scenario::Hostile => hostile::run(arguments),
        Scenario::Capacity => capacity::find(arguments),
        Scenario::Presence => presence::hold(arguments, &target()?),
        Scenario::Reconnect => presence::reconnect(arguments, &target()?),
        Scenario::Commands => presence::command(arguments, &target()?),
        Scenario::Rlink => rlink::run(arguments, &target()?),
        Scenario::Spectate => spectate::run(arguments, &target()?),
    }?;
    report.print(arguments.json)?;
    Ok(report.is_clean())
}
