//! Carries mail between nodes, over NATS. `docs/cluster.md` describes it.
//!
//! Only `nats` does I/O, so the simulation runs the rest as it is.

mod conduit;
mod exchange;
mod link;
mod nats;

pub use conduit::{Audience, Conduit, Notice, conduit};
pub use exchange::{Exchange, Post};
pub use nats::{Bridge, Credentials, Files, ReadRecording, Settings, Status};
