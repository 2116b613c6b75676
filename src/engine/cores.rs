//! Assigns CPUs to the shards, and keeps other threads off those that are reserved.

use std::io;
use std::num::NonZeroUsize;
use std::sync::OnceLock;

use rustix::thread::{CpuSet, Pid, sched_setaffinity};

use super::cpu_list::CpuList;
use super::waker::Waker;

/// The CPUs for all threads other than shards, once `Cores::reserve` has run.
static SPARE_CPUS: OnceLock<CpuSet> = OnceLock::new();

/// The CPU and the waker of each shard.
#[derive(Debug)]
pub struct Cores {
    pub(super) cpus: Vec<usize>,
    wakers: Vec<Waker>,
}

impl Cores {
    /// Takes `count` CPUs from the process's set: by default, all that its quota can keep busy.
    pub fn claim(count: Option<NonZeroUsize>) -> io::Result<Self> {
        let allowed = CpuList::allowed()?;
        let count = count.map_or_else(std::thread::available_parallelism, Ok)?.get();
        if count > allowed.len() {
            tracing::warn!(
                "{count} shards will share the {} CPUs that this process may use",
                allowed.len()
            );
        }
        Self::on(allowed.iter().cycle().take(count).collect())
    }

    /// Makes one shard for each of `cpus`, and moves the process's other threads to any remaining
    /// CPUs.
    pub fn reserve(cpus: &CpuList) -> io::Result<Self> {
        check_pinning(cpus)?;
        let spare = CpuList::allowed()?.without(cpus);
        if !spare.is_empty() {
            let spare = SPARE_CPUS.get_or_init(|| spare.to_set());
            for thread in std::fs::read_dir("/proc/self/task")? {
                let id = thread?.file_name().to_str().and_then(|id| id.parse().ok());
                // The thread may have ended since it was listed.
                let _ = sched_setaffinity(id.and_then(Pid::from_raw), spare);
            }
        }
        Self::on(cpus.iter().collect())
    }

    fn on(cpus: Vec<usize>) -> io::Result<Self> {
        Ok(Self { wakers: cpus.iter().map(|_| Waker::new()).collect::<io::Result<_>>()?, cpus })
    }

    pub fn count(&self) -> usize {
        self.cpus.len()
    }

    pub fn wakers(&self) -> &[Waker] {
        &self.wakers
    }
}

/// Tries pinning a thread to each CPU. An isolated CPU is in no process's set, but still accepts one.
pub fn check_pinning(cpus: &CpuList) -> io::Result<()> {
    let refused = || CpuList::from_iter(cpus.iter().filter(|&cpu| pin_this_thread(cpu).is_err()));
    let refused = std::thread::scope(|scope| scope.spawn(refused).join()).expect("it cannot panic");
    if refused.is_empty() {
        return Ok(());
    }
    Err(io::Error::other(format!("CPU {refused} is absent, offline or outside this cpuset")))
}

pub(super) fn pin_this_thread(cpu: usize) -> io::Result<()> {
    Ok(sched_setaffinity(None, &CpuList::from_iter([cpu]).to_set())?)
}

/// A thread that a shard starts would otherwise inherit the shard's CPU.
pub(super) fn leave_reserved_cpus() {
    if let Some(spare) = SPARE_CPUS.get() {
        // If the kernel refuses, only latency suffers.
        let _ = sched_setaffinity(None, spare);
    }
}
