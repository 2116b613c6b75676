//! VTOL VR's live view: producers stream lobbies, and viewers watch them or their replays.
//! `docs/liveview.md` describes it.
//!
//! A lobby belongs to one shard, chosen by its id (`source`). That shard encodes each batch once,
//! and sends it once to each shard that holds spectators (`viewers`).

mod abroad;
mod downloads;
mod files;
mod home;
mod http;
mod library;
mod mail;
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

use crate::wire::vtgr::{Rpc, Value};

fn rpc(
    class: &str,
    method: &str,
    id: Option<&str>,
    args: impl IntoIterator<Item = serde_json::Value>,
) -> Rpc {
    Rpc {
        class_name: class.to_owned(),
        method: method.to_owned(),
        args: args.into_iter().map(Value::from).collect(),
        id: id.map(str::to_owned),
        timestamp: None,
    }
}

fn json_text(rpc: &Rpc) -> String {
    serde_json::to_string(rpc).expect("every key is a string")
}
