//! Each protocol translates its wire to and from the domain. None imports another, but for the
//! transports: `lines`, `matrix` and `web`.

pub mod angen;
mod front;
mod gate;
mod lines;
pub mod liveview;
pub mod relay;
pub mod rlink;
mod room_address;
pub mod spring;
pub mod web;

pub use front::{Context, Front};
pub use gate::Gate;
pub use lines::{LineFront, LineLimits};
pub use room_address::RoomAddress;
