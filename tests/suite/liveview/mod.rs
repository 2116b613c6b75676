//! The live view. Messages are written out here as the protocol gives them.

mod access;
mod assets;
pub mod bench;
mod cookies;
mod disk;
mod replays;
mod rooms;
mod scenes;
mod streams;
mod taps;
