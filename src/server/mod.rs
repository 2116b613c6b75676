//! The configuration, and the one place that puts the parts together.

mod assembly;
mod certificate;
mod config;
mod control;
mod courier;
mod discovery;
mod errands;
mod fronts;
mod game_certificate;
mod handover;
mod home;
mod lanes;
mod launch;
mod library;
mod plan;
mod plant;
mod shard;
mod storage;

pub use assembly::{Surroundings, assemble};
pub use certificate::self_signed;
pub use config::{Config, ConfigError};
pub use control::Control;
pub use game_certificate::{GameCertificates, export as export_relay_certificate};
pub use handover::Handover;
pub use launch::{Launch, Ready, Server};
pub use shard::ServerShard;
