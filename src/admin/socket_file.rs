//! The Unix socket in the data directory, which only the directory's owner can open.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

const NAME: &str = "admin.sock";

/// Dropping it removes the file.
#[derive(Debug)]
pub struct SocketFile(PathBuf);

impl SocketFile {
    pub fn in_directory(data_dir: &Path) -> Self {
        Self(data_dir.join(NAME))
    }
}

pub fn bind(data_dir: &Path) -> io::Result<UnixListener> {
    // The socket is made in a private directory, and moved out once its own mode is set.
    let (path, private) = (data_dir.join(NAME), data_dir.join(NAME).with_extension("tmp"));
    let _ = fs::remove_dir_all(&private);
    DirBuilder::new().mode(0o700).create(&private)?;
    let socket = with_short_path(&private, UnixListener::bind)?;
    fs::set_permissions(private.join(NAME), Permissions::from_mode(0o600))?;
    fs::rename(private.join(NAME), &path)?;
    fs::remove_dir(private)?;
    Ok(socket)
}

pub fn connect(data_dir: &Path) -> io::Result<UnixStream> {
    with_short_path(data_dir, UnixStream::connect)
}

/// A socket's path may have only 107 bytes, so this reaches it through its directory's descriptor.
fn with_short_path<T>(parent: &Path, open: impl FnOnce(String) -> io::Result<T>) -> io::Result<T> {
    let directory = File::open(parent)?;
    open(format!("/proc/self/fd/{}/{NAME}", directory.as_raw_fd()))
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}
