//! Measures the relay in rooms of eight, beside the same relay on ENet and on renet.

mod clients;
mod play;
mod renet;
mod servers;

use std::time::Duration;

use anyhow::{Result, ensure};

use self::play::{FellBehind, Load, Session};
pub use self::renet::{ENCRYPTED_RENET, RENET, serve_renet};
use self::servers::{Clients, Relay, Site};
use crate::process::Muster;
use crate::veth::Veth;
use crate::{chart, table};

const PLAYERS: usize = 1000;
const LOOPBACK: Site = Site { players: PLAYERS, veth: None };
/// One CPU cannot run 1,000 of ENet's or renet's clients. It would skip some of their flushes, and so
/// spare their servers the acks.
const PLAYERS_BESIDE_PEERS: usize = 400;
const ROOM_SIZE: usize = 8;
/// The flush interval of every client, and in the comparison of every server too.
const FLUSH_INTERVAL: Duration = Duration::from_millis(10);
/// Messages a second from each player.
const RATES: [u32; 7] = [1, 2, 5, 10, 20, 40, 80];
/// Messages a second from each player, unless a table gives the load.
const RATE: u32 = 20;
const FLUSH_MILLIS: u64 = FLUSH_INTERVAL.as_millis() as u64;

pub fn compare() -> Result<()> {
    let flush_millis = Some(FLUSH_MILLIS);
    let mut all = vec![Relay::enet(FLUSH_MILLIS)?, Relay::Renet { is_encrypted: false }];
    all.extend(Muster::all().into_iter().map(|muster| Relay::muster(muster, flush_millis)));
    // ENet reads on while it works, which makes its p99 about that of this interval.
    all.push(Relay::muster(Muster::all().remove(0), Some(FLUSH_MILLIS - 2)));
    let mut muster = Muster::all().remove(0);
    muster.name += ", with clients that ack at once";
    all.push(Relay::Muster { muster, flush_millis, clients: Clients::AckingAtOnce });
    [0.0, 0.05].into_iter().try_for_each(|loss| {
        tabulate(&mut all, loss, Site { players: PLAYERS_BESIDE_PEERS, veth: None })
    })
}

/// What sealing costs Muster, beside what its own encryption costs renet.
pub fn compare_sealing() -> Result<()> {
    let (mut sealed, flush_millis) = (Muster::all().remove(0), Some(FLUSH_MILLIS));
    sealed.name += ", sealed";
    let pair = |flush_millis| {
        let (muster, clients) = (sealed.clone(), Clients::Sealed);
        [
            Relay::muster(Muster::all().remove(0), flush_millis),
            Relay::Muster { muster, flush_millis, clients },
        ]
    };
    let site = Site { players: PLAYERS_BESIDE_PEERS, veth: None };
    let mut all = Vec::from(pair(flush_millis));
    all.extend([false, true].map(|is_encrypted| Relay::Renet { is_encrypted }));
    tabulate(&mut all, 0.0, site)?;
    tabulate(&mut pair(flush_millis), 0.05, site)?;
    tabulate(&mut pair(None), 0.0, site)
}

/// The default settings, beside the fixed intervals that they lie between. ENet is also given the
/// interval that Muster chooses for each load.
pub fn compare_defaults() -> Result<()> {
    for (players, chosen_millis) in [(PLAYERS_BESIDE_PEERS, 2), (PLAYERS, 6)] {
        let mut all = vec![Relay::enet(0)?, Relay::enet(chosen_millis)?];
        let intervals = [None, Some(0), Some(FLUSH_MILLIS)];
        all.extend(intervals.map(|millis| Relay::muster(Muster::all().remove(0), millis)));
        tabulate(&mut all, 0.0, Site { players, veth: None })?;
    }
    Ok(())
}

pub fn compare_xdp() -> Result<()> {
    let (veth, muster) = (Veth::new()?, Muster::all().remove(0));
    let mut with_xdp = muster.quietly_with(&format!("--xdp {}", veth.server));
    with_xdp.name += ", `--xdp`";
    let mut all = vec![Relay::enet(FLUSH_MILLIS)?];
    all.extend([muster, with_xdp].map(|muster| Relay::muster(muster, Some(FLUSH_MILLIS))));
    [0.0, 0.05].into_iter().try_for_each(|loss| {
        tabulate(&mut all, loss, Site { players: PLAYERS_BESIDE_PEERS, veth: Some(&veth) })
    })
}

