//! A server that lasts for one run, as a child process.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use rustix::process::{Signal, getpid, kill_process};

use crate::arguments::{Arguments, Scenario};
use crate::seeding::Accounts;

/// As the first argument, it turns this program into the throwaway server.
const SERVE: &str = "--be-the-throwaway-server";
/// A producer's password, for the server and for `spectate` alike.
pub const PASSWORD_VARIABLE: &str = "MUSTER_PRODUCER_PASSWORD";
const CONFIG_FILE: &str = "muster.toml";
const DATA_DIR: &str = "data";
const READY_FILE: &str = "ready.json";

pub struct Throwaway {
    pub ready_file: PathBuf,
    /// How long it took to be ready.
    pub start_up: Duration,
    child: Child,
}

impl Throwaway {
    pub fn start(
        arguments: &Arguments,
        config: &str,
        accounts: &Accounts,
        extras: &Accounts,
    ) -> anyhow::Result<Self> {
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
        // It would replace the password that the configuration gives the producer.
        command.env_remove(PASSWORD_VARIABLE);
        command.arg(SERVE).arg(directory.path()).stdin(Stdio::piped());
        command.args(arguments.cores.map(|cores| format!("--cores={cores}")));
        command.args(arguments.cpus.as_ref().map(|cpus| format!("--cpus={cpus}")));
        command.args(arguments.busy_poll.map(|micros| format!("--busy-poll={micros}")));
        command.args(arguments.io.map(|io| format!("--io={io}")));
        // A line for each login would bury the report, and `capacity` would repeat every warning.
        let level = if arguments.scenario == Scenario::Capacity { "error" } else { "warn" };
        command.arg(format!("--log-level={level}"));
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
        Ok(Self { ready_file: path, start_up: began.elapsed(), child })
    }
}

impl Drop for Throwaway {
    fn drop(&mut self) {
        // `wait` first closes the child's standard input, which tells it to stop.
        let _ = self.child.wait();
    }
}

/// Runs the throwaway server, if this process was started as one. It stops and removes its files
/// however its parent ends.
pub fn serve_if_asked() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    arguments.next().filter(|first| first == SERVE)?;
    let directory = PathBuf::from(arguments.next()?);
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
