//! The options with which a server starts, and the file by which it shows that it has.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use serde::{Deserialize, Serialize};

use crate::server::config::Exposure;
use muster_engine::{Cores, CpuList, IoMode, RingSizes};

/// The options of `muster serve`.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The file that a reload reads.
    pub config_file: Option<PathBuf>,
    pub data_dir: PathBuf,
    pub exposure: Exposure,
    pub cores: Option<NonZeroUsize>,
    /// Overrides `cores`.
    pub cpus: Option<CpuList>,
    pub busy_poll: Duration,
    pub io: IoMode,
    /// The interface on which Matrix datagrams are sent through AF_XDP.
    pub xdp: Option<String>,
    pub ephemeral_ports: bool,
    pub ring_sizes: RingSizes,
}

impl Launch {
    pub(super) fn claim_cores(&self) -> anyhow::Result<Cores> {
        match &self.cpus {
            Some(cpus) => Cores::reserve(cpus).context("cannot use --cpus"),
            None => Cores::claim(self.cores).context("cannot read this process's CPU set"),
        }
    }
}

/// The contents of the ready file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ready {
    pub pid: u32,
    pub io: String,
    pub cores: usize,
    pub listeners: BTreeMap<String, SocketAddr>,
}

impl Ready {
    /// Writes atomically, so that a reader never sees part of the file.
    pub fn write(&self, path: &Path) -> std::io::Result<()> {
        let mut draft = path.as_os_str().to_owned();
        draft.push(format!(".{}.tmp", self.pid));
        std::fs::write(&draft, serde_json::to_string(self)? + "\n")?;
        std::fs::rename(&draft, path).inspect_err(|_| _ = std::fs::remove_file(&draft))
    }
}
