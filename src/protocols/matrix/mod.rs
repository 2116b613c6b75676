//! A Matrix server for one shard. A [`Game`] supplies the logic behind it.

mod endpoint;
mod game;
mod peers;
mod pokes;

pub use endpoint::{Endpoint, STEERING, Settings};
pub use game::Game;
pub use peers::{PeerId, Peers};
