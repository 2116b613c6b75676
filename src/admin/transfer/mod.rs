//! Tables as CSV.

mod cells;
mod columns;
mod numbers;
mod sheet;

pub use cells::defuse;
pub use columns::{Fault, read_accounts, read_ratings};
