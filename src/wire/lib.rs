//! Wire formats and their state machines. They take bytes and the time, return events and bytes,
//! and do no I/O, so servers and clients on any system can share them.
//!
//! Without the feature `full` there is only what a Matrix server or a client needs.

pub mod lines;
pub mod matrix;
pub mod rate_limit;
pub mod room;

#[cfg(feature = "full")]
pub mod http;
#[cfg(feature = "full")]
pub mod impairment;
#[cfg(feature = "full")]
pub mod table;
#[cfg(feature = "full")]
pub mod text;
#[cfg(feature = "full")]
pub mod vtgr;
#[cfg(feature = "full")]
pub mod websocket;
