//! Match rooms, over Matrix or a front's connections. `docs/rooms.md` describes their messages.
//!
//! A room lives on one shard. Its members' connections are usually there too, but may be on any.
//! Messages go up to the room, which gives them one order, and come down once for each shard that
//! has a receiver.

pub mod config;
mod fanout;
mod mail;
mod members;
mod rooms;

pub use members::Relay;
pub use rooms::Deliveries;
