//! The server under load: a running one, or a throwaway child process.

use std::ffi::OsString;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use muster::server::Ready;
use rustix::process::{Signal, getpid, kill_process};

use crate::arguments::{Arguments, Scenario};
use crate::seeding::Accounts;

/// As the first argument, it turns this program into the throwaway server.
const SERVE: &str = "--be-the-throwaway-server";
const CONFIG_FILE: &str = "muster.toml";
const DATA_DIR: &str = "data";
const READY_FILE: &str = "ready.json";

pub struct Target {
    /// The node whose CPU and memory are measured.
    pub ready: Ready,
    /// The nodes over which the players are spread.
    nodes: Vec<Ready>,
    pub accounts: Accounts,
    /// The accounts of the attackers and bystanders in `hostile`.
    pub extras: Accounts,
    /// How long a throwaway server took to be ready.
    pub start_up: Option<Duration>,
    child: Option<Child>,
}

impl Target {
    /// `config` gives the configuration file of a throwaway server.
    pub fn open(arguments: &Arguments, config: fn(&Accounts) -> String) -> anyhow::Result<Self> {
        let (accounts, extras) = (Accounts::new(), Accounts::new());
        let mut nodes = Result::<Vec<_>, _>::from_iter(
            arguments.ready_file.iter().map(|path| read_ready_file(path)),
        )?;
        if let Some(ready) = nodes.first().cloned() {
            nodes.drain(..usize::from(arguments.spare_first));
            ensure!(!nodes.is_empty(), "--spare-first needs a second --ready-file");
            return Ok(Self { ready, nodes, accounts, extras, start_up: None, child: None });
        }
        let directory = tempfile::Builder::new().prefix("muster-loadgen-").tempdir()?;
        if arguments.seeded_count() > 0 {
            accounts.seed(&directory.path().join(DATA_DIR), arguments.seeded_count())?;
        }
        let began = Instant::now();
        let mut command = Command::new(std::env::current_exe()?);
        if arguments.scenario == Scenario::Hostile {
            let count = arguments.hostile_account_count();
            extras.seed(&directory.path().join(DATA_DIR), count)?;
            // By default mimalloc reserves a gibibyte, which a cap on memory counts as used.
            command.env("MIMALLOC_ARENA_RESERVE", "32MiB");
        }
        command.arg(SERVE).arg(directory.path()).stdin(Stdio::piped());
        command.args(arguments.cores.map(|cores| format!("--cores={cores}")));
        command.args(arguments.cpus.as_ref().map(|cpus| format!("--cpus={cpus}")));
        command.args(arguments.busy_poll.map(|micros| format!("--busy-poll={micros}")));
        command.args(arguments.io.map(|io| format!("--io={io}")));
        // Otherwise every trial of `capacity` would log the same lines.
        command.args((arguments.scenario == Scenario::Capacity).then_some("--log-level=error"));
        let config = config(&accounts);
        if !config.is_empty() {
            let path = directory.path().join(CONFIG_FILE);
            std::fs::write(&path, config)?;
            command.arg("--config").arg(path);
        }
        let mut child = command.spawn().context("cannot start a throwaway server")?;
        let path = directory.keep().join(READY_FILE);
        while !path.exists() {
            if let Some(status) = child.try_wait()? {
                bail!("the throwaway server did not start ({status})");
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        let ready = read_ready_file(&path)?;
        Ok(Self {
            nodes: vec![ready.clone()],
            ready,
            accounts,
            extras,
            start_up: Some(began.elapsed()),
            child: Some(child),
        })
    }

    pub fn is_seeded(&self) -> bool {
        self.child.is_some()
    }

    /// Returns `None` if the server is on another host or in a container, where its process id is
    /// not ours to look up.
    pub fn local_pid(&self) -> Option<u32> {
        let arguments = std::fs::read(format!("/proc/{}/cmdline", self.ready.pid)).ok()?;
        let is_server =
            self.child.is_some() || arguments.split(|&byte| byte == 0).any(|word| word == b"serve");
        is_server.then_some(self.ready.pid)
    }

    pub fn is_cluster(&self) -> bool {
        self.nodes.len() > 1 || self.nodes[0].pid != self.ready.pid
    }

    /// The Spring and Angen addresses of each node.
    pub fn lobby_listeners(&self) -> anyhow::Result<Vec<[SocketAddr; 2]>> {
        self.nodes
            .iter()
            .map(|node| Ok([listener_of(node, "spring")?, listener_of(node, "angen")?]))
            .collect()
    }

    pub fn listener(&self, name: &str) -> anyhow::Result<SocketAddr> {
        listener_of(&self.nodes[0], name)
    }
}

fn listener_of(node: &Ready, name: &str) -> anyhow::Result<SocketAddr> {
    let mut address =
        *node.listeners.get(name).with_context(|| format!("the server has no {name} listener"))?;
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    Ok(address)
}

impl Drop for Target {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            // `wait` first closes the child's standard input, which tells it to stop.
            let _ = child.wait();
        }
    }
}

fn read_ready_file(path: &Path) -> anyhow::Result<Ready> {
    let read = || Ok::<_, anyhow::Error>(serde_json::from_slice(&std::fs::read(path)?)?);
    read().with_context(|| format!("cannot read the ready file {}", path.display()))
}

/// Runs the throwaway server, if this process was started as one. It stops and removes its files
/// however its parent ends.
pub fn serve_if_asked() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    arguments.next().filter(|first| first == SERVE)?;
    let directory = std::path::PathBuf::from(arguments.next()?);
    std::thread::spawn(|| {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        // The second signal skips the wait for rooms, whose players ended with the parent.
        for signal in [Signal::TERM, Signal::INT] {
            let _ = kill_process(getpid(), signal);
            std::thread::sleep(Duration::from_millis(100));
        }
    });
    let mut serve = Vec::from(["muster", "serve", "--ephemeral-ports"].map(OsString::from));
    serve.extend(["--data-dir".into(), directory.join(DATA_DIR).into()]);
    serve.extend(["--ready-file".into(), directory.join(READY_FILE).into()]);
    let code = muster::cli::run(serve.into_iter().chain(arguments));
    let _ = std::fs::remove_dir_all(directory);
    Some(code)
}
