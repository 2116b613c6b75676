//! VTOL VR's live view: producers stream lobbies, and viewers watch them or their replays.
//! `docs/liveview.md` describes it.
//!
//! A lobby belongs to one shard, chosen by its id (`source`). That shard encodes each batch once,
//! and sends it once to each shard that holds spectators (`viewers`).

mod abroad;
mod assets;
mod downloads;
mod files;
mod http;
mod library;
mod mail;
mod rpcs;
mod services;
mod settings;
mod site;
mod source;
mod taps;
mod tokens;
mod viewers;

pub use library::{Entry, Library, Take};
pub use mail::{Down, Up};
pub use settings::{Producer, Settings, ViewerAge};
pub use site::{Equipment, Listings, LiveView};
pub use taps::{Piece, Tap, TapRefusal};
