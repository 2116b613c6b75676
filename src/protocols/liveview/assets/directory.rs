//! Opens files below a directory, and never outside it.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

/// Each of `names` is one step of the path. A name that is hidden or holds a slash, a link that
/// leads out of `root`, and anything but a regular file all count as missing.
pub fn open_below(root: &Path, names: &[impl AsRef<str>]) -> io::Result<File> {
    let is_plain = |name: &str| !name.is_empty() && !name.starts_with('.') && !name.contains('/');
    let resolve = || {
        let root = root.canonicalize().ok()?;
        let path = names.iter().map(AsRef::as_ref).try_fold(root.clone(), |mut path, name| {
            path.push(name);
            is_plain(name).then_some(path)
        })?;
        path.canonicalize().ok().filter(|path| path.starts_with(&root) && path.is_file())
    };
    File::open(resolve().ok_or(ErrorKind::NotFound)?)
}
