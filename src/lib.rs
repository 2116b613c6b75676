//! Muster is a server for the online side of games. Most people run its binary, `muster`.
//!
//! As a library it offers [`matrix`]: a reliable-UDP server for your own game logic.

pub mod matrix;

mod admin;
mod cli;
mod cluster;
mod domain;
mod engine;
mod protocols;
mod server;
mod simulator;
mod store;
mod wire;

/// The inside, for this workspace's binaries, tests and benchmarks. Any release may change it.
#[doc(hidden)]
pub mod unstable {
    pub use crate::cli::vtgr::Packer;
    pub use crate::cli::{capture, run};

    pub mod admin {
        pub use crate::admin::*;
    }
    pub mod cluster {
        pub use crate::cluster::*;
    }
    pub mod domain {
        pub use crate::domain::*;
    }
    pub mod engine {
        pub use crate::engine::*;
    }
    pub mod protocols {
        pub use crate::protocols::*;
    }
    pub mod server {
        pub use crate::server::*;
    }
    pub mod simulator {
        pub use crate::simulator::*;
    }
    pub mod store {
        pub use crate::store::*;
    }
    pub mod wire {
        pub use crate::wire::*;
    }
}
