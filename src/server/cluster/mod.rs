//! Joins nodes into a cluster, elects the home, and carries mail to and from it. See
//! `docs/cluster.md`. A server on its own uses the same lanes, as a cluster of one.
//!
//! `exchange` and `link` do no I/O, so the simulation runs them unchanged.

pub(super) mod enrolment;
mod exchange;
pub(super) mod home_lanes;
pub(super) mod home_link;
pub(super) mod lease_holder;
mod link;
pub(super) mod nats;
pub(super) mod node_table;
pub(super) mod pending_commands;
pub(super) mod recording_cache;
pub(super) mod registration;

pub use enrolment::Membership;
pub use exchange::{Exchange, VERSION as EXCHANGE_VERSION};
pub use lease_holder::HomeControl;
