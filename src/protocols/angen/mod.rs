//! The Angen JSON protocol. See `docs/angen.md`.

mod answers;
mod api;
mod api_orders;
mod commands;
mod config;
mod dialect;
mod frame;
mod messages;
mod orders;
mod pushes;
mod ranked;
mod schema;
mod types;

pub use config::AngenConfig as Config;
pub use schema::schema;