/// The first relay is the one that the others are compared with.
fn tabulate(all: &mut [Relay], loss: f64, site: Site) -> Result<()> {
    let results = table::alternate(table::ROUNDS, all, |relay| {
        let mut session = Session::open(relay, site)?;
        let figures = session.measure(Load { rate: RATE, loss })?;
        if let Some(veth) = site.veth.filter(|_| relay.name().contains("--xdp")) {
            let count = |parts| veth.on_server(|| session.started.server.metric(parts));
            let share = count(&["xdp_sent"])? / count(&["datagrams_total", "\"out\""])?;
            ensure!(share > 0.95, "only {share:.2} of the datagrams took AF_XDP");
        }
        Ok(figures)
    })?;
    table::head(&format!(
        "{} players, {}% loss | Sends | Thousand deliveries per CPU second | Times the first | p50, ms | p99, ms | Datagrams per delivery | Share of one core | Flushes skipped, %",
        site.players,
        100.0 * loss
    ));
    for (relay, [speed, p50, p99, datagrams, share, skipped]) in all.iter().zip(&results) {
        let (name, flushes, ratio) = (relay.name(), relay.flushes(), speed.over(&results[0][0]));
        println!(
            "| {name} | {flushes} | {speed} | {ratio} | {p50} | {p99} | {datagrams} | {share} | {skipped} |"
        );
    }
    let costs = results.iter().map(|[speed, ..]| speed.inverse());
    table::compare_drivers(all.iter().map(Relay::name).zip(costs));
    Ok(())
}

/// The same rooms on more shards, which all share the server's one CPU.
pub fn compare_shards() -> Result<()> {
    table::head(
        "Thousand deliveries a second | Sends | Shards | CPU per delivery, µs | Times one shard | Crossed, %",
    );
    for (rate, flush_millis) in [(4, None), (RATE, Some(FLUSH_MILLIS)), (RATE, None)] {
        let mut all = [1, 2, 8].map(|count| {
            let muster = Muster::all()[0].with(&format!("--cores {count}"));
            (count, Relay::muster(muster, flush_millis))
        });
        let results = table::alternate(table::ROUNDS, &mut all, |(_, relay)| {
            let mut session = Session::open(relay, LOOPBACK)?;
            let [speed, ..] = session.measure(Load { rate, loss: 0.0 })?;
            let count = |label| session.started.server.metric(&["relay_deliveries_total{", label]);
            Ok([1e3 / speed, 100.0 * count("crossed=\"yes\"")? / count("crossed=")?])
        })?;
        for ((count, relay), [cost, crossed]) in all.iter().zip(&results) {
            let (offered, flushes, ratio) =
                (offered(rate), relay.flushes(), cost.over(&results[0][0]));
            println!("| {offered} | {flushes} | {count} | {cost} | {ratio} | {crossed} |");
        }
    }
    Ok(())
}

/// In thousands of deliveries a second.
fn offered(rate: u32) -> f64 {
    (PLAYERS * (ROOM_SIZE - 1)) as f64 * f64::from(rate) / 1000.0
}

/// Latency against offered load. Each curve ends where the server or the generator falls behind.
pub fn plot() -> Result<()> {
    table::head("Sends | Thousand deliveries a second | p50, ms | p99, ms | Share of one core, %");
    let mut curves = Vec::new();
    for flush_millis in [None, Some(FLUSH_MILLIS)] {
        let relay = Relay::muster(Muster::all().remove(0), flush_millis);
        let (mut session, mut points) =
            (Session::open(&relay, LOOPBACK)?, [Vec::new(), Vec::new()]);
        let flushes = relay.flushes();
        for rate in RATES {
            let offered = offered(rate);
            let [_, p50, p99, _, share, _] = match session.measure(Load { rate, loss: 0.0 }) {
                Err(error) if error.is::<FellBehind>() => {
                    println!("| {flushes} | {offered} | {error} | | |");
                    break;
                }
                figures => figures?,
            };
            println!("| {flushes} | {offered} | {p50:.2} | {p99:.2} | {:.0} |", 100.0 * share);
            points[0].push([offered, p50]);
            points[1].push([offered, p99]);
        }
        curves.extend(
            ["p50", "p99"]
                .map(|name| format!("{name}, {}", flushes.to_lowercase()))
                .into_iter()
                .zip(points),
        );
    }
    let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/latency.svg");
    std::fs::write(
        path,
        chart::logarithmic("Thousand deliveries a second", "Sender to receiver, ms", &curves),
    )?;
    println!("\nThe chart is {path}");
    Ok(())
}
