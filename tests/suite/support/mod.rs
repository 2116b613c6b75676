pub mod angen;
pub mod certificates;
pub mod cluster;
pub mod listeners;
pub mod live;
pub mod mesh;
mod mirrors;
pub mod namespaces;
pub mod network;
pub mod postgres;
pub mod process;
pub mod proxy;
pub mod schemas;
pub mod simulated;
pub mod skips;
pub mod smtp;
pub mod tls;
pub mod upgrade;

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

/// Below those that the kernel gives out, so that it stays free while the server is down.
pub fn free_port() -> u16 {
    let is_free =
        |&port: &u16| std::net::TcpListener::bind((std::net::Ipv4Addr::LOCALHOST, port)).is_ok();
    std::iter::repeat_with(|| fastrand::u16(10_000..24_000)).find(is_free).unwrap()
}
