//! How the cost of a ladder grows with its players.

use std::hint::black_box;
use std::time::Instant;

use muster::server::Config;
use muster_model::{Ladder, Standing, UserId};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROUNDS: u32 = 100_000;

fn micros_each(mut work: impl FnMut()) -> f64 {
    let began = Instant::now();
    (0..ROUNDS).for_each(|_| work());
    began.elapsed().as_secs_f64() * 1e6 / f64::from(ROUNDS)
}

fn resident_mebibytes() -> f64 {
    let status = std::fs::read_to_string("/proc/self/statm").unwrap();
    let pages: f64 = status.split(' ').nth(1).unwrap().parse().unwrap();
    pages * rustix::param::page_size() as f64 / f64::from(1 << 20)
}

fn main() {
    let rules = Config::default().ladder_rules().remove(0);
    let standing = || Standing { wins: 10, ..Standing::new(1, 50.0 * fastrand::f64(), 2.0) };
    println!(
        "| Players | Rank, µs | Page of 100, µs | Change, µs | Memory, MiB |\n|---|---|---|---|---|"
    );
    for players in [10_000, 100_000, 1_000_000] {
        let (before, anyone) = (resident_mebibytes(), || UserId(fastrand::u32(..players)));
        let standings = (0..players).map(|user| (UserId(user), standing())).collect();
        let mut ladder = Ladder::new(rules.clone(), 1, standings);
        let memory = resident_mebibytes() - before;
        let rank = micros_each(|| _ = black_box(ladder.look_up(anyone())));
        let page = micros_each(|| _ = black_box(ladder.page(anyone().0 as usize, 100)));
        let change = micros_each(|| ladder.set(anyone(), Some(standing())));
        println!("| {players} | {rank:.2} | {page:.1} | {change:.2} | {memory:.0} |");
    }
}
