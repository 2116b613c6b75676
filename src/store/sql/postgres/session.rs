//! One PostgreSQL connection, with a timeout on every wait. Statements whose answers are not needed
//! are pipelined with the next one whose answer is, which saves round trips.

use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use futures_lite::future::{Boxed, poll_once};
use futures_lite::{FutureExt, StreamExt};
use rustc_hash::FxHashMap;
use tokio_postgres::{Client, Row, Statement};

use super::address::Address;
use super::dialect::{Encoded, translate, type_of};
use super::hosts::ChosenHost;
use crate::store::sql::{Error, Parameters, Result, Value};

const UNANSWERED_MAX: usize = 256;

/// A client that is paused or cut off must not hold its locks for long, and what is acknowledged
/// must be on disk. A plan made while a table was small must not scan it once it is large.
const SETTINGS: &str = "
    SET idle_in_transaction_session_timeout = '30s';
    SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
    SELECT set_config('synchronous_commit', 'on', false)
        WHERE current_setting('synchronous_commit') = 'off';
    SET default_transaction_isolation = 'read committed';
    SET enable_seqscan = off; SET jit = off";

pub struct Session {
    client: Arc<Client>,
    host: ChosenHost,
    /// Prepared statements. The program's queries are fixed, so the cache is bounded.
    statements: RefCell<FxHashMap<String, Statement>>,
    unanswered: RefCell<Vec<Boxed<Result<()>>>>,
    /// The timeout of each round trip.
    pub timeout: Cell<Duration>,
    /// Set by every statement that does not start with `SELECT`.
    pub has_written: Cell<bool>,
    runtime: Runtime,
}

/// Drives the connection, but only during a call. Dropping the runtime closes the connection.
struct Runtime(Option<tokio::runtime::Runtime>);

impl Runtime {
    fn run<T>(&self, work: impl Future<Output = T>) -> T {
        self.0.as_ref().expect("it is there until it is dropped").block_on(work)
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        // A plain drop would wait for a DNS lookup that has already timed out.
        self.0.take().into_iter().for_each(tokio::runtime::Runtime::shutdown_background);
    }
}

impl Session {
    /// `timeout` bounds the attempt on each host, and `statement_time` each statement from then on.
    pub fn open(address: &Address, timeout: Duration, statement_time: Duration) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime =
            Runtime(Some(runtime.map_err(|error| Error::Disconnected(error.to_string()))?));
        let script = format!("SET statement_timeout = {}; {SETTINGS}", statement_time.as_millis());
        let (client, host) = runtime.run(address.hosts.connect(timeout, &script))?;
        Ok(Self {
            client: Arc::new(client),
            host,
            statements: RefCell::default(),
            unanswered: RefCell::default(),
            timeout: Cell::new(statement_time),
            has_written: Cell::new(false),
            runtime,
        })
    }

    /// Starts a transaction in which each statement may take `statement_time`.
    pub fn begin(&self, statement_time: Duration) -> Result<()> {
        self.timeout.set(statement_time);
        self.has_written.set(false);
        let millis = statement_time.as_millis();
        self.send_script(format!("BEGIN; SET LOCAL statement_timeout = {millis}"))
    }

    pub fn roll_back(&self) -> Result<()> {
        self.unanswered.take();
        self.script("ROLLBACK")
    }

    /// Returns how many rows the statement returned or changed.
    pub fn query(
        &self,
        sql: &str,
        values: &[Value],
        take: &mut dyn FnMut(Row) -> Result<()>,
    ) -> Result<usize> {
        let (statement, values) = self.bind(sql, values)?;
        self.wait(async {
            let mut rows = pin!(self.client.query_raw(&statement, values).await?);
            while let Some(row) = rows.next().await {
                take(row?)?;
            }
            Ok(rows.rows_affected().unwrap_or(0) as usize)
        })
    }

    pub fn first_of_each(
        &self,
        sql: &str,
        each: impl IntoIterator<Item: Parameters>,
    ) -> Result<Vec<Option<Row>>> {
        let (sender, rows) = std::sync::mpsc::channel();
        for parameters in each {
            let (statement, values) = parameters.with_values(|values| self.bind(sql, values))?;
            let (client, sender) = (self.client.clone(), sender.clone());
            self.queue(async move {
                let found: Vec<_> =
                    client.query_raw(&statement, values).await?.try_collect().await?;
                // The receiver is gone only if an earlier statement has failed.
                let _ = sender.send(found.into_iter().next());
                Ok(())
            })?;
        }
        self.wait(async { Ok(()) })?;
        Ok(rows.try_iter().collect())
    }

    pub fn send(&self, sql: &str, values: &[Value]) -> Result<()> {
        let (client, (statement, values)) = (self.client.clone(), self.bind(sql, values)?);
        self.queue(async move { Ok(client.execute_raw(&statement, values).await.map(drop)?) })
    }

    /// Sends several statements as one message, so that PostgreSQL never waits between them.
    pub fn script(&self, sql: &str) -> Result<()> {
        self.wait(async { Ok(self.client.batch_execute(sql).await?) })
    }

    pub fn send_script(&self, sql: String) -> Result<()> {
        let client = self.client.clone();
        self.queue(async move { Ok(client.batch_execute(&sql).await?) })
    }

    fn bind(&self, sql: &str, values: &[Value]) -> Result<(Statement, Vec<Encoded>)> {
        Ok((self.prepare(sql, values)?, values.iter().map(Encoded::from).collect()))
    }

    fn prepare(&self, sql: &str, values: &[Value]) -> Result<Statement> {
        self.has_written.set(self.has_written.get() || !sql.starts_with("SELECT"));
        if let Some(statement) = self.statements.borrow().get(sql) {
            return Ok(statement.clone());
        }
        let (text, types) = (translate(sql), Vec::from_iter(values.iter().map(type_of)));
        let statement = self.wait(async { Ok(self.client.prepare_typed(&text, &types).await?) })?;
        self.statements.borrow_mut().insert(sql.to_owned(), statement.clone());
        Ok(statement)
    }

    fn queue(&self, request: impl Future<Output = Result<()>> + Send + 'static) -> Result<()> {
        // The driver sends requests in the order in which they are first polled.
        let mut request = request.boxed();
        if let Poll::Ready(early) = request.poll(&mut Context::from_waker(Waker::noop())) {
            return early;
        }
        self.unanswered.borrow_mut().push(request);
        let is_full = self.unanswered.borrow().len() >= UNANSWERED_MAX;
        if is_full { self.wait(async { Ok(()) }) } else { Ok(()) }
    }

    fn wait<T>(&self, request: impl Future<Output = Result<T>>) -> Result<T> {
        let earlier = self.unanswered.take();
        let all = async {
            let mut request = pin!(request);
            let early = poll_once(&mut request).await;
            for one in earlier {
                one.await?;
            }
            match early {
                Some(answer) => answer,
                None => request.await,
            }
        };
        let outcome =
            self.runtime.run(async { tokio::time::timeout(self.timeout.get(), all).await });
        // A statement that the host itself has timed out shows that the host is alive.
        if matches!(outcome, Err(_) | Ok(Err(Error::Disconnected(_)))) {
            self.host.demote();
        }
        outcome.unwrap_or(Err(Error::TimedOut))
    }
}

impl std::fmt::Debug for Session {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Session").finish_non_exhaustive()
    }
}
