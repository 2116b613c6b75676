//! Writes small private files, such as keys, atomically.

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::Context;

/// Only the owner can read the file, and a crash leaves all of it or none.
pub fn write_private(path: &Path, text: &str) -> anyhow::Result<()> {
    let write = || {
        let draft = path.with_extension("tmp");
        let mut file = std::fs::OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(&draft)?;
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
        std::fs::rename(draft, path)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
