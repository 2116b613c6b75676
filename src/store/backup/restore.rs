//! Restores a backup. Files move only within each directory, since those may be mount points.

use std::fs::{self, TryLockError};
use std::os::unix::fs::{MetadataExt, lchown};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, anyhow, bail};
use tempfile::TempDir;

use super::manifest::{Entries, Manifest};
use super::{DATABASE_FILE, Directories, RECORDINGS, files, is_backed_up, is_recording};
use crate::store::Store;
use crate::store::sqlite::{LOCK_FILE, lock};

/// The state saved by a planned restart, which would not match a restored database.
const RESUME_FILE: &str = "resume.json";
/// The admin socket, which only a killed server leaves behind.
const SOCKET_FILE: &str = "admin.sock";

#[derive(Debug)]
pub struct Restored {
    pub manifest: Manifest,
    /// The directories that now hold what was there before.
    pub set_aside: Vec<PathBuf>,
}

/// One directory's new files, staged and ready to be renamed into place.
struct Swap<'a> {
    directory: &'a Path,
    old: Vec<String>,
    new: &'a Entries,
    staged: TempDir,
}

pub fn restore(backup: &Path, to: &Directories, may_replace: bool) -> anyhow::Result<Restored> {
    let manifest = Manifest::verified(backup)?;
    files::create_directory(&to.data)?;
    let _lock = lock(&to.data).map_err(|error| match error {
        TryLockError::WouldBlock => {
            anyhow!("a server is using {}; stop it first", to.data.display())
        }
        TryLockError::Error(error) => anyhow!("cannot lock {}: {error}", to.data.display()),
    })?;
    chown_to_data_owner(&to.data.join(LOCK_FILE), &to.data)?;
    let existing = |directory: &Path, is_data| match files::names_in(directory, is_data)? {
        names if names.is_empty() || may_replace => Ok(names),
        names => bail!(
            "{} already holds {}; --replace moves what is there aside",
            directory.display(),
            names[0]
        ),
    };
    let old_data = existing(&to.data, is_state)?;
    let recordings = (manifest.recordings.as_ref())
        .map(|new| existing(&to.recordings, is_recording).map(|old| (old, new)))
        .transpose()?;

    let data = Swap::stage(backup, &to.data, old_data, &manifest.files, &to.data)?;
    // Run the server's own checks first, so that nothing moves if it would refuse the database.
    drop(Store::open(data.staged.path())?);
    let mut swaps = vec![data];
    if let Some((old, new)) = recordings {
        if !to.recordings.exists() {
            files::create_directory(&to.recordings)?;
            chown_to_data_owner(&to.recordings, &to.data)?;
        }
        swaps.push(Swap::stage(&backup.join(RECORDINGS), &to.recordings, old, new, &to.data)?);
    }

    // The database moves out first and in last, so old and new files never mix beside one.
    let mut set_aside = Vec::new();
    for swap in swaps.iter().filter(|swap| !swap.old.is_empty()) {
        set_aside.push(swap.move_old_aside()?);
    }
    swaps.into_iter().rev().try_for_each(Swap::move_new_in)?;
    // The socket is usually absent.
    let _ = fs::remove_file(to.data.join(SOCKET_FILE));
    Ok(Restored { manifest, set_aside })
}

/// Whether a restore replaces this file. Others, such as a configuration file, stay in place.
fn is_state(name: &str) -> bool {
    let suffix = name.strip_prefix(DATABASE_FILE);
    is_backed_up(name)
        || name == RESUME_FILE
        || matches!(suffix, Some("-wal" | "-shm" | "-journal"))
}

impl<'a> Swap<'a> {
    fn stage(
        from: &Path,
        directory: &'a Path,
        old: Vec<String>,
        new: &'a Entries,
        data_dir: &Path,
    ) -> anyhow::Result<Self> {
        let staged = files::new_directory_in(directory, ".restoring-")?;
        for (name, entry) in new {
            let path = staged.path().join(name);
            let file = files::create(&path)?;
            entry.verify(&from.join(name), &file)?;
            let modified = Duration::from_secs(entry.modified_seconds.into());
            file.set_modified(SystemTime::UNIX_EPOCH + modified)?;
            chown_to_data_owner(&path, data_dir)?;
            file.sync_all()?;
        }
        Ok(Self { directory, old, new, staged })
    }

    fn move_old_aside(&self) -> anyhow::Result<PathBuf> {
        let prefix = jiff::Timestamp::now().strftime("replaced-%Y%m%dT%H%M%SZ-").to_string();
        let aside = files::new_directory_in(self.directory, &prefix)?.keep();
        move_all(self.directory, &aside, database_first(&self.old))?;
        files::sync(self.directory)?;
        Ok(aside)
    }

    fn move_new_in(self) -> anyhow::Result<()> {
        move_all(self.staged.path(), self.directory, database_first(self.new.keys()).rev())
    }
}

fn database_first<'a>(
    names: impl IntoIterator<Item = &'a String>,
) -> impl DoubleEndedIterator<Item = &'a String> {
    let mut names = Vec::from_iter(names);
    names.sort_by_key(|&name| name != DATABASE_FILE);
    names.into_iter()
}

fn move_all<'a>(
    from: &Path,
    to: &Path,
    names: impl Iterator<Item = &'a String>,
) -> anyhow::Result<()> {
    for name in names {
        fs::rename(from.join(name), to.join(name))
            .with_context(|| format!("cannot move {name} to {}", to.display()))?;
    }
    files::sync(to)
}

/// When run as root, gives `path` to the data directory's owner, so that the server can read it.
fn chown_to_data_owner(path: &Path, data_dir: &Path) -> anyhow::Result<()> {
    if rustix::process::geteuid().is_root() {
        let owner = data_dir.metadata()?;
        lchown(path, Some(owner.uid()), Some(owner.gid()))
            .with_context(|| format!("cannot change the owner of {}", path.display()))?;
    }
    Ok(())
}
