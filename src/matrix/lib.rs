//! A Matrix (Firefall reliable UDP) server with your own game logic behind it.
//!
//! ```no_run
#![doc = include_str!("examples/matrix_chat.rs")]
//! ```

mod endpoint;
mod game;
mod peers;
mod pokes;
#[cfg(feature = "saving")]
mod saving;
mod schedule;
mod sealing;
mod server;

// Hidden from the documentation: only the Muster server uses these, and any release may change them.
pub use endpoint::{Endpoint, EndpointConfig, STEERING};
pub use game::Game;
pub use muster_engine::IoMode;
pub use muster_wire::matrix::{Build, Channel, Departure, Login, MessageKind, SendError, Zone};
pub use peers::{PeerId, Peers};
#[cfg(feature = "saving")]
pub use saving::SavedPeer;
pub use server::{Builder, Server};
