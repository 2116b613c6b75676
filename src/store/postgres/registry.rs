//! The cluster's list of nodes, and its lease. All times are by PostgreSQL's clock.
//!
//! Each call is one statement, so a caller that is paused holds no lock.

use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use uuid::Uuid;

use super::schema;
use crate::store::sql::postgres::Address;
use crate::store::sql::postgres::Session;
use crate::store::sql::{self, Error, Parameters, Row, Sql};
use muster_model::Secret;

/// Short, so that a lease can be renewed through another host before it ends.
const STATEMENT_TIME: Duration = Duration::from_secs(1);

/// A client for the nodes and the lease. It has its own connection, and reconnects on failure.
#[derive(Debug)]
pub struct NodeRegistry {
    address: Address,
    session: Mutex<Option<Session>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct NodeIdentity {
    /// From 1 to 63. When all numbers are taken, a new node gets that of the longest unseen node.
    pub number: u8,
    /// Rises with each enrolment of this number.
    pub incarnation: u32,
    /// Generated once for each database, as is `secret`.
    pub cluster: Uuid,
    pub secret: [u8; 16],
}

impl std::fmt::Debug for NodeIdentity {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { number, incarnation, cluster, .. } = self;
        write!(formatter, "node {number}.{incarnation} of {cluster}")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LeaseStatus {
    /// The lease's holder. `None` if the lease has expired or was released.
    pub holder: Option<u8>,
    pub epoch: u32,
    /// Another node has checked in with a link in the last two seconds.
    pub others_have_link: bool,
    /// The latest incarnation of the node number that checked in.
    pub incarnation: u32,
}

impl NodeRegistry {
    /// The number under which a server that is in no cluster holds the lease.
    pub const LONE_SERVER: u8 = 0;

    /// Creates or upgrades the tables, which may take longer than the other calls.
    pub fn connect(url: &Secret) -> Result<Self> {
        let registry = Self::new(url)?;
        schema::prepare(&registry.address)?;
        Ok(registry)
    }

    /// For a database that is in use. It connects with the first call.
    pub fn new(url: &Secret) -> Result<Self> {
        Ok(Self { address: Address::new(url)?, session: Mutex::default() })
    }

    pub fn enrol(&self, node: Uuid) -> Result<NodeIdentity> {
        let sql = "SELECT number, incarnation, cluster.id, secret FROM enrol(?), cluster";
        self.ask(sql, [node], |row| {
            let (number, incarnation) = (row.get(0)?, row.get(1)?);
            Ok(NodeIdentity { number, incarnation, cluster: row.get(2)?, secret: row.get(3)? })
        })
    }

    /// When the number that `enrol` would give was last seen, in Unix microseconds. `None` if that
    /// was over two seconds ago.
    pub fn last_seen_if_recent(&self, node: Uuid) -> Result<Option<i64>> {
        let sql = "
            SELECT CASE WHEN seen_at > now() - interval '2 seconds'
                THEN (extract(epoch FROM seen_at) * 1e6)::bigint END
            FROM nodes ORDER BY id IS DISTINCT FROM ?, seen_at, number LIMIT 1";
        self.ask(sql, [node], |row| row.get(0))
    }

    pub fn check_in(&self, number: u8, has_link: bool) -> Result<LeaseStatus> {
        let sql = "
            WITH own AS (UPDATE nodes SET seen_at = now(), has_link = (?2 = 1) WHERE number = ?1)
            SELECT CASE WHEN expires_at > clock_timestamp() THEN holder END, epoch,
                EXISTS (SELECT FROM nodes
                        WHERE number != ?1 AND has_link AND seen_at > now() - interval '2 seconds'),
                (SELECT incarnation FROM nodes WHERE number = ?1)
            FROM lease";
        self.ask(sql, (number, has_link), |row| {
            Ok(LeaseStatus {
                holder: row.get(0)?,
                epoch: row.get(1)?,
                others_have_link: row.get(2)?,
                incarnation: row.get(3)?,
            })
        })
    }

    /// Takes an expired or released lease, fences every earlier epoch, and returns the new epoch.
    /// After a restart of PostgreSQL, the last holder first gets one `life` to renew.
    pub fn acquire(&self, number: u8, life: Duration) -> Result<Option<u32>> {
        let sql = "SELECT acquire(?, make_interval(secs => ?))";
        self.ask(sql, (number, life.as_secs_f64()), |row| row.get(0))
    }

    /// Extends the lease, even an expired one. Returns false if a later epoch has acquired it.
    pub fn renew(&self, epoch: u32, life: Duration) -> Result<bool> {
        let sql = "SELECT renew(?, make_interval(secs => ?))";
        self.ask(sql, (epoch, life.as_secs_f64()), |row| row.get(0))
    }

    pub fn release(&self, epoch: u32) -> Result<()> {
        let sql = "WITH own AS (UPDATE lease SET expires_at = NULL WHERE epoch = ?) SELECT true";
        self.ask(sql, [epoch], |_| Ok(()))
    }

    /// When the lease ends, in Unix microseconds. The time advances while the holder is alive.
    pub fn expiry(&self) -> Result<Option<i64>> {
        let sql = "SELECT (extract(epoch FROM expires_at) * 1e6)::bigint FROM lease";
        self.ask(sql, (), |row| row.get(0))
    }

    fn ask<T>(
        &self,
        sql: &str,
        parameters: impl Parameters + Copy,
        read: impl Fn(&Row) -> sql::Result<T>,
    ) -> Result<T> {
        let mut kept = self.session.lock();
        let attempt = |session: Option<Session>| {
            let open = || Session::open(&self.address, Address::CONNECT_TIMEOUT, STATEMENT_TIME);
            let session = session.map_or_else(open, Ok)?;
            let answer = Sql::Postgres(&session).first(sql, parameters, &read)?;
            Ok((answer.ok_or(Error::NoRow)?, session))
        };
        let outcome = match kept.take().map(|session| attempt(Some(session))) {
            // An idle connection may have broken long ago. Every call is safe to repeat.
            None | Some(Err(Error::Disconnected(_))) => attempt(None),
            Some(outcome) => outcome,
        };
        let (answer, session) = outcome.with_context(|| self.address.refusal())?;
        *kept = Some(session);
        Ok(answer)
    }
}
