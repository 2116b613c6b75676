//! `muster backup` and `muster restore`: copy a server's data, and put it back.

use std::path::PathBuf;

use crate::server::{Config, Layout};
use crate::store::backup::{self, Directories};

#[derive(Debug, clap::Args)]
struct Location {
    /// The server's data directory
    #[arg(long, value_name = "DIR", default_value = super::DATA_DIR)]
    data_dir: PathBuf,
    /// The server's configuration [default: as the server last started]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Debug, clap::Args)]
pub struct BackupArguments {
    /// A directory that does not exist yet
    #[arg(value_name = "DEST")]
    destination: PathBuf,
    #[command(flatten)]
    location: Location,
    /// Leave the recordings out
    #[arg(long)]
    no_recordings: bool,
}

#[derive(Debug, clap::Args)]
pub struct RestoreArguments {
    /// A directory that `muster backup` made
    #[arg(value_name = "SRC")]
    source: PathBuf,
    #[command(flatten)]
    location: Location,
    /// Move existing data aside
    #[arg(long)]
    replace: bool,
}

impl Location {
    fn directories(&self) -> anyhow::Result<Directories> {
        let given = Layout::of(&Config::load(self.config.as_deref())?);
        let is_known = self.config.is_some() || given.is_on_postgres;
        let layout = Layout::read(&self.data_dir).filter(|_| !is_known).unwrap_or(given);
        anyhow::ensure!(
            !layout.is_on_postgres,
            "this server's store is PostgreSQL; use pg_dump and pg_restore, and copy the data directory"
        );
        let recordings = self.data_dir.join(layout.recordings);
        Ok(Directories { data: self.data_dir.clone(), recordings })
    }
}

pub fn back_up(arguments: &BackupArguments) -> anyhow::Result<()> {
    let BackupArguments { destination, location, no_recordings } = arguments;
    let saved = backup::save(&location.directories()?, destination, !no_recordings)?;
    if saved.missing_recordings > 0 {
        eprintln!("muster: {} listed recordings had no file", saved.missing_recordings);
    }
    super::print(&format!("saved {} in {}", saved.manifest, destination.display()))
}

pub fn restore(arguments: &RestoreArguments) -> anyhow::Result<()> {
    let RestoreArguments { source, location, replace } = arguments;
    let restored = backup::restore(source, &location.directories()?, *replace)?;
    for directory in &restored.set_aside {
        super::print(&format!("moved what was there to {}", directory.display()))?;
    }
    let (manifest, data_dir) = (&restored.manifest, location.data_dir.display());
    super::print(&format!("restored {manifest} from {} in {data_dir}", manifest.created))
}
