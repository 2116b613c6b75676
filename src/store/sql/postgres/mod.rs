//! A blocking connection to PostgreSQL. No call may run on a shard or in an async task.

mod address;
mod dialect;
mod hosts;
mod session;

pub use self::address::{Address, check_url, hide_password};
pub use self::dialect::Cell;
pub use self::session::Session;
