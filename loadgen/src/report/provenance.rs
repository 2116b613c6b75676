//! What made a report, where, when and with which options.

use std::time::SystemTime;

use serde::Serialize;

use crate::arguments::Arguments;

#[derive(Debug, Serialize)]
pub struct Provenance {
    pub version: &'static str,
    /// In RFC 3339.
    pub date: String,
    pub host: Host,
    pub options: Arguments,
}

/// The machine that the generator ran on.
#[derive(Debug, Serialize)]
pub struct Host {
    pub cpu_model: Option<String>,
    /// How many the generator was allowed to use.
    pub cores: Option<usize>,
    pub kernel: String,
    architecture: &'static str,
}

impl Provenance {
    pub fn new(arguments: &Arguments, began: SystemTime) -> Self {
        let date = jiff::Timestamp::try_from(began).unwrap_or_default();
        let cpus = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let model = cpus.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
        let host = Host {
            cpu_model: model.map(|(_, name)| name.trim().to_owned()),
            cores: std::thread::available_parallelism().ok().map(usize::from),
            kernel: rustix::system::uname().release().to_string_lossy().into_owned(),
            architecture: std::env::consts::ARCH,
        };
        let (version, options) = (env!("CARGO_PKG_VERSION"), arguments.clone());
        Self { version, date: format!("{date:.3}"), host, options }
    }
}
