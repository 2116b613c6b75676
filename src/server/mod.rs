//! The configuration, and the one place that puts the parts together.

mod assembly;
mod config;
mod home;
mod lanes;
mod launch;
mod queue_config;
mod shard;

pub use assembly::{Surroundings, assemble};
pub use config::{Config, ConfigError};
pub use launch::{Launch, Ready, Server};
pub use shard::ServerShard;
