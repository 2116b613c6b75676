//! Three real nodes, with a PostgreSQL and a NATS of their own.

use std::fs::File;
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::free_port;
use super::postgres::Postgres;
use super::skips::skip;
use super::until;
use crate::admin::Operated;

pub struct Nats {
    pub port: u16,
    pub directory: TempDir,
    program: PathBuf,
    child: Option<Child>,
}

/// The nodes go first, while they can still reach the rest.
pub struct Cluster {
    pub nodes: Vec<Operated>,
    pub nats: Nats,
    pub postgres: Postgres,
}

impl Nats {
    /// `None`, after saying so, if it is not installed. `files` go beside its configuration.
    pub fn start(config: &str, files: &[(&str, &str)]) -> Option<Self> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let mut programs = std::env::split_paths(&path)
            .chain(["/usr/sbin".into()])
            .map(|directory| directory.join("nats-server"));
        let Some(program) = programs.find(|program| program.exists()) else {
            skip("nats-server");
            return None;
        };
        let mut nats = Self {
            port: free_port(),
            directory: tempfile::tempdir().unwrap(),
            program,
            child: None,
        };
        for (name, text) in files.iter().chain(&[("nats.conf", config)]) {
            std::fs::write(nats.directory.path().join(name), text).unwrap();
        }
        nats.restart();
        Some(nats)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(self.child.as_ref().unwrap()), signal).unwrap();
    }

    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }

    pub fn restart(&mut self) {
        self.kill();
        let mut command = Command::new(&self.program);
        command
            .args(["--config=nats.conf", "--addr=127.0.0.1", &format!("--port={}", self.port)])
            .current_dir(&self.directory);
        self.child = Some(
            command
                .stderr(File::create(self.directory.path().join("log")).unwrap())
                .spawn()
                .unwrap(),
        );
        until(|| TcpStream::connect(("127.0.0.1", self.port)).is_ok());
    }
}

impl Drop for Nats {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Cluster {
    /// Node 0 is the home.
    pub fn start(config: &str) -> Option<Self> {
        let nats = Nats::start(
            "authorization { user: muster, password: \"p@ss\" }\nmax_payload: 4096",
            &[],
        )?;
        let mut cluster = Self { nodes: Vec::new(), nats, postgres: Postgres::start()? };
        let config = cluster
            .config(&format!("nats://muster:p%40ss@127.0.0.1:{}", cluster.nats.port), config);
        cluster.nodes.extend((0..3).map(|_| Operated::start(&config)));
        Some(cluster)
    }

    pub fn config(&self, nats_url: &str, more: &str) -> String {
        format!("store.url = '{}'\ncluster.nats_url = '{nats_url}'\n{more}", self.postgres.url())
    }
}
