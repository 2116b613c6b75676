//! Tables in and out, as CSV.

mod cells;
mod export;
mod import;
mod numbers;
pub mod sheet;

pub use export::{export_accounts, export_arrivals, export_ratings};
pub use import::{import_accounts, import_ratings};
