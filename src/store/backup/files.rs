//! Files that only their owner can read, and that are on disk when a call returns.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use anyhow::Context;
use tempfile::TempDir;

pub fn create(path: &Path) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(0o600).open(path)
}

pub fn create_directory(path: &Path) -> anyhow::Result<()> {
    (fs::DirBuilder::new().recursive(true).mode(0o700).create(path))
        .with_context(|| format!("cannot create {}", path.display()))
}

/// Creates a private temporary directory, which is removed when dropped.
pub fn new_directory_in(parent: &Path, prefix: &str) -> anyhow::Result<TempDir> {
    let mode = Permissions::from_mode(0o700);
    (tempfile::Builder::new().prefix(prefix).permissions(mode).tempdir_in(parent))
        .with_context(|| format!("cannot write in {}", parent.display()))
}

pub fn sync(path: &Path) -> anyhow::Result<()> {
    (File::open(path).and_then(|file| file.sync_all()))
        .with_context(|| format!("cannot sync {}", path.display()))
}

/// The wanted file names, sorted. A missing directory counts as empty.
pub fn names_in(directory: &Path, is_wanted: fn(&str) -> bool) -> anyhow::Result<Vec<String>> {
    let names = fs::read_dir(directory).and_then(|entries| {
        entries.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()
    });
    let names = match names {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        other => other.with_context(|| format!("cannot list {}", directory.display()))?,
    };
    let mut names = Vec::from_iter(names.into_iter().flat_map(|name| name.into_string()));
    names.retain(|name| is_wanted(name));
    names.sort();
    Ok(names)
}
