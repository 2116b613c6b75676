//! Starts and stops a server: opens its files, sockets and threads, and builds its shards.

mod admin_backend;
mod assembly;
mod certificate;
mod launch;
mod layout;
mod preflight;
mod recordings;
mod sockets;
mod spool_replay;
mod storage;
mod xdp;

pub use assembly::{Assembly, NodeParameters, Role, assemble};
pub use certificate::self_signed;
pub use launch::{Launch, Ready, Server};
pub use layout::Layout;
pub use preflight::preflight;
