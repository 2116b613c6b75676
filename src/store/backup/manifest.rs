//! A backup's manifest, which lists each file with its checksum.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{DATABASE_FILE, RECORDINGS, files, is_backed_up, is_recording};

const FILE_NAME: &str = "manifest.json";
const FORMAT: u32 = 1;

/// Entries by file name.
pub type Entries = BTreeMap<String, Entry>;

#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    muster_version: String,
    pub created: String,
    pub(super) files: Entries,
    /// `None` if the backup was taken without recordings.
    pub(super) recordings: Option<Entries>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    bytes: u64,
    sha256: String,
    /// Recordings expire by modification time, which copying a backup may not preserve.
    pub modified_seconds: u32,
}

impl Entry {
    /// Checksums the file while writing it to `copy`.
    pub fn of(file: File, mut copy: impl Write) -> io::Result<Self> {
        let modified_seconds = file.metadata()?.mtime().try_into().unwrap_or_default();
        let (mut reader, mut hash) = (BufReader::with_capacity(1 << 16, file), Sha256::new());
        let mut bytes = 0;
        while let part @ [_, ..] = reader.fill_buf()? {
            hash.update(part);
            copy.write_all(part)?;
            let count = part.len();
            reader.consume(count);
            bytes += count as u64;
        }
        Ok(Self { bytes, sha256: hex::encode(hash.finalize()), modified_seconds })
    }

    pub fn verify(&self, path: &Path, copy: impl Write) -> anyhow::Result<()> {
        let found = File::open(path).and_then(|file| Self::of(file, copy));
        let found = found.with_context(|| format!("cannot restore {}", path.display()))?;
        let is_same = (found.bytes, &found.sha256) == (self.bytes, &self.sha256);
        ensure!(is_same, "{} is damaged: it does not match its checksum", path.display());
        Ok(())
    }
}

impl Manifest {
    pub(super) fn new(at: jiff::Timestamp, files: Entries, recordings: Option<Entries>) -> Self {
        let muster_version = env!("CARGO_PKG_VERSION").to_owned();
        Self { format: FORMAT, muster_version, created: format!("{at:.0}"), files, recordings }
    }

    pub(super) fn write(&self, backup: &Path) -> io::Result<()> {
        let mut file = files::create(&backup.join(FILE_NAME))?;
        file.write_all((serde_json::to_string_pretty(self)? + "\n").as_bytes())?;
        file.sync_all()
    }

    /// Reads the manifest, and checks every file against it.
    pub(super) fn verified(backup: &Path) -> anyhow::Result<Self> {
        let path = backup.join(FILE_NAME);
        let manifest = Self::read(&path)
            .with_context(|| format!("cannot use {} as a backup's manifest", path.display()))?;
        for (name, entry) in &manifest.files {
            entry.verify(&backup.join(name), io::sink())?;
        }
        for (name, entry) in manifest.recordings.iter().flatten() {
            entry.verify(&backup.join(RECORDINGS).join(name), io::sink())?;
        }
        Ok(manifest)
    }

    fn read(path: &Path) -> anyhow::Result<Self> {
        /// The only field that every later format is sure to have.
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }

        let text = std::fs::read(path)?;
        let Versioned { format } = serde_json::from_slice(&text)?;
        ensure!(format == FORMAT, "it has format {format}, and this version reads {FORMAT}");
        let manifest: Self = serde_json::from_slice(&text)?;
        ensure!(manifest.files.contains_key(DATABASE_FILE), "it lists no database");
        let files = manifest.files.keys().map(|name| (name, is_backed_up(name)));
        let recordings = manifest.recordings.iter().flat_map(Entries::keys);
        for (name, is_known) in files.chain(recordings.map(|name| (name, is_recording(name)))) {
            ensure!(is_known && !name.contains('/'), "{name:?} does not belong in a backup");
        }
        Ok(manifest)
    }
}

impl fmt::Display for Manifest {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let entries = self.files.values().chain(self.recordings.iter().flat_map(Entries::values));
        let (count, bytes) =
            entries.fold((0, 0), |(count, bytes), entry| (count + 1, bytes + entry.bytes));
        write!(formatter, "{count} files ({:.1} MiB)", bytes as f64 / f64::from(1 << 20))
    }
}
