//! Runs the lease holder's transactions, fenced by its epoch.
//!
//! Each epoch has a row in `writers`. A transaction that has written updates that row in the same
//! message as its `COMMIT`, and fails there if a later epoch or a later connection has marked it.
//! So a paused writer never holds the row's lock, and once a new connection has marked the row, its
//! sequence number says for good whether the last commit happened.

use std::time::{Duration, Instant};

use anyhow::Context;

use super::schema;
use crate::store::Commit;
use crate::store::sql::postgres::Address;
use crate::store::sql::postgres::Session;
use crate::store::sql::{Error, Result, Sql};
use muster_model::Secret;

/// After an attempt to connect has failed, requests fail at once for this long.
const RECONNECT_PAUSE: Duration = Duration::from_millis(250);

/// Names the connection, so that the next one can find and end it.
const NAME_SELF: &str =
    "SELECT set_config('application_name', 'muster ' || encode(id, 'hex'), false) FROM cluster";
/// Ends earlier connections. They can commit nothing, but may still hold row locks.
const END_PREDECESSORS: &str = "
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE application_name = current_setting('application_name') AND pid != pg_backend_pid()
        AND datname = current_database() AND usename = session_user
        AND EXISTS (SELECT FROM writers WHERE epoch = ? AND NOT is_fenced)";
const MARK: &str = "UPDATE writers SET connection = connection + 1, sequence = sequence + ?
                    WHERE epoch = ? RETURNING connection, sequence, is_fenced";
/// A new writer skips these sequence numbers. After a failed upgrade the earlier writer goes on, and
/// it must not take a commit of the new one's for its own.
const SKIPPED_AT_START: i64 = 2;

/// Runs one epoch's transactions. An epoch must have only one writer at a time.
#[derive(Debug)]
pub struct Writer {
    address: Address,
    epoch: u32,
    /// The connection, and its number within the epoch.
    session: Option<(Session, i64)>,
    /// The sequence number of the last commit that is known to have happened.
    sequence: i64,
    /// The sequence number of a commit whose outcome is unknown.
    doubt: Option<i64>,
    is_fenced: bool,
    /// When and why connecting last failed.
    outage: Option<(Instant, String)>,
}

impl Writer {
    pub fn connect(url: &Secret, epoch: u32) -> anyhow::Result<Self> {
        let address = Address::new(url)?;
        schema::prepare(&address)?;
        let mut writer = Self {
            address,
            epoch,
            session: None,
            sequence: 0,
            doubt: None,
            is_fenced: false,
            outage: None,
        };
        let opened = writer.open_session(SKIPPED_AT_START).and_then(|()| writer.reconnect());
        opened.with_context(|| writer.address.refusal())?;
        Ok(writer)
    }

    /// After `Commit::InDoubt`, every transaction fails until `settle` has given the outcome.
    pub fn transact<T>(&mut self, time: Duration, work: impl Fn(Sql) -> Result<T>) -> Commit<T> {
        let was_connected = self.session.is_some();
        match self.attempt(time, &work) {
            // The connection may have broken long ago, and nothing was committed.
            Commit::Failed(Error::Disconnected(_)) if was_connected => self.attempt(time, &work),
            outcome => outcome,
        }
    }

    /// Whether the commit in doubt happened, once that is known.
    pub fn settle(&mut self) -> Option<bool> {
        let sequence = self.doubt?;
        matches!(self.reconnect(), Ok(()) | Err(Error::Fenced)).then(|| {
            self.doubt = None;
            self.sequence == sequence
        })
    }

    fn attempt<T>(&mut self, time: Duration, work: impl Fn(Sql) -> Result<T>) -> Commit<T> {
        if self.doubt.is_some() {
            return Commit::Failed(Error::Disconnected(
                "PostgreSQL went away during a commit".to_owned(),
            ));
        } else if let Err(error) = self.reconnect() {
            return Commit::Failed(error);
        }
        let (session, number) = self.session.as_ref().expect("it has just connected");
        let fence = |last: &str| format!("SELECT pass_fence({}, {number}, {last})", self.epoch);
        let begun = session.begin(time).and_then(|()| session.send_script(fence("NULL")));
        let value = match begun.and_then(|()| work(Sql::Postgres(session))) {
            Ok(value) => value,
            Err(error) => return self.abandon(error),
        };
        // A read-only transaction skips the fence's update, and so need not wait for the disk.
        let sequence = session.has_written.get().then_some(self.sequence + 1);
        let check = sequence.map(|sequence| fence(&sequence.to_string()));
        match session.script(&format!("{}; COMMIT", check.unwrap_or_default())) {
            Ok(()) => {
                self.sequence = sequence.unwrap_or(self.sequence);
                Commit::Done(value)
            }
            Err(error) if error.is_connection_lost() && sequence.is_some() => {
                (self.session, self.doubt) = (None, sequence);
                match self.settle() {
                    Some(true) => Commit::Done(value),
                    Some(false) => Commit::Failed(error),
                    None => Commit::InDoubt(value),
                }
            }
            Err(error) => self.abandon(error),
        }
    }

    fn abandon<T>(&mut self, error: Error) -> Commit<T> {
        self.session.take_if(|own| error.is_connection_lost() || own.0.roll_back().is_err());
        Commit::Failed(error)
    }

    fn reconnect(&mut self) -> Result<()> {
        match &self.outage {
            _ if self.is_fenced => return Err(Error::Fenced),
            _ if self.session.is_some() => return Ok(()),
            Some((at, cause)) if at.elapsed() < RECONNECT_PAUSE => {
                return Err(Error::Disconnected(cause.clone()));
            }
            _ => {}
        }
        if let Err(error) = self.open_session(0) {
            self.outage = Some((Instant::now(), error.to_string()));
            return Err(error);
        } else if self.is_fenced {
            return Err(Error::Fenced);
        } else if self.outage.take().is_some() {
            tracing::info!("the database {} is back", self.address);
        }
        Ok(())
    }

    fn open_session(&mut self, skipped: i64) -> Result<()> {
        let session =
            Session::open(&self.address, Address::CONNECT_TIMEOUT, Address::CONNECT_TIMEOUT)?;
        let sql = Sql::Postgres(&session);
        session.send_script(NAME_SELF.to_owned())?;
        sql.run(END_PREDECESSORS, [self.epoch])?;
        let own = sql
            .first(MARK, (skipped, self.epoch), |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)));
        // The row of an epoch that is long past has been deleted.
        let (number, sequence, is_fenced) = own?.unwrap_or((0, self.sequence, true));
        (self.sequence, self.is_fenced) = (sequence, is_fenced);
        self.session = (!is_fenced).then_some((session, number));
        Ok(())
    }
}
