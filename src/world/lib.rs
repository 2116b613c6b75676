//! The rules that span users: logins, chat, parties, lobbies, matchmaking and results. This crate
//! does no I/O and knows no protocol.
//!
//! The [`World`] takes inputs and time, and leaves outputs. It is made of *areas*, one module each:
//!
//! - An area's state is a struct with private fields, which only that area's functions can change.
//! - An area's `Scope` trait lists the areas that it may use. Its functions are generic over that
//!   trait, so the compiler refuses anything else, and refuses a circle. An area with no state of
//!   its own imports the `Scope` of the highest area that it needs.
//! - An area tells those above it by emitting an `Event`, which `world.rs` routes.
//!
//! `docs/contributing.md` walks through adding a command or a piece of state.

mod accounts;
mod adverts;
mod auth;
mod bans;
mod chat;
mod complaints;
mod context;
mod continuity;
mod expiry;
mod listeners;
mod lobbies;
mod matchmaking;
mod nodes;
mod operator;
mod parties;
mod penalties;
mod pools;
mod presence;
mod profiles;
mod ratings;
mod recordings;
mod recovery;
mod results;
mod rooms;
mod services;
mod sessions;
mod social;
mod spectators;
mod store;
mod telemetry;
mod throttle;
mod world;

pub use continuity::{Mirror, MirrorUpdate, Snapshot};
pub use world::World;
