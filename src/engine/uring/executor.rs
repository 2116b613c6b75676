//! Runs a shard's loop inside glommio, which parks it when it is idle.

use std::io;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::time::Duration;

use futures_lite::FutureExt;
use glommio::io::PollableFd;
use glommio::timer::Timer;
use glommio::{LocalExecutor, LocalExecutorBuilder};

use super::{RingSizes, Uring};
use crate::driver::{Driver, Next, ShardLoop};
use crate::shard::{Shard, earliest};
use crate::sockets::ShardSockets;
use crate::waker::Waker;

/// Parking in glommio costs about three times as much as waiting on our own ring, so a shard parks
/// only after this long without an event.
const PARK_AFTER: Duration = Duration::from_millis(100);
/// glommio 0.12 can park while a task is runnable. A timer bounds the harm.
const PARK_MAX: Duration = Duration::from_secs(1);
/// glommio's minimum. Its default of 10 MiB is more than an ordinary user may lock.
const FILE_BUFFER_BYTES: usize = 64 * 1024;
const GLOMMIO_RING_DEPTH: usize = 16;

/// A glommio executor with the ring that it will drive. Both belong to the creating thread.
pub struct UringExecutor {
    driver: Uring,
    executor: LocalExecutor,
}

impl UringExecutor {
    pub fn new(sockets: Arc<ShardSockets>, waker: &Waker, sizes: RingSizes) -> io::Result<Self> {
        // Our ring is built first, because its errors name the cause and glommio's do not.
        let driver = Uring::new(sockets, waker, sizes)?;
        let executor = LocalExecutorBuilder::default()
            .io_memory(FILE_BUFFER_BYTES)
            .ring_depth(GLOMMIO_RING_DEPTH)
            .make()?;
        Ok(Self { driver, executor })
    }

    pub fn run(self, shard: &mut ShardLoop<impl Shard>) -> io::Result<()> {
        let Self { mut driver, executor } = self;
        executor.run(async {
            let ring = PollableFd::new(driver.ring.as_raw_fd())?;
            while let Next::Wait(deadline) = shard.before_wait(&mut driver) {
                let (now, park_at) = (shard.io.now, shard.active_at + PARK_AFTER);
                let wake_to_park = (!shard.io.is_halted()).then_some(park_at);
                let mut has_events = driver.wait(earliest([deadline, wake_to_park]))?;
                let rest = deadline.map_or(PARK_MAX, |deadline| (deadline - now).min(PARK_MAX));
                let is_idle =
                    park_at <= now && !shard.io.is_halted() && driver.completions.is_empty();
                if is_idle && !rest.is_zero() {
                    let timer = async {
                        Timer::new(rest).await;
                        Ok(())
                    };
                    ring.readable().or(timer).await?;
                    has_events = driver.wait(Some(now))?;
                }
                // The shard is the executor's only task, so it never needs to yield.
                shard.after_wait(&mut driver, has_events);
            }
            Ok(())
        })
    }
}
