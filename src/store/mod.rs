//! The durable state, in SQLite or PostgreSQL. `docs/storage.md` describes it.

mod accounts;
mod audit;
pub mod backup;
mod browsing;
mod catalogue;
mod catalogue_erasure;
mod complaints;
mod conduct;
mod groups;
mod history;
mod imports;
mod ladders;
mod names;
mod opening;
mod personal_data;
mod postgres;
mod profiles;
mod rating;
pub mod recorder;
mod requests;
mod rerating;
mod results;
mod services;
mod social;
mod spool;
mod sql;
mod tokens;
pub mod vtgr;
mod windows;
mod worker;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail};

use self::postgres::Writer;
pub use self::postgres::{Enrolment, Register, Roll, check_url, hide_password, migrate};
use self::rerating::Rerating;
pub use self::spool::Spool;
use self::sql::Sql;
pub use self::worker::StoreWorker;
use muster_model::Past;
use muster_model::{JobId, LadderRules, MatchId, Refusal, Response, Secret};

/// How long PostgreSQL may take over a statement, and over one that reads a whole table.
const STATEMENT_TIME: Duration = Duration::from_secs(5);
const SCAN_TIME: Duration = Duration::from_mins(2);
/// A former holder of the lease may have given out this many numbers that are not stored yet.
const MATCH_NUMBER_GAP: u32 = 10_000;

/// For a query that applies a rule, which may refuse.
type Verdict<T> = sql::Result<Result<T, Refusal>>;

#[derive(Debug)]
pub struct Store {
    database: Database,
    failure_count: u64,
    /// Set while it is unknown whether a commit happened: the answers that hold if it did.
    doubt: Option<Vec<(JobId, Response)>>,
    has_erased_data_in_log: bool,
    rerating: Rerating,
}

#[derive(Debug)]
enum Database {
    Sqlite {
        connection: rusqlite::Connection,
        /// Held for as long as the database is open, and so declared after it.
        _lock: Option<std::fs::File>,
    },
    Postgres {
        writer: Box<Writer>,
        spool: Spool,
    },
}

/// What came of a transaction.
enum Commit<T> {
    Done(T),
    Failed(sql::Error),
    /// The connection was lost around the commit.
    InDoubt(T),
}

impl Store {
    /// For the holder of the lease, once for each epoch. It can change nothing once a later epoch
    /// has begun. It holds the data directory's lock, and keeps results in its spool.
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

    /// A ladder that is new is created, and one whose formula has changed is set to be re-rated.
    pub fn recall(&mut self, ladders: &[LadderRules]) -> anyhow::Result<Past> {
        self.rerating.abandon_round();
        while self.scan(|sql| sql.fill_skeletons())? {}
        let spooled = self.spool().and_then(Spool::highest_match_number);
        let recall = |sql: Sql| {
            let last = match sql {
                Sql::Sqlite(_) => sql.number("SELECT coalesce(max(id), 0) FROM matches", ())?,
                Sql::Postgres(_) => sql.number(
                    "UPDATE cluster SET match_number =
                         coalesce(greatest(match_number, (SELECT max(id) FROM matches), ?) + ?, 0)
                     RETURNING match_number",
                    (spooled, MATCH_NUMBER_GAP),
                )?,
            };
            let ladders = sql.open_ladders(ladders)?.into_iter().map(Into::into).collect();
            Ok(Past { last_match_number: last.min(MatchId::NUMBER_MAX.into()) as u32, ladders })
        };
        self.scan(recall)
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
