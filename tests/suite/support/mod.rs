pub mod angen;
pub mod cluster;
pub mod live;
pub mod mesh;
pub mod network;
pub mod postgres;
pub mod process;
pub mod schemas;
pub mod simulated;
pub mod skips;

use std::time::Duration;

pub const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// Spaces are ignored.
pub fn bytes(text: &str) -> Vec<u8> {
    hex::decode(text.replace(' ', "")).unwrap()
}

pub fn seed_count(default: u64) -> u64 {
    std::env::var("MUSTER_SEEDS").map_or(default, |count| count.parse().unwrap())
}

/// For what another process or thread brings about.
#[track_caller]
pub fn until(mut holds: impl FnMut() -> bool) {
    let deadline = std::time::Instant::now() + live::PATIENCE;
    while !holds() {
        assert!(std::time::Instant::now() < deadline, "it never came about");
        std::thread::park_timeout(millis(5));
    }
}
