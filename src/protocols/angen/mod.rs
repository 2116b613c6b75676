//! The Angen JSON protocol. See `docs/angen.md`.

mod answers;
mod api;
mod api_orders;
mod commands;
mod config;
mod dialect;
mod frame;
mod messages;
mod moderation;
mod orders;
mod origins;
mod pushes;
mod ranked;
mod room_sockets;
mod schema;
mod types;
mod web_front;

pub use config::AngenConfig as Config;
pub use schema::schema;
