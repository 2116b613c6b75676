//! Opens the SQLite database, or refuses it without changing it.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use rusqlite::config::DbConfig::{SQLITE_DBCONFIG_ENABLE_QPSG, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE};
use rusqlite::{Connection, ErrorCode};

use super::sql::{self, Sql};
use super::{Database, Store};

/// The format's version is the number of migrations that have run. Never edit a released one.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/001.sql"),
    include_str!("migrations/002.sql"),
    include_str!("migrations/003.sql"),
    include_str!("migrations/004.sql"),
    include_str!("migrations/005.sql"),
    include_str!("migrations/006.sql"),
    include_str!("migrations/007.sql"),
    include_str!("migrations/008.sql"),
];
/// `FULL` syncs the log at each commit, so what is acknowledged survives a power cut too.
const SETTINGS: &str = "
    PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;
    PRAGMA temp_store = MEMORY; PRAGMA cache_size = -16384; PRAGMA secure_delete = ON;";
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"MUST");
/// With less, SQLite may be unable to make its log and the log's index.
const FREE_BYTES_MIN: u64 = 1 << 20;
const STATEMENTS_CACHED: usize = 192;
pub(super) const DATABASE_FILE: &str = "muster.db";
pub(super) const LOCK_FILE: &str = "muster.lock";

#[derive(Debug, thiserror::Error)]
#[error("cannot use the database {}: {problem}", path.display())]
pub struct OpenError {
    path: PathBuf,
    problem: Problem,
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("another server holds it")]
    Held,
    #[error("it has format {0}, from a newer version; this one reads up to {known}", known = MIGRATIONS.len())]
    Newer(i32),
    #[error("it is corrupt ({0}); restore it from a backup")]
    Corrupt(String),
    #[error("it belongs to another program")]
    Foreign,
    #[error("its disk is full")]
    DiskFull,
    #[error(transparent)]
    File(#[from] std::io::Error),
    #[error(transparent)]
    Sql(rusqlite::Error),
}

impl Problem {
    /// SQLite calls most failures for lack of space a "disk I/O error".
    fn at(self, path: PathBuf) -> OpenError {
        let disk = rustix::fs::statvfs(path.parent().unwrap_or(&path));
        let is_full = disk.is_ok_and(|disk| disk.f_bavail * disk.f_frsize < FREE_BYTES_MIN);
        let problem = if is_full && matches!(self, Self::Sql(_)) { Self::DiskFull } else { self };
        OpenError { path, problem }
    }
}

impl From<rusqlite::Error> for Problem {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                Self::Corrupt(error.to_string())
            }
            _ => Self::Sql(error),
        }
    }
}

/// A database that has been checked, and not changed.
#[derive(Debug)]
pub(super) struct CheckedFile {
    path: PathBuf,
    connection: Connection,
    /// How many of the migrations have run.
    version: usize,
}

impl Store {
    pub fn open(directory: &Path) -> Result<Self, OpenError> {
        let lock = hold(directory).map_err(|problem| problem.at(directory.join(DATABASE_FILE)))?;
        CheckedFile::open(directory)?.into_store(lock)
    }

    /// A store without files, for the simulation.
    pub fn in_memory() -> rusqlite::Result<Self> {
        let connection = migrate(Connection::open_in_memory()?, 0)?;
        Ok(Self::new(Database::Sqlite { connection, lock: None }))
    }
}

impl CheckedFile {
    pub fn open(directory: &Path) -> Result<Self, OpenError> {
        let path = directory.join(DATABASE_FILE);
        match check(&path) {
            Ok((connection, version)) => Ok(Self { path, connection, version }),
            Err(problem) => Err(problem.at(path)),
        }
    }

    pub fn is_current(&self) -> bool {
        self.version == MIGRATIONS.len()
    }

    /// Runs the migrations and then `work`, and undoes it all.
    pub fn rehearse<T>(&mut self, work: impl FnOnce(Sql) -> sql::Result<T>) -> anyhow::Result<T> {
        self.connection.execute_batch(SETTINGS)?;
        let transaction = self.connection.transaction()?;
        MIGRATIONS[self.version..].iter().try_for_each(|one| transaction.execute_batch(one))?;
        Ok(work(Sql::Sqlite(&transaction))?)
    }

