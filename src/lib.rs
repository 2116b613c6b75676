//! Muster is a server for the online side of games. Most people run its binary, `muster`.
//!
//! As a library it offers [`matrix`]: a reliable-UDP server for your own game logic. The crate
//! `muster-matrix` is the same, without the rest of Muster.

#[doc(inline)]
pub use muster_matrix as matrix;

// Public for this workspace's binaries, tests and benchmarks. Any release may change them.
#[doc(hidden)]
pub mod admin;
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod protocols;
#[doc(hidden)]
pub mod server;
#[doc(hidden)]
pub mod simulator;
#[doc(hidden)]
pub mod store;

mod outbound_tls;
