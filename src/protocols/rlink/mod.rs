//! RLink, the backend of Age of Empires II: Definitive Edition. See `docs/rlink.md`.
//!
//! A session belongs to the shard that took its login, and the world sees it as one connection. Its
//! requests and its WebSocket may arrive on any shard, which forwards them.

mod catalogues;
mod certificates;
mod cloud;
mod config;
mod discovery;
mod handler;
mod launcher;
mod mail;
mod outbox;
mod params;
mod pushes;
mod reachable_nodes;
mod records;
mod registration;
mod relay_probes;
mod resume;
mod route_context;
mod routes;
mod row;
mod sessions;
mod settings;
mod sockets;

pub use certificates::{export_relay_certificate, load_certificate};
pub use config::RlinkConfig as Config;
