//! Measures the relay in rooms of eight, beside the same relay on ENet and on renet.

mod clients;
mod play;
mod servers;

use std::time::Duration;

use anyhow::Result;

use self::play::{FellBehind, Load, Session};
use self::servers::Relay;
pub use self::servers::{RENET, serve_renet};
use crate::process::Muster;
use crate::{chart, table};

const PLAYERS: usize = 1000;
const ROOM_SIZE: usize = 8;
/// The flush interval of every client, and in the comparison of every server too.
const FLUSH_INTERVAL: Duration = Duration::from_millis(10);
const ROUNDS: usize = 11;
/// Messages a second from each player.
const RATES: [u32; 7] = [1, 2, 5, 10, 20, 40, 80];

pub fn compare() -> Result<()> {
    let mut all = vec![Relay::enet()?, Relay::Renet];
    all.extend(Muster::all().into_iter().map(|muster| Relay::Muster(muster, FLUSH_INTERVAL)));
    for loss in [0.0, 0.05] {
        let results = table::alternate(ROUNDS, &mut all, |relay| {
            Session::open(relay)?.measure(Load { rate: 20, loss })
        })?;
        let better = results[0][0].with(&results[1][0], f64::max);
        table::head(&format!(
            "{}% loss | Thousand deliveries per CPU second | Times the better peer | p50, ms | p99, ms | Datagrams per delivery",
            100.0 * loss
        ));
        for (relay, [speed, p50, p99, datagrams, _]) in all.iter().zip(&results) {
            println!(
                "| {} | {speed} | {} | {p50} | {p99} | {datagrams} |",
                relay.name(),
                speed.over(&better)
            );
        }
        table::compare_drivers(
            all.iter()
                .map(Relay::name)
                .zip(&results)
                .map(|(name, [speed, ..])| (name, speed.inverse())),
        );
    }
    Ok(())
}

/// Latency against offered load. Each curve ends where the server or the generator falls behind.
pub fn plot() -> Result<()> {
    table::head(
        "`rooms.flush_millis` | Thousand deliveries a second | p50, ms | p99, ms | Share of one core, %",
    );
    let mut curves = Vec::new();
    for interval in [Duration::ZERO, FLUSH_INTERVAL] {
        let (relay, millis) =
            (Relay::Muster(Muster::all().remove(0), interval), interval.as_millis());
        let (mut session, mut points) = (Session::open(&relay)?, [Vec::new(), Vec::new()]);
        for rate in RATES {
            let offered = (PLAYERS * (ROOM_SIZE - 1)) as f64 * f64::from(rate) / 1000.0;
            let [_, p50, p99, _, share] = match session.measure(Load { rate, loss: 0.0 }) {
                Err(error) if error.is::<FellBehind>() => {
                    println!("| {millis} | {offered} | {error} | | |");
                    break;
                }
                figures => figures?,
            };
            println!("| {millis} | {offered} | {p50:.2} | {p99:.2} | {:.0} |", 100.0 * share);
            points[0].push([offered, p50]);
            points[1].push([offered, p99]);
        }
        curves.extend(
            ["p50", "p99"]
                .map(|name| format!("{name}, flush_millis = {millis}"))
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
