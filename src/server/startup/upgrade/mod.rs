//! Replaces a running server with another build. `docs/upgrading.md` describes it.
//!
//! The running build, the *predecessor*, starts its *successor* as a child process, and the two
//! exchange `messages` over a `channel`. Until the successor has sent `Committed` it has touched no
//! client, so the predecessor can kill it and serve on.

mod channel;
mod messages;
mod predecessor;
mod successor;

pub use messages::Order;
pub use predecessor::Successor;
pub use successor::Predecessor;
