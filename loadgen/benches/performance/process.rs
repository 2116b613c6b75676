//! Servers as child processes on loopback, and what they cost.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use muster::server::Ready;
use muster_engine::{CpuList, try_uring};
use rustix::thread::{CpuSet, Pid, sched_setaffinity};
use tempfile::TempDir;

#[path = "../../src/usage.rs"]
mod usage;

pub use usage::{Usage, cpu_time};

/// How long to wait for any answer from a server.
pub const TIMEOUT: Duration = Duration::from_secs(10);
const READY_FILE: &str = "ready";
const START_UP_MAX: Duration = Duration::from_secs(90);
/// Lifts the limits against abuse, so that they do not affect a measurement.
const CONFIG: &str = "ports.angen_plain = 1\nlimits.exempt_addresses = ['127.0.0.1']\n\
                      limits.allowance_percent = 10_000_000\n\
                      angen = { load_test_logins = true, commands_per_minute = 1_000_000_000 }\n";

pub struct Cpus {
    pub server: usize,
    pub load: usize,
}

pub fn cpus() -> &'static Cpus {
    static CPUS: LazyLock<Cpus> = LazyLock::new(|| {
        let all = Vec::from_iter(CpuList::allowed().unwrap().iter());
        assert!(all.len() > 1, "this needs two CPUs");
        Cpus { server: all[0], load: all[all.len() - 1] }
    });
    &CPUS
}

/// Pins this thread to a CPU. The threads and processes that it starts inherit that.
pub fn pin(cpu: usize) -> Result<()> {
    pin_thread(None, cpu)
}

pub fn pin_thread(thread: Option<Pid>, cpu: usize) -> Result<()> {
    let mut set = CpuSet::new();
    set.set(cpu);
    Ok(sched_setaffinity(thread, &set)?)
}

/// One way to run Muster.
#[derive(Clone, Debug)]
pub struct Muster {
    pub name: String,
    pub io: &'static str,
    program: PathBuf,
    options: Vec<String>,
}

impl Muster {
    /// Muster on each driver. `MUSTER_BESIDE` adds other builds of `muster`, as paths separated by
    /// colons.
    pub fn all() -> Vec<Self> {
        let has_uring = try_uring(std::num::NonZeroUsize::MIN).is_ok();
        let drivers = &["uring", "epoll"][usize::from(!has_uring)..];
        let on = |name: &str, program, io| Self {
            name: format!("{name}, {io}"),
            io,
            program,
            options: Vec::new(),
        };
        let own = drivers.iter().map(|io| on("Muster", std::env::current_exe().unwrap(), *io));
        let others = std::env::var("MUSTER_BESIDE").unwrap_or_default();
        own.chain(others.split_terminator(':').map(|path| on(path, path.into(), drivers[0])))
            .collect()
    }

    pub fn with(&self, options: &str) -> Self {
        let (name, options) = (
            format!("{}, `{options}`", self.name),
            self.options.iter().cloned().chain(options.split(' ').map(str::to_owned)).collect(),
        );
        Self { name, options, ..self.clone() }
    }

    /// Like `with`, for options that the name need not show.
    pub fn quietly_with(&self, options: &str) -> Self {
        Self { name: self.name.clone(), ..self.with(options) }
    }

    pub fn start(&self, config: &str) -> Result<Process> {
        self.start_in(tempfile::tempdir()?, &[CONFIG, config].concat())
    }

