//! `muster doctor`: finds what on this host would hold a server back, and prints remedies. It
//! changes nothing.

mod cpus;
mod finding;
mod host;
mod interrupts;
mod limits;
mod network;
mod uring;
mod xdp;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, ensure};

use self::finding::{Finding, Status};
use self::host::Host;
use crate::server::Config;
use muster_engine::{CpuList, StartError, XdpError};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The server's configuration, for its ports and limits
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The list that `serve --cpus` will be given
    #[arg(long, value_name = "LIST")]
    cpus: Option<CpuList>,
    /// The interface that `serve --xdp` will be given
    #[arg(long, value_name = "INTERFACE")]
    xdp: Option<String>,
    /// Print one JSON object in place of the table
    #[arg(long)]
    json: bool,
}

/// How the server would run.
struct Plan {
    config: Config,
    allowed_cpus: CpuList,
    shard_cpus: CpuList,
    /// Whether `--cpus` chose `shard_cpus`.
    is_reserved: bool,
    xdp: Option<String>,
}

/// The results of trying things on the running kernel, which no file in `/proc` predicts.
struct Probes {
    uring: Result<(), StartError>,
    pinning: std::io::Result<()>,
    xdp: Result<usize, XdpError>,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<()> {
    let allowed_cpus = CpuList::allowed().context("cannot read this process's CPU set")?;
    let default_cpus = allowed_cpus.iter().take(std::thread::available_parallelism()?.get());
    let plan = Plan {
        config: crate::server::Config::load(arguments.config.as_deref())?,
        shard_cpus: arguments.cpus.clone().unwrap_or(default_cpus.collect()),
        is_reserved: arguments.cpus.is_some(),
        xdp: arguments.xdp.clone(),
        allowed_cpus,
    };
    let shards = NonZeroUsize::new(plan.shard_cpus.len()).unwrap_or(NonZeroUsize::MIN);
    let probes = Probes {
        uring: muster_engine::try_uring(shards),
        pinning: muster_engine::check_pinning(&plan.shard_cpus),
        xdp: xdp::probe(&plan),
    };
    let findings = examine(&Host::at("/"), &plan, &probes);
    if arguments.json {
        super::print(&format!("{:#}", serde_json::json!({ "checks": findings })))?;
    } else {
        super::print(&String::from_iter(findings.iter().map(Finding::to_string)))?;
    }
    let can_start = findings.iter().all(|finding| finding.status != Status::Fail);
    ensure!(can_start, "a server would not start like this");
    Ok(())
}

fn examine(host: &Host, plan: &Plan, probes: &Probes) -> Vec<Finding> {
    let results = [
        ("io_uring", uring::check(host, &probes.uring)),
        ("memlock", limits::locked_memory(host, plan)),
        ("open_files", limits::open_files(host, plan)),
        ("socket_buffers", network::socket_buffers(host)),
        ("listen_backlog", network::listen_backlog(host)),
        ("rlink_port", network::rlink_port(host, plan)),
        ("cpu_governor", cpus::governor(host, plan)),
        ("cpu_affinity", cpus::affinity(host, plan, &probes.pinning)),
        ("interrupts", interrupts::check(host, plan)),
        ("xdp", xdp::check(plan, &probes.xdp)),
    ];
    results.into_iter().map(|(name, result)| Finding::new(name, result)).collect()
}

#[cfg(test)]
mod tests;
