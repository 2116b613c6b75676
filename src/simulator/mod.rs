//! Runs Muster's matchmaking pool, and other servers' policies, on the same arrivals in virtual time.

mod arrivals;
mod baselines;
mod chart;
mod comparison;
mod hours;
mod matchmaker;
mod random;
mod recording;
mod replay;
mod study;
mod summary;
pub mod svg;
mod tables;

pub use arrivals::{Arrival, Arrivals, Synthetic};
pub use baselines::Baseline;
pub use chart::chart;
pub use comparison::{Cell, Comparison};
pub use hours::{Hour, by_hour};
pub use recording::Recording;
pub use replay::{Contender, TicketOutcome, replay};
pub use study::Study;
pub use summary::Summary;
