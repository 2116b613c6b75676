//! The one place that joins the parts into a server.
//!
//! Each folder imports only those after it: `startup`, `shard`, `cluster`, `config`.

pub mod cluster;
mod config;
mod mailer;
mod shard;
mod startup;

pub use crate::protocols::Protocol;
pub use cluster::{HomeControl, Membership};
pub use config::{Config, ConfigError, Exposure};
pub use shard::{Control, ResumeState, ServerShard};
pub use startup::{
    Assembly, Launch, Layout, NodeParameters, Order, Predecessor, Ready, Role, Server, Successor,
    UpgradeRequest, assemble, preflight, self_signed,
};
