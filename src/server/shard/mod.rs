//! What runs on each core, and the handle by which other threads control it.

pub(super) mod active_config;
mod control;
pub(super) mod event_loop;
mod failover;
pub(super) mod home;
mod home_slot;
mod proxied;
mod resume;
mod upgrade;

pub use control::Control;
pub(super) use event_loop::OpenListener;
pub use event_loop::ServerShard;
pub use resume::ResumeState;
