//! Wire formats and their state machines: bytes and time in, events and bytes out. No I/O.

pub mod http;
pub mod impairment;
pub mod lines;
pub mod matrix;
pub mod room;
pub mod table;
pub mod text;
pub mod vtgr;
pub mod websocket;
