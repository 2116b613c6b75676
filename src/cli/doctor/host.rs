//! Reads `/proc` and `/sys`, below a root that can be chosen.

use std::path::PathBuf;
use std::str::FromStr;

pub struct Host {
    root: PathBuf,
}

/// Numbered as in capabilities(7).
#[derive(Clone, Copy)]
pub enum Capability {
    NetBindService = 10,
    IpcLock = 14,
}

/// A resource limit. Unlimited is `u64::MAX`.
pub struct Limit {
    pub soft: u64,
    pub hard: u64,
}

impl Host {
    pub fn at(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root.join(path.trim_start_matches('/'))
    }

    pub fn read<T: FromStr>(&self, path: &str) -> Result<T, String> {
        let text = std::fs::read_to_string(self.path(path))
            .map_err(|error| format!("cannot read {path}: {error}"))?;
        text.trim().parse().map_err(|_| format!("cannot make sense of {path}"))
    }

    /// The sorted names in a directory, or none if it is missing.
    pub fn list(&self, path: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.path(path)).into_iter().flatten().flatten();
        let mut names = Vec::from_iter(entries.flat_map(|entry| entry.file_name().into_string()));
        names.sort();
        names
    }

    pub fn sysctl<T: FromStr>(&self, name: &str) -> Result<T, String> {
        self.read(&format!("/proc/sys/{}", name.replace('.', "/")))
    }

    /// The rest of the line that starts with `label`.
    pub fn labelled(&self, path: &str, label: &str) -> Result<String, String> {
        let text: String = self.read(path)?;
        let rest = text.lines().find_map(|line| line.strip_prefix(label));
        rest.map(|rest| rest.trim().to_owned()).ok_or(format!("{path} has no {label:?}"))
    }

    pub fn has(&self, capability: Capability) -> bool {
        let mask = self.labelled("/proc/self/status", "CapEff:").unwrap_or_default();
        u64::from_str_radix(&mask, 16).is_ok_and(|mask| mask >> capability as u32 & 1 == 1)
    }

    pub fn limit(&self, label: &str) -> Result<Limit, String> {
        let line = self.labelled("/proc/self/limits", label)?;
        let mut values = line
            .split_whitespace()
            .map(|word| if word == "unlimited" { Some(u64::MAX) } else { word.parse().ok() });
        let mut next = || values.next().flatten().ok_or(format!("cannot make sense of {label:?}"));
        Ok(Limit { soft: next()?, hard: next()? })
    }
}
