//! HTTP/1.1 for a server (RFC 9112). A request is parsed in place, and borrows the buffer.

mod caching;
mod chunks;
mod form;
mod range;
mod request;
mod response;

pub use caching::Negotiation;
pub use form::Form;
pub use range::ByteRange;
pub use request::{Head, Limits, Parsed, Parser, Request};
pub use response::{Dates, Framing, Response, Status, write_chunk};
