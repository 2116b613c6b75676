//! Measures Muster beside its peers, and prints the tables of `docs/performance.md`.
//!
//! Arguments name the parts to run. Every server is a process whose threads are all on the first
//! CPU, and the load comes from the last.

mod acks;
mod chart;
mod fan_out;
mod floods;
mod growth;
mod https;
mod lobby;
mod memory;
mod process;
mod relay;
mod round_trip;
mod scenarios;
mod seeding;
mod soak;
mod table;
mod udp;
mod upgrades;
mod veth;

use std::process::ExitCode;

use anyhow::{Result, bail};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Part = (&'static str, fn() -> Result<()>);

const PARTS: [Part; 12] = [
    ("acks", acks::compare),
    ("relay", relay::compare),
    ("relay-default", relay::compare_defaults),
    ("sealing", relay::compare_sealing),
    ("shards", relay::compare_shards),
    ("https", https::compare),
    ("fan-out", fan_out::compare),
    ("round-trip", round_trip::compare),
    ("load", relay::plot),
    ("memory", memory::measure_connections),
    ("growth", growth::compare),
    ("floods", floods::run),
];
/// These run only when they are named.
const LONG_PARTS: [Part; 4] = [
    ("xdp", relay::compare_xdp),
    ("ladder-pages", https::compare_pages),
    ("upgrades", upgrades::run),
    ("soak", soak::run),
];
/// With one of these as its first argument, this program is that server.
const PEERS: [Part; 7] = [
    (acks::URING_ECHO, acks::serve_uring_echo),
    (acks::EPOLL_ECHO, acks::serve_epoll_echo),
    (round_trip::TOKIO_ECHO, round_trip::serve_tokio_echo),
    (relay::RENET, || relay::serve_renet(false)),
    (relay::ENCRYPTED_RENET, || relay::serve_renet(true)),
    (fan_out::TUNGSTENITE, fan_out::serve_tungstenite),
    (fan_out::JOINING_TUNGSTENITE, fan_out::serve_joining_tungstenite),
];

fn main() -> Result<ExitCode> {
    let names = Vec::from_iter(std::env::args().skip(1).filter(|name| name != "--bench"));
    if names.first().is_some_and(|name| name == "serve" || name == "admin") {
        return Ok(muster::cli::run(std::env::args_os()));
    }
    muster_engine::raise_descriptor_limit();
    if let Some((_, serve)) = PEERS.iter().find(|(name, _)| names.iter().any(|own| own == name)) {
        return serve().map(|()| ExitCode::SUCCESS);
    }
    let all = || PARTS.into_iter().chain(LONG_PARTS);
    let find = |name: &String| match all().find(|part| part.0 == name) {
        Some(part) => Ok(part),
        None => bail!("there is no {name}; try {:?}", Vec::from_iter(all().map(|part| part.0))),
    };
    let parts = if names.is_empty() {
        PARTS.into()
    } else {
        Result::<Vec<_>>::from_iter(names.iter().map(find))?
    };
    process::pin(process::cpus().load)?;
    for (name, run) in parts {
        println!("\n## {name}");
        run()?;
    }
    Ok(ExitCode::SUCCESS)
}
