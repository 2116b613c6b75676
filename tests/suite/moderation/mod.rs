//! Reports, sanctions and channels, and who may order what.

mod bans;
mod channels;
mod log;
mod mutes;
mod reports;
mod rights;

use muster_model::{PlayerHistory, PlayerOrder, Reply};

use crate::support::simulated::{Line, Simulated};

fn online<const N: usize>(config: &str, names: [&str; N]) -> (Simulated, [Line; N]) {
    let mut simulated =
        Simulated::seeded(&format!("spring.silence_seconds = 3600\n{config}"), &names);
    let lines = names.map(|name| simulated.log_in_by_token(name));
    simulated.settle_in(lines);
    (simulated, lines)
}

fn history(simulated: &mut Simulated, name: &str) -> PlayerHistory {
    let Ok(Reply::PlayerHistory(history)) = simulated.order(name, PlayerOrder::History) else {
        panic!()
    };
    *history
}

const OPEN_BATTLE: &str = "OPENBATTLE 0 0 * 8452 16 -123 0 -456 Spring\t105\tDelta\tTitle\tGame";

/// Returns the battle's number.
fn open_battle(simulated: &mut Simulated, host: Line) -> String {
    let lines = simulated.ask(host, OPEN_BATTLE);
    lines.iter().find_map(|line| line.strip_prefix("OPENBATTLE ")).unwrap().to_owned()
}
