//! A process's CPU time and memory, from `/proc`.

use std::fs;
use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub at: Instant,
    pub cpu: Duration,
    pub resident_bytes: u64,
    pub peak_resident_bytes: u64,
}

impl Usage {
    /// `None` if there is no such process.
    pub fn of(pid: u32) -> Option<Self> {
        let cpu = cpu_time(pid)?;
        let pages = field(format!("/proc/{pid}/statm").as_ref(), 1)?;
        let resident_bytes = pages * rustix::param::page_size() as u64;
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        let peak_kib = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
        Some(Self {
            at: Instant::now(),
            cpu,
            resident_bytes,
            peak_resident_bytes: peak_kib.parse::<u64>().ok()? << 10,
        })
    }

    /// The share of one core used since `earlier`.
    pub fn load_since(self, earlier: Self) -> f64 {
        self.cpu.saturating_sub(earlier.cpu).div_duration_f64(self.at - earlier.at)
    }
}

/// The time of all the threads of a process, or that of a kernel thread.
pub fn cpu_time(pid: u32) -> Option<Duration> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).ok()?.flatten();
    let nanos = threads.filter_map(|thread| field(&thread.path().join("schedstat"), 0)).sum();
    Some(Duration::from_nanos(nanos))
}

fn field(path: &std::path::Path, index: usize) -> Option<u64> {
    fs::read_to_string(path).ok()?.split(' ').nth(index)?.parse().ok()
}
