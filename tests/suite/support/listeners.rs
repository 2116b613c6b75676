//! The indices of a simulated shard's listeners, when all are open.

pub const SPRING: usize = 0;
pub const ANGEN_PLAIN: usize = 3;
pub const ANGEN_HTTP: usize = 4;
pub const RLINK_PLAIN: usize = 6;
pub const LIVEVIEW: usize = 7;
