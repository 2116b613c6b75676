//! Measures the memory and CPU of an idle connection.

use anyhow::{Context, Result};

use crate::process::Muster;
use crate::scenarios::run;
use crate::table;

pub fn measure_connections() -> Result<()> {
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
