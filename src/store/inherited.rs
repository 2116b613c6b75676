//! The store of a running server, as the build that is to replace it checks it and takes it over.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::postgres::schema;
use super::sql::Sql;
use super::sql::postgres::Address;
use super::sqlite::CheckedFile;
use super::{Spool, Store, read_state};
use muster_model::{LadderRules, Secret, StoredState};

#[derive(Debug)]
pub struct InheritedStore {
    data_dir: PathBuf,
    lock: File,
    database: Checked,
    /// If false, `open` changes the format, and the running server could not go on afterwards.
    pub is_current: bool,
}

#[derive(Debug)]
enum Checked {
    Sqlite(CheckedFile),
    Postgres(Secret),
}

impl InheritedStore {
    /// Writes nothing, so the running server may go on meanwhile. `lock` is a copy of its own.
    pub fn check(url: Option<&Secret>, data_dir: &Path, lock: File) -> anyhow::Result<Self> {
        let (is_current, database) = match url {
            Some(url) => (schema::is_current(&Address::new(url)?)?, Checked::Postgres(url.clone())),
            None => {
                CheckedFile::open(data_dir).map(|own| (own.is_current(), Checked::Sqlite(own)))?
            }
        };
        Ok(Self { data_dir: data_dir.to_owned(), lock, database, is_current })
    }

    /// `None` with SQLite. The running server must have stopped using its store, here and below.
    pub fn open_spool(&self) -> anyhow::Result<Option<Spool>> {
        let open = || Spool::open_with(&self.data_dir, || Ok(self.lock.try_clone()?));
        matches!(self.database, Checked::Postgres(_)).then(open).transpose()
    }

    /// Migrates the database and reads a world's state from it, and then undoes all of that.
    pub fn rehearse(&mut self, ladders: &[LadderRules]) -> anyhow::Result<StoredState> {
        let read = |sql: Sql| read_state(sql, ladders, None);
        let outcome = match &mut self.database {
            Checked::Sqlite(file) => file.rehearse(read),
            Checked::Postgres(url) => schema::rehearse(&Address::new(url)?, read),
        };
        outcome.context("cannot migrate the database")
    }

    /// PostgreSQL needs the `epoch` of the running server's lease, and the spool to be open.
    pub fn open(self, epoch: Option<u32>) -> anyhow::Result<Store> {
        match self.database {
            Checked::Sqlite(file) => Ok(file.into_store(self.lock)?),
            Checked::Postgres(url) => {
                Store::connect(&url, epoch.context("the lease has been lost")?, &self.data_dir)
            }
        }
    }
}