    pub fn into_store(self, lock: File) -> Result<Store, OpenError> {
        let connection = migrate(self.connection, self.version);
        let connection = connection.map_err(|error| Problem::from(error).at(self.path))?;
        // The last run may have crashed just after an erasure.
        let has_erased_data_in_log = !matches!(truncate_log(&connection), Ok(true));
        let store = Store::new(Database::Sqlite { connection, lock: Some(lock) });
        Ok(Store { has_erased_data_in_log, ..store })
    }
}

/// Returns the database with its version.
fn check(path: &Path) -> Result<(Connection, usize), Problem> {
    check_header(open_private(path)?)?;

    let database = Connection::open(path)?;
    database.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    let number = |name| database.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
    let version = number("user_version")?;
    if number("schema_version")? > 0 && number("application_id")? != APPLICATION_ID {
        return Err(Problem::Foreign);
    }
    let done = usize::try_from(version).ok().filter(|&done| done <= MIGRATIONS.len());
    let done = done.ok_or(Problem::Newer(version))?;
    let verdict: String = database.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    if verdict != "ok" {
        return Err(Problem::Corrupt(verdict.replace('\n', " ")));
    }
    database.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    Ok((database, done))
}

fn migrate(mut database: Connection, done: usize) -> rusqlite::Result<Connection> {
    database.execute_batch(SETTINGS)?;
    for (version, migration) in (1..).zip(MIGRATIONS).skip(done) {
        let transaction = database.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", version)?;
        transaction.commit()?;
    }
    // Otherwise a statement whose plan could depend on its values is compiled again for each use.
    database.set_db_config(SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    database.set_prepared_statement_cache_capacity(STATEMENTS_CACHED);
    Ok(database)
}

/// Moves the write-ahead log into the database and empties it. It waits for no reader, and returns
/// false if one is in the way.
pub(super) fn truncate_log(database: &Connection) -> rusqlite::Result<bool> {
    let timeout: u32 = database.pragma_query_value(None, "busy_timeout", |row| row.get(0))?;
    database.pragma_update(None, "busy_timeout", 0)?;
    let is_busy = database.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0));
    database.pragma_update(None, "busy_timeout", timeout)?;
    is_busy.map(|is_busy: bool| !is_busy)
}

/// Checks and upgrades a copy of a database, without taking the directory's lock.
pub(super) fn open_copy(directory: &Path) -> anyhow::Result<Connection> {
    let (database, version) = check(&directory.join(DATABASE_FILE))?;
    Ok(migrate(database, version)?)
}

/// Locks the data directory, with an error message for the operator.
pub(super) fn lock_directory(directory: &Path) -> anyhow::Result<File> {
    hold(directory)
        .with_context(|| format!("cannot use the data directory {}", directory.display()))
}

fn hold(directory: &Path) -> Result<File, Problem> {
    lock(directory).map_err(|error| match error {
        TryLockError::WouldBlock => Problem::Held,
        TryLockError::Error(error) => error.into(),
    })
}

/// Takes the lock that a process needs to write in the data directory.
pub(super) fn lock(directory: &Path) -> Result<File, TryLockError> {
    let lock = open_private(&directory.join(LOCK_FILE)).map_err(TryLockError::Error)?;
    lock.try_lock().map(|()| lock)
}

/// Opens or creates a file for its owner only. SQLite gives its other files the database's mode.
fn open_private(path: &Path) -> std::io::Result<File> {
    OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
}

/// SQLite takes some short files for empty databases, and would overwrite them.
fn check_header(file: File) -> Result<(), Problem> {
    let mut header = Vec::new();
    file.take(100).read_to_end(&mut header)?;
    let is_sound =
        header.is_empty() || header.len() == 100 && header.starts_with(b"SQLite format 3\0");
    if is_sound { Ok(()) } else { Err(Problem::Corrupt("it has no SQLite header".to_owned())) }
}
