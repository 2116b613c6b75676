//! The Spring lobby protocol, with Teiserver's extensions. See `docs/spring.md`.

mod accounts;
mod bulletin;
mod dialect;
mod line;
mod matchmaking;
mod roster;
mod session;
mod text;

pub use dialect::{Settings, Spring};
