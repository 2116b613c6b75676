//! Takes a backup, without any lock that a running server would wait for.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, ensure};
use rusqlite::{Connection, OpenFlags};
use uuid::Uuid;

use super::manifest::{Entries, Entry, Manifest};
use super::{DATABASE_FILE, Directories, RECORDINGS, files, is_certificate_or_key, is_recording};
use crate::store::recorder::Extension;

#[derive(Debug)]
pub struct Saved {
    pub manifest: Manifest,
    /// How many recordings were in the catalogue but had no file.
    pub missing_recordings: usize,
}

pub fn save(from: &Directories, to: &Path, with_recordings: bool) -> anyhow::Result<Saved> {
    let database = from.data.join(DATABASE_FILE);
    database.metadata().with_context(|| format!("cannot find {}", database.display()))?;
    ensure!(to.symlink_metadata().is_err(), "{} already exists", to.display());
    let to = std::path::absolute(to)?;
    let parent = to.parent().context("the destination has no parent")?;
    let draft = files::new_directory_in(parent, ".muster-backup-")?;

    let (taken_at, copy) = (jiff::Timestamp::now(), draft.path().join(DATABASE_FILE));
    snapshot(&database, &copy).with_context(|| format!("cannot copy {}", database.display()))?;
    let keys = files::names_in(&from.data, is_certificate_or_key)?;
    let mut entries = copy_all(&from.data, draft.path(), keys)?;
    let (mut recordings, mut missing_recordings) = (None, 0);
    if with_recordings {
        let directory = draft.path().join(RECORDINGS);
        recordings = Some(copy_recordings(&from.recordings, &directory)?);
        missing_recordings = forget_missing_recordings(&copy, &directory)?;
        ensure!(
            missing_recordings == 0 || from.recordings.exists(),
            "the database lists recordings, but there is no {}; pass the server's --config, or \
             --no-recordings",
            from.recordings.display()
        );
    }
    files::sync(&copy)?;
    entries.insert(DATABASE_FILE.to_owned(), Entry::of(File::open(&copy)?, io::sink())?);

    let manifest = Manifest::new(taken_at, entries, recordings);
    manifest.write(draft.path()).context("cannot write the manifest")?;
    files::sync(draft.path())?;
    std::fs::rename(&draft, &to).with_context(|| format!("cannot create {}", to.display()))?;
    let _renamed = draft.keep();
    files::sync(parent)?;
    Ok(Saved { manifest, missing_recordings })
}

/// Copies the database in one read transaction, so that the copy is consistent.
fn snapshot(database: &Path, copy: &Path) -> anyhow::Result<()> {
    // Creating the file here sets its permissions. SQLite accepts an empty file.
    files::create(copy)?;
    let source = Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    source.execute("VACUUM INTO CAST(? AS TEXT)", [copy.as_os_str().as_bytes()])?;
    Ok(())
}

/// Copies finished recordings, and any journal of theirs, which makes a start catalogue them.
fn copy_recordings(from: &Path, to: &Path) -> anyhow::Result<Entries> {
    let is_finished = |name: &String| match Extension::parse(Path::new(name)) {
        Some((_, Extension::Vtgr)) => true,
        Some((id, Extension::Journal)) => Extension::Vtgr.path_in(from, id).exists(),
        _ => false,
    };
    files::create_directory(to)?;
    let entries =
        copy_all(from, to, files::names_in(from, is_recording)?.into_iter().filter(is_finished))?;
    files::sync(to)?;
    Ok(entries)
}

fn copy_all(
    from: &Path,
    to: &Path,
    names: impl IntoIterator<Item = String>,
) -> anyhow::Result<Entries> {
    let mut entries = Entries::new();
    for name in names {
        let path = from.join(&name);
        let copy = |original| {
            let file = files::create(&to.join(&name))?;
            Entry::of(original, &file).and_then(|entry| file.sync_all().map(|()| entry))
        };
        let entry = match File::open(&path) {
            // The server has deleted the file since it was listed.
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            opened => opened.and_then(copy),
        };
        entries.insert(name, entry.with_context(|| format!("cannot copy {}", path.display()))?);
    }
    Ok(entries)
}

/// Deletes the copy's catalogue entries whose files the backup lacks. Returns how many.
fn forget_missing_recordings(copy: &Path, directory: &Path) -> rusqlite::Result<usize> {
    let mut database = Connection::open(copy)?;
    let transaction = database.transaction()?;
    let mut ids: Vec<Uuid> = (transaction.prepare("SELECT id FROM recordings")?)
        .query_map([], |row| row.get(0))?
        .collect::<Result<_, _>>()?;
    ids.retain(|&id| !Extension::Vtgr.path_in(directory, id).exists());
    for id in &ids {
        transaction.execute("DELETE FROM recordings WHERE id = ?", [id])?;
    }
    transaction.commit().map(|()| ids.len())
}
