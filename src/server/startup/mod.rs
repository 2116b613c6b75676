//! Starts and stops a server: opens its files, sockets and threads, and builds its shards.

mod admin_backend;
mod assembly;
mod certificate;
mod launch;
mod layout;
mod preflight;
mod recordings;
mod server;
mod shards;
mod sockets;
mod spool_replay;
mod storage;
mod upgrade;
mod xdp;

pub use admin_backend::UpgradeRequest;
pub use assembly::{Assembly, NodeParameters, Role, assemble};
pub use certificate::self_signed;
pub use launch::{Launch, Ready};
pub use layout::Layout;
pub use preflight::preflight;
pub use server::Server;
pub use upgrade::{Order, Predecessor, Successor};
