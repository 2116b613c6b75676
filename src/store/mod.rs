//! The durable state, in SQLite or PostgreSQL. `docs/storage.md` describes it.

pub mod backup;
mod group_commit;
mod inherited;
mod postgres;
mod queries;
pub mod recorder;
mod spool;
mod sql;
mod sqlite;
pub mod vtgr;
mod worker;

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail};

pub use self::inherited::InheritedStore;
use self::postgres::Writer;
pub use self::postgres::{LeaseStatus, NodeIdentity, NodeRegistry, migrate};
use self::queries::Rerating;
pub use self::spool::Spool;
use self::sql::Sql;
pub use self::sql::postgres::{check_url, hide_password};
pub use self::worker::StoreWorker;
use muster_model::{JobId, LadderRules, MatchId, Response, Secret, StoredState};

/// PostgreSQL's time limit for a statement. `SCAN_TIME` applies to those that read a whole table.
const STATEMENT_TIME: Duration = Duration::from_secs(5);
const SCAN_TIME: Duration = Duration::from_mins(2);
/// Match numbers to skip at a start, since the previous lease holder may have issued them unstored.
const MATCH_NUMBER_GAP: u32 = 10_000;

#[derive(Debug)]
pub struct Store {
    database: Database,
    failure_count: u64,
    /// Set while a commit's outcome is unknown, with the answers to give if it succeeded.
    doubt: Option<Vec<(JobId, Response)>>,
    has_erased_data_in_log: bool,
    rerating: Rerating,
}

#[derive(Debug)]
enum Database {
    Sqlite {
        connection: rusqlite::Connection,
        /// Declared after the connection, so that the lock is released only once that has closed.
        lock: Option<File>,
    },
    Postgres {
        writer: Box<Writer>,
        spool: Spool,
    },
}

/// A transaction's outcome.
enum Commit<T> {
    Done(T),
    Failed(sql::Error),
    /// The connection was lost during the commit, which may or may not have happened.
    InDoubt(T),
}

impl Store {
    /// Connects the lease's holder to PostgreSQL, once per epoch. A later epoch fences this store's
    /// writes. The store locks the data directory, and spools results there.
    pub fn connect(url: &Secret, epoch: u32, data_dir: &Path) -> anyhow::Result<Self> {
        let spool = Spool::open(data_dir)?;
        Ok(Self::new(Database::Postgres { writer: Box::new(Writer::connect(url, epoch)?), spool }))
    }

    fn new(database: Database) -> Self {
        Self {
            database,
            failure_count: 0,
            doubt: None,
            has_erased_data_in_log: false,
            rerating: Rerating::default(),
        }
    }

    /// The lock of the data directory. A copy of its descriptor holds the lock too.
    pub fn lock(&self) -> Option<&File> {
        match &self.database {
            Database::Sqlite { lock, .. } => lock.as_ref(),
            Database::Postgres { spool, .. } => Some(spool.lock()),
        }
    }

    /// Loads a new world's state. Creates new ladders, and re-rates those with a new formula.
    pub fn load_state(&mut self, ladders: &[LadderRules]) -> anyhow::Result<StoredState> {
        self.rerating.abandon_round();
        while self.scan(|sql| sql.fill_skeletons())? {}
        let spooled = self.spool().and_then(Spool::highest_match_number);
        self.scan(|sql| read_state(sql, ladders, spooled))
    }

    fn scan<T>(&mut self, work: impl Fn(Sql) -> sql::Result<T>) -> anyhow::Result<T> {
        match self.database.transact(SCAN_TIME, work) {
            Commit::Done(value) => Ok(value),
            Commit::Failed(error) => Err(error).context("cannot read the database"),
            Commit::InDoubt(_) => bail!("the database went away while it was being read"),
        }
    }

    fn spool(&self) -> Option<&Spool> {
        match &self.database {
            Database::Sqlite { .. } => None,
            Database::Postgres { spool, .. } => Some(spool),
        }
    }
}

/// `spooled` is the highest match number in the spool.
fn read_state(sql: Sql, ladders: &[LadderRules], spooled: Option<u32>) -> sql::Result<StoredState> {
    let last = match sql {
        Sql::Sqlite(_) => sql.number("SELECT coalesce(max(id), 0) FROM matches", ())?,
        Sql::Postgres(_) => sql.number(
            "UPDATE cluster SET match_number =
                 coalesce(greatest(match_number, (SELECT max(id) FROM matches), ?) + ?, 0)
             RETURNING match_number",
            (spooled, MATCH_NUMBER_GAP),
        )?,
    };
    let ladders = Vec::from_iter(sql.open_ladders(ladders)?.into_iter().map(Into::into));
    Ok(StoredState {
        last_match_number: last.min(MatchId::NUMBER_MAX.into()) as u32,
        ranked_profiles: sql.profiles_on(&ladders)?,
        ladders,
        origin_bans: sql.all_origin_bans()?,
        registered_rooms: sql.all_rooms()?,
    })
}

impl Database {
    fn transact<T>(&mut self, time: Duration, work: impl Fn(Sql) -> sql::Result<T>) -> Commit<T> {
        match self {
            Self::Sqlite { connection, .. } => {
                let mut commit = || {
                    let transaction = connection.transaction()?;
                    let value = work(Sql::Sqlite(&transaction))?;
                    Ok(transaction.commit().map(|()| value)?)
                };
                commit().map_or_else(Commit::Failed, Commit::Done)
            }
            Self::Postgres { writer, .. } => writer.transact(time, work),
        }
    }
}
