//! VTOL VR's live view: producers stream lobbies, and viewers watch them or their replays.
//! `docs/liveview.md` describes it.
//!
//! A lobby belongs to one shard, chosen by its id (`source`). That shard encodes each batch once,
//! and sends it once to each shard that holds spectators (`viewers`).

mod assets;
mod downloads;
mod files;
mod handler;
mod http;
mod mail;
mod owners;
mod registration;
mod responses;
mod rpcs;
mod services;
mod settings;
mod source;
mod taps;
mod tokens;
mod viewers;

pub use super::recordings::{Entry, RecordingStore};
pub use handler::{Listings, LiveView};
pub use settings::LiveViewConfig as Config;
pub use taps::{Piece, Tap, TapRefusal, TimedState};
