//! `layout.json` tells `muster backup` where the data outside the data directory is.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::protocols::private_file::write_private;
use crate::server::config::Config;

const FILE: &str = "layout.json";

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// A relative path starts at the data directory.
    pub recordings: PathBuf,
    pub is_on_postgres: bool,
}

impl Layout {
    pub fn of(config: &Config) -> Self {
        let recordings = config.recordings.directory.clone();
        Self { recordings, is_on_postgres: config.store.url.is_some() }
    }

    /// Reads the layout of the server that last started in `data_dir`.
    pub fn read(data_dir: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(data_dir.join(FILE)).ok()?).ok()
    }

    pub(super) fn write(&self, data_dir: &Path) -> anyhow::Result<()> {
        if Self::read(data_dir).as_ref() == Some(self) {
            return Ok(());
        }
        write_private(&data_dir.join(FILE), &serde_json::to_string(self)?)
    }
}
