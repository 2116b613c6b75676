//! Starts one pinned thread per shard, all on the same driver, and stops them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};
use std::{fmt, io};

use super::cores::{Cores, pin_this_thread};
use super::counters::Counters;
use super::driver::ShardLoop;
use super::epoll::Epoll;
use super::offload::SendOffload;
use super::shard::{Activity, Io, Shard};
use super::sockets::ShardSockets;
use super::threads::spawn_essential;
use super::uring::{LOCKED_KIB_PER_SHARD, RingSizes, UringExecutor};
use super::waker::Waker;

/// How sockets are read and written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum IoMode {
    /// io_uring where the host allows it, and otherwise epoll with a warning.
    #[default]
    Auto,
    /// io_uring, or fail to start. It needs Linux 6.0.
    Uring,
    /// epoll.
    Epoll,
}

impl fmt::Display for IoMode {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Auto => "auto",
            Self::Uring => "uring",
            Self::Epoll => "epoll",
        })
    }
}

impl std::str::FromStr for IoMode {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut modes = [Self::Auto, Self::Uring, Self::Epoll].into_iter();
        modes.find(|mode| mode.to_string() == text).ok_or("expected auto, uring or epoll")
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub io: IoMode,
    pub ring_sizes: RingSizes,
    /// A stream whose unsent output would pass this is cut off.
    pub stream_backlog_bytes: usize,
    /// How long after its last event a shard keeps looking for the next, before it sleeps.
    pub busy_poll: Duration,
    /// With which each shard starts.
    pub activity: Activity,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            io: IoMode::Auto,
            ring_sizes: RingSizes::default(),
            stream_backlog_bytes: 4 << 20,
            busy_poll: Duration::ZERO,
            activity: Activity::Full,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("io_uring is not available: {0}. To get it, {remedy}", remedy = uring_remedy(.0))]
    Uring(io::Error),
    #[error("cannot start a shard: {0}")]
    Shard(io::Error),
}

pub fn uring_remedy(error: &io::Error) -> String {
    let remedy = match error.raw_os_error() {
        Some(libc::EPERM | libc::EACCES) => {
            "set the sysctl kernel.io_uring_disabled to 0 and, in a container, allow io_uring_setup, \
             io_uring_enter and io_uring_register in the seccomp profile"
        }
        Some(libc::ENOSYS | libc::EINVAL | libc::EOPNOTSUPP) => {
            "use Linux 6.0 or later, with no seccomp filter that hides io_uring"
        }
        Some(libc::EMFILE | libc::ENFILE) => "raise the limit on open files (ulimit -n)",
        _ => &format!(
            "raise the limit on locked memory (ulimit -l) to {LOCKED_KIB_PER_SHARD} KiB per core or more"
        ),
    };
    remedy.to_owned()
}

/// The shards' threads. Dropping this stops them.
#[derive(Debug)]
pub struct Running {
    io: IoMode,
    stop_requested: Arc<AtomicBool>,
    wakers: Vec<Waker>,
    threads: Vec<JoinHandle<Counters>>,
}

impl Running {
    /// The driver in use: never `Auto`.
    pub fn io(&self) -> IoMode {
        self.io
    }

    /// Stops the shards and returns the sum of their counters.
    pub fn stop(&mut self) -> Counters {
        self.stop_requested.store(true, Ordering::Release);
        self.wakers.iter().for_each(Waker::wake);
        let mut total = Counters::default();
        for counters in self.threads.drain(..).filter_map(|thread| thread.join().ok()) {
            total.merge(&counters);
        }
        total
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop();
    }
}

enum Instruction {
    Prepare(IoMode),
    Run,
}

enum Prepared {
    Uring(Box<UringExecutor>),
    Epoll(Box<Epoll>),
}

