//! A backup is a directory: the database, the keys, `recordings/`, and a manifest of them all.

mod files;
mod manifest;
mod restore;
mod save;

use std::path::{Path, PathBuf};

pub use self::manifest::Manifest;
pub use self::restore::{Restored, restore};
pub use self::save::{Saved, save};
use super::recorder::Extension;
use super::sqlite::DATABASE_FILE;

const RECORDINGS: &str = "recordings";

/// Where a server keeps its files.
#[derive(Debug)]
pub struct Directories {
    pub data: PathBuf,
    pub recordings: PathBuf,
}

fn is_certificate_or_key(name: &str) -> bool {
    name.ends_with(".pem")
}

fn is_backed_up(name: &str) -> bool {
    name == DATABASE_FILE || is_certificate_or_key(name)
}

fn is_recording(name: &str) -> bool {
    Extension::parse(Path::new(name)).is_some()
}
