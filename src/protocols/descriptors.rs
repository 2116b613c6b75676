//! The listening sockets and locks that a server holds, and passes on in an upgrade.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, OwnedFd};

/// Copies of the descriptors, in groups by name. A port has one socket for each shard.
#[derive(Debug, Default)]
pub struct Descriptors(pub BTreeMap<String, Vec<OwnedFd>>);

impl Descriptors {
    /// Returns the group that the last build has passed on. Failing that, opens it.
    pub fn group<T: AsFd + From<OwnedFd>>(
        &mut self,
        name: &str,
        open: impl FnOnce() -> io::Result<Vec<T>>,
    ) -> io::Result<Vec<T>> {
        if let Some(group) = self.0.get(name) {
            return group.iter().map(|one| one.try_clone().map(T::from)).collect();
        }
        let group = open()?;
        let copies = group.iter().map(|one| one.as_fd().try_clone_to_owned());
        self.0.insert(name.to_owned(), copies.collect::<io::Result<_>>()?);
        Ok(group)
    }

    /// As `group`, for one descriptor.
    pub fn single<T: AsFd + From<OwnedFd>>(
        &mut self,
        name: &str,
        open: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<T> {
        self.group(name, || Ok(vec![open()?]))?.pop().ok_or(io::ErrorKind::NotFound.into())
    }
}
