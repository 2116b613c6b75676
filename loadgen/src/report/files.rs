//! The files of `--hlog` and `--svg`.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::{Report, chart, hlog};
use crate::arguments::Arguments;

type Format = fn(&Report) -> anyhow::Result<Vec<u8>>;

pub struct Files(Vec<(PathBuf, File, Format)>);

impl Files {
    /// Call this before the run, so that a bad path does not waste it. A file keeps its contents
    /// until there is a report to replace them.
    pub fn create(arguments: &Arguments) -> anyhow::Result<Self> {
        let formats: [(_, Format); 2] = [
            (&arguments.hlog, hlog::encode),
            (&arguments.svg, |report| Ok(chart::draw(report).into_bytes())),
        ];
        let mut files = Vec::new();
        for (path, format) in formats {
            if let Some(path) = path {
                files.push((
                    path.clone(),
                    File::options()
                        .write(true)
                        .create(true)
                        .truncate(false)
                        .open(path)
                        .with_context(|| failure(path))?,
                    format,
                ));
            }
        }
        Ok(Self(files))
    }

    pub fn write(self, report: &Report) -> anyhow::Result<()> {
        self.0.into_iter().try_for_each(|(path, _, format)| {
            std::fs::write(&path, format(report)?).with_context(|| failure(&path))
        })
    }
}

fn failure(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
