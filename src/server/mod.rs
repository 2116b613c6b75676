//! The configuration, and the one place that puts the parts together.

mod assembly;
mod certificate;
mod config;
mod discovery;
mod fronts;
mod game_certificate;
mod home;
mod ladder_config;
mod lanes;
mod launch;
mod library;
mod liveview_config;
mod operator;
mod queue_config;
mod rlink_config;
mod shard;

pub use assembly::{Surroundings, assemble};
pub use certificate::self_signed;
pub use config::{Config, ConfigError};
pub use game_certificate::{GameCertificates, export as export_relay_certificate};
pub use launch::{Launch, Ready, Server};
pub use operator::{Operator, send_order};
pub use shard::ServerShard;
