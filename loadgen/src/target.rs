//! The server under load: a running one, or a throwaway child process.

use std::ffi::OsString;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, bail};
use muster::unstable::server::Ready;
use rustix::process::{Signal, getpid, kill_process};

use crate::arguments::Arguments;

/// As the first argument, it turns this program into the throwaway server.
const SERVE: &str = "--be-the-throwaway-server";
const READY_FILE: &str = "ready.json";

pub struct Target {
    pub ready: Ready,
    child: Option<Child>,
}

impl Target {
    pub fn open(arguments: &Arguments) -> anyhow::Result<Self> {
        if let Some(path) = &arguments.ready_file {
            return Ok(Self { ready: read_ready_file(path)?, child: None });
        }
        let directory = tempfile::Builder::new().prefix("muster-loadgen-").tempdir()?;
        let mut command = Command::new(std::env::current_exe()?);
        command.arg(SERVE).arg(directory.path()).stdin(Stdio::piped());
        command.args(arguments.cores.map(|cores| format!("--cores={cores}")));
        command.args(arguments.io.map(|io| format!("--io={io}")));
        let mut child = command.spawn().context("cannot start a throwaway server")?;
        let path = directory.keep().join(READY_FILE);
        while !path.exists() {
            if let Some(status) = child.try_wait()? {
                bail!("the throwaway server did not start ({status})");
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(Self { ready: read_ready_file(&path)?, child: Some(child) })
    }

    pub fn listener(&self, name: &str) -> anyhow::Result<SocketAddr> {
        let address = self.ready.listeners.get(name);
        let mut address = *address.with_context(|| format!("the server has no {name} listener"))?;
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        Ok(address)
    }
}

impl Drop for Target {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            // This closes its standard input first, which tells it to stop.
            let _ = child.wait();
        }
    }
}

fn read_ready_file(path: &Path) -> anyhow::Result<Ready> {
    let read = || Ok::<_, anyhow::Error>(serde_json::from_slice(&std::fs::read(path)?)?);
    read().with_context(|| format!("cannot read the ready file {}", path.display()))
}

/// The throwaway server stops, and removes its files, however its parent ends.
pub fn serve_if_asked() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    arguments.next().filter(|first| first == SERVE)?;
    let directory = std::path::PathBuf::from(arguments.next()?);
    std::thread::spawn(|| {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        let _ = kill_process(getpid(), Signal::TERM);
    });
    let mut serve = Vec::from(["muster", "serve", "--ephemeral-ports"].map(OsString::from));
    serve.extend(["--data-dir".into(), directory.join("data").into()]);
    serve.extend(["--ready-file".into(), directory.join(READY_FILE).into()]);
    let code = muster::unstable::run(serve.into_iter().chain(arguments));
    let _ = std::fs::remove_dir_all(directory);
    Some(code)
}
