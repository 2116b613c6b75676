//! `rlink.catalogues`: a directory whose files are read along with the configuration.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::protocols::rlink::catalogues::Catalogues;
use muster_wire::text::decode_unicode;

/// Each file is sent whole in one answer. The game's largest has 100 KB.
const FILE_BYTES_MAX: u64 = 1 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "PathBuf", into = "PathBuf")]
pub struct CatalogueDirectory {
    path: PathBuf,
    pub contents: Arc<Catalogues>,
}

impl TryFrom<PathBuf> for CatalogueDirectory {
    type Error = String;

    fn try_from(path: PathBuf) -> Result<Self, String> {
        path.read_dir().map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        let exists = |name: &&str| path.join(name).symlink_metadata().is_ok();
        let present = Vec::from_iter(Catalogues::file_names().filter(exists));
        if present.is_empty() {
            return Err(format!(
                "{} has no catalogue, such as leaderboards.json; name ageLANServer's resources/responses/age2",
                path.display()
            ));
        }
        let mut contents = Catalogues::default();
        for name in present {
            let file = path.join(name);
            read_text(&file)
                .and_then(|text| contents.add(name, text))
                .map_err(|problem| format!("{}: {problem}", file.display()))?;
        }
        Ok(Self { path, contents: Arc::new(contents) })
    }
}

impl From<CatalogueDirectory> for PathBuf {
    fn from(directory: CatalogueDirectory) -> Self {
        directory.path
    }
}

fn read_text(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes))
        .map_err(|error| error.to_string())?;
    if bytes.len() as u64 > FILE_BYTES_MAX {
        return Err("the file is over 1 MiB".to_owned());
    }
    decode_unicode(&bytes)
}
