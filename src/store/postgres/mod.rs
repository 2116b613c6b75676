//! The PostgreSQL backend. Every call blocks, so none may run on a shard or in an async task.

mod address;
mod dialect;
mod migration;
mod register;
mod schema;
mod session;
mod tls;
mod writer;

pub use self::address::{check_url, hide_password};
pub(super) use self::dialect::Cell;
pub use self::migration::migrate;
pub use self::register::{Enrolment, Register, Roll};
pub(super) use self::session::Session;
pub(super) use self::writer::Writer;
