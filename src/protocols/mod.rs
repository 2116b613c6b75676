//! Each protocol translates its wire to and from the domain. None imports another.

pub mod angen;
mod front;
mod lines;
pub mod matrix;
pub mod relay;
mod room_address;
pub mod spring;

pub use front::{Context, Front};
pub use lines::{Gate, LineFront, LineLimits};
pub use room_address::RoomAddress;
