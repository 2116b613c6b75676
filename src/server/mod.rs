//! The configuration, and the one place that puts the parts together.

mod assembly;
mod certificate;
mod config;
mod control;
mod copies;
mod courier;
mod discovery;
mod enrolment;
mod errands;
mod fronts;
mod game_certificate;
mod held;
mod home;
mod home_slot;
mod keeper;
mod lanes;
mod launch;
mod layout;
mod library;
mod listening;
mod members;
mod plan;
mod plant;
mod private_file;
mod rehearsal;
mod relay_probes;
mod resumption;
mod succession;

mod shard;
mod storage;
mod uplink;
mod wiring;

pub use assembly::{Assembly, Membership, Role, Surroundings, assemble};
pub use certificate::self_signed;
pub use config::{Config, ConfigError, Exposure, Protocol};
pub use control::Control;
pub use game_certificate::{GameCertificates, export as export_relay_certificate};
pub use launch::{Launch, Ready, Server};
pub use layout::Layout;
pub use rehearsal::rehearse;
pub use resumption::Resumption;
pub use shard::ServerShard;