/// Runs each shard on its core. A shard is built on its own thread, and so need not be `Send`.
pub fn start<S: Shard>(
    cores: &Cores,
    options: Options,
    shards: impl IntoIterator<Item = (ShardSockets, impl FnOnce(Instant) -> S + Send + 'static)>,
) -> Result<Running, StartError> {
    start_with_offloads(cores, options, shards, Vec::new())
}

/// Like [`start`], and hands out `offloads` in order to the shards that have a UDP socket.
pub fn start_with_offloads<S: Shard>(
    cores: &Cores,
    options: Options,
    shards: impl IntoIterator<Item = (ShardSockets, impl FnOnce(Instant) -> S + Send + 'static)>,
    offloads: Vec<Box<dyn SendOffload>>,
) -> Result<Running, StartError> {
    let mut offloads = offloads.into_iter();
    let mut running = Running {
        io: options.io,
        stop_requested: Arc::default(),
        wakers: cores.wakers().to_vec(),
        threads: Vec::new(),
    };
    // Declared after `running`, so that on an error these channels close before the threads are
    // joined.
    let mut instructions = Vec::new();
    let (report, reports) = mpsc::channel();
    for (index, (sockets, build)) in shards.into_iter().enumerate() {
        let (instruction, received) = mpsc::channel();
        instructions.push(instruction);
        let (cpu, waker) = (cores.cpus[index], cores.wakers()[index].clone());
        let (report, stop_requested) = (report.clone(), Arc::clone(&running.stop_requested));
        let offload = sockets.udp.as_ref().and_then(|_| offloads.next());
        let thread = spawn_essential(format!("shard-{index}"), move || {
            if let Err(error) = pin_this_thread(cpu) {
                tracing::warn!("shard {index} runs unpinned: CPU {cpu} was refused: {error}");
            }
            let Some(driver) = prepare(sockets, &waker, options, &received, &report) else {
                return Counters::default();
            };
            let mut io = Io::new(Instant::now(), SystemTime::now(), options.stream_backlog_bytes);
            io.set_activity(options.activity);
            let mut shard =
                ShardLoop::new(build(io.now), io, waker, stop_requested, options.busy_poll);
            shard.offload = offload;
            let outcome = match driver {
                Prepared::Uring(executor) => executor.run(&mut shard),
                Prepared::Epoll(epoll) => epoll.run(&mut shard),
            };
            outcome.expect("the driver can wait for events");
            shard.io.counters
        });
        running.threads.push(thread.map_err(StartError::Shard)?);
    }

    let prepare_all = |mode| {
        let told = instructions
            .iter()
            .filter(|instruction| instruction.send(Instruction::Prepare(mode)).is_ok())
            .count();
        // Reads every report, so that none is left over for the next call.
        let reports = Vec::from_iter(reports.iter().take(told));
        reports.into_iter().collect::<io::Result<()>>().map(|()| mode)
    };
    running.io = match options.io {
        IoMode::Uring => prepare_all(IoMode::Uring).map_err(StartError::Uring)?,
        IoMode::Epoll => prepare_all(IoMode::Epoll).map_err(StartError::Shard)?,
        IoMode::Auto => prepare_all(IoMode::Uring).or_else(|error| {
            tracing::warn!("using epoll, because {}", StartError::Uring(error));
            prepare_all(IoMode::Epoll).map_err(StartError::Shard)
        })?,
    };
    // These sends cannot fail, because a shard's thread ends early only by ending the process.
    instructions.iter().for_each(|instruction| drop(instruction.send(Instruction::Run)));
    Ok(running)
}

/// Builds the driver that each instruction names, until told to run. A ring must be built on its
/// own thread, and if one shard fails (locked memory can run out), all must switch to epoll.
fn prepare(
    sockets: ShardSockets,
    waker: &Waker,
    options: Options,
    instructions: &mpsc::Receiver<Instruction>,
    report: &mpsc::Sender<io::Result<()>>,
) -> Option<Prepared> {
    let sockets = Arc::new(sockets);
    let mut prepared = None;
    while let Instruction::Prepare(mode) = instructions.recv().ok()? {
        prepared = None;
        let sockets = Arc::clone(&sockets);
        let driver = if mode == IoMode::Uring {
            UringExecutor::new(sockets, waker, options.ring_sizes)
                .map(Box::new)
                .map(Prepared::Uring)
        } else {
            Epoll::new(sockets, waker).map(Box::new).map(Prepared::Epoll)
        };
        report.send(driver.map(|driver| prepared = Some(driver))).ok()?;
    }
    prepared
}
