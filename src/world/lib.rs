//! The rules that span users.

pub use muster_model::{Past, World};
