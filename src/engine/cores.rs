use std::io;
use std::num::NonZeroUsize;

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use super::waker::Waker;

/// The CPU and the waker of each shard.
#[derive(Debug)]
pub struct Cores {
    pub(super) cpus: Vec<usize>,
    wakers: Vec<Waker>,
}

impl Cores {
    /// Takes `count` CPUs from the process's set: by default, all that its quota can keep busy.
    pub fn claim(count: Option<NonZeroUsize>) -> io::Result<Self> {
        let allowed = sched_getaffinity(None)?;
        let allowed = Vec::from_iter((0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)));
        let count = count.map_or_else(std::thread::available_parallelism, Ok)?.get();
        if count > allowed.len() {
            tracing::warn!(
                "{count} shards will share the {} CPUs that this process may use",
                allowed.len()
            );
        }
        Ok(Self {
            cpus: allowed.into_iter().cycle().take(count).collect(),
            wakers: (0..count).map(|_| Waker::new()).collect::<io::Result<_>>()?,
        })
    }

    pub fn count(&self) -> usize {
        self.cpus.len()
    }

    pub fn wakers(&self) -> &[Waker] {
        &self.wakers
    }
}

pub(super) fn pin_this_thread(cpu: usize) -> io::Result<()> {
    let mut set = CpuSet::new();
    set.set(cpu);
    Ok(sched_setaffinity(None, &set)?)
}