    /// Starts the server once to create its data directory, lets `prepare` change that, and starts
    /// it again.
    pub fn start_prepared(
        &self,
        config: &str,
        prepare: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<Process> {
        let directory = self.start(config)?.directory.take().expect("it has just started");
        prepare(&directory.path().join("data"))?;
        fs::remove_file(directory.path().join(READY_FILE))?;
        self.start_in(directory, &[CONFIG, config].concat())
    }

    /// Starts the server with exactly this configuration, without `CONFIG`.
    pub fn start_in(&self, directory: TempDir, config: &str) -> Result<Process> {
        fs::write(directory.path().join("muster.toml"), config)?;
        let mut command = Command::new(&self.program);
        command.args(["serve", "--ephemeral-ports", "--data-dir=data", "--config=muster.toml"]);
        command.args(["--ready-file", READY_FILE, "--io", self.io]).args(&self.options);
        // By default mimalloc reserves a gibibyte, which a cap on memory counts as used.
        Process::start(&self.name, command.env("MIMALLOC_ARENA_RESERVE", "32MiB"), directory)
    }
}

pub struct Process {
    pub name: String,
    pub child: Child,
    directory: Option<TempDir>,
}

impl Process {
    /// Starts one of `PEERS`.
    pub fn peer(name: &str) -> Result<Self> {
        Self::start(name, Command::new(std::env::current_exe()?).arg(name), tempfile::tempdir()?)
    }

    /// Returns once it has written its ready file in the directory.
    pub fn start(name: &str, command: &mut Command, directory: TempDir) -> Result<Self> {
        command.current_dir(&directory).stderr(File::create(directory.path().join("log"))?);
        pin(cpus().server)?;
        let child = command.spawn().with_context(|| format!("cannot start {name}"));
        pin(cpus().load)?;
        let (mut own, began) = (
            Self { name: name.to_owned(), child: child?, directory: Some(directory) },
            Instant::now(),
        );
        while fs::metadata(own.ready_file()).map_or(true, |file| file.len() == 0) {
            if own.child.try_wait()?.is_some() || began.elapsed() > START_UP_MAX {
                bail!("{name} did not start: {}", own.log());
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(own)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.as_ref().expect("it is taken only as the process ends").path().join(name)
    }

    pub fn ready_file(&self) -> PathBuf {
        self.path(READY_FILE)
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap_or_default()
    }

    /// A peer's ready file holds only its one address.
    pub fn listener(&self, name: &str) -> Result<SocketAddr> {
        let text = fs::read_to_string(self.ready_file())?;
        text.parse().or_else(|_| Ok(serde_json::from_str::<Ready>(&text)?.listeners[name]))
    }

    /// The sum of the lines of `/metrics` that contain every one of `parts`.
    pub fn metric(&self, parts: &[&str]) -> Result<f64> {
        let (mut stream, mut text) = (TcpStream::connect(self.listener("admin")?)?, String::new());
        stream.write_all(b"GET /metrics HTTP/1.0\r\nHost: localhost\r\n\r\n")?;
        stream.read_to_string(&mut text)?;
        let lines = text.lines().filter(|line| parts.iter().all(|part| line.contains(part)));
        let values = lines.filter_map(|line| line.rsplit_once(' ')?.1.parse().ok());
        values
            .reduce(|sum: f64, value| sum + value)
            .with_context(|| format!("no metric has {parts:?}"))
    }

    pub fn usage(&self) -> Result<Usage> {
        Usage::of(self.child.id())
            .with_context(|| format!("{} has ended: {}", self.name, self.log()))
    }

    pub fn descriptor_count(&self) -> Result<usize> {
        Ok(fs::read_dir(format!("/proc/{}/fd", self.child.id()))?.count())
    }

    /// Returns the server's CPU microseconds for each unit of work. `work` returns the number of
    /// units.
    pub fn cost(&self, work: impl FnOnce() -> Result<usize>) -> Result<f64> {
        let before = self.usage()?.cpu;
        let count = work().with_context(|| self.name.clone())?;
        Ok((self.usage()?.cpu - before).as_secs_f64() * 1e6 / count as f64)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Writes a peer's ready file.
pub fn announce(address: SocketAddr) -> Result<()> {
    Ok(fs::write(READY_FILE, address.to_string())?)
}

/// Also looks in `/usr/sbin`, which on Debian is only on root's path.
pub fn find_program(name: &str, package: &str) -> Result<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let places = std::env::split_paths(&path).chain(["/usr/sbin".into()]);
    let found = places.map(|place| place.join(name)).find(|program| program.is_file());
    found.with_context(|| format!("{name} is missing. On Debian: apt-get install {package}"))
}
