//! The Spring lobby protocol, with Teiserver's extensions. See `docs/spring.md`.

mod accounts;
mod autohost;
mod battle_commands;
mod battle_lines;
mod battle_status;
mod broadcast_log;
mod chat;
mod config;
mod coordinator;
mod coordinator_notices;
mod dialect;
mod host_address;
mod line;
mod matchmaking;
mod moderation;
mod parties;
mod queue_extensions;
mod ratings;
mod roster;
mod self_service;
mod session;
mod skill_service;
mod social;
mod social_extensions;
mod text;

pub use config::SpringConfig as Config;
