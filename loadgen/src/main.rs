//! Plays many clients against a Muster server, checks what they receive, and measures it.

mod arguments;
mod capacity;
mod hostile;
mod journey;
mod net;
mod payload;
mod presence;
mod progress;
mod report;
mod rlink;
mod seeding;
mod spectate;
mod tally;
mod target;
mod usage;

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
    let target = |config: fn(&_) -> _| Target::open(arguments, config);
    let report = match arguments.scenario {
        Scenario::Matrix | Scenario::Journey => {
            journey::run(arguments, &target(|_| String::new())?)
        }
        Scenario::Hostile => hostile::run(arguments),
        Scenario::Capacity => capacity::find(arguments),
        Scenario::Presence => presence::hold(arguments, &target(|_| String::new())?),
        Scenario::Reconnect => presence::reconnect(arguments, &target(|_| String::new())?),
        Scenario::Commands => {
            presence::command(arguments, &target(|_| presence::COMMANDS_CONFIG.to_owned())?)
        }
        Scenario::Rlink => rlink::run(arguments, &target(|_| rlink::SERVER_CONFIG.to_owned())?),
        Scenario::Spectate => spectate::run(arguments, &target(spectate::server_config)?),
    }?;
    report.print(arguments.json)?;
    Ok(report.is_clean())
}
