//! Plays many clients against a Muster server, checks what they receive, and measures it.

mod arguments;
mod capacity;
mod compare;
mod hostile;
mod journey;
mod latencies;
mod net;
mod obstacles;
mod payload;
mod presence;
mod progress;
mod report;
mod rlink;
mod seeding;
mod spectate;
mod tally;
mod target;
mod threads;
mod usage;

use std::process::ExitCode;

use anyhow::anyhow;
use clap::Parser;

use crate::arguments::{Arguments, CommandLine, Scenario, Tool};
use crate::report::Files;
use crate::target::Target;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    if let Some(code) = target::serve_if_asked() {
        return code;
    }
    let outcome = match CommandLine::parse() {
        CommandLine { tool: Some(Tool::Compare { before, after, json }), .. } => {
            compare::run(&before, &after, json).map(|()| true)
        }
        CommandLine { run: Some(arguments), .. } => run(&arguments),
        _ => Err(anyhow!("name a scenario; --help lists them")),
    };
    match outcome {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            let error = format!("{error:#}");
            progress::note(&error);
            obstacles::advice(&error).iter().for_each(|advice| progress::note(advice));
            ExitCode::FAILURE
        }
    }
}

/// Returns whether the run was free of errors and violations.
fn run(arguments: &Arguments) -> anyhow::Result<bool> {
    arguments.check()?;
    let files = Files::create(arguments)?;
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
    files.write(&report)?;
    Ok(report.is_clean())
}
