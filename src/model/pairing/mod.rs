//! Decides who plays whom. `docs/simulator.md` gives the rules and measures them.

mod balance;
mod best_fit;
mod entry;
mod first_fit;
mod lineup;
mod outlook;
mod packing;
mod pool;
mod search;
mod steering;
mod ticket;
mod traffic;
mod tuning;
mod version_index;
mod window;

pub use pool::{Estimates, Pool};
pub use ticket::*;
pub use tuning::{PRICES, Policy, Tuning};

/// Microseconds. Points in time count from the pool's creation.
type Micros = i64;

const SECOND: Micros = 1_000_000;

fn seconds(micros: Micros) -> f64 {
    micros as f64 / SECOND as f64
}
