//! Creates or upgrades the tables, or refuses the database without changing it.

use std::time::Duration;

use anyhow::{Context, ensure};

use crate::store::sql::postgres::Address;
use crate::store::sql::postgres::Session;
use crate::store::sql::{Result, Sql};

/// The format's version is the number of migrations that have run. Never edit a released one.
const MIGRATIONS: &[&str] = &[
    include_str!("../migrations/postgres/001.sql"),
    include_str!("../migrations/postgres/002.sql"),
    include_str!("../migrations/postgres/003.sql"),
    include_str!("../migrations/postgres/004.sql"),
    include_str!("../migrations/postgres/005.sql"),
    include_str!("../migrations/postgres/006.sql"),
    include_str!("../migrations/postgres/007.sql"),
    include_str!("../migrations/postgres/008.sql"),
];
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// An upgrade may have to build an index.
const UPGRADE_TIME: Duration = Duration::from_mins(10);

pub fn connect(address: &Address) -> anyhow::Result<Session> {
    let session = Session::open(address, CONNECT_TIMEOUT, CONNECT_TIMEOUT)?;
    let is_utf8 = "SELECT current_setting('server_encoding') = 'UTF8'";
    ensure!(Sql::Postgres(&session).number(is_utf8, ())? == 1, "its encoding must be UTF8");
    Ok(session)
}

/// Brings the tables up to date. Any number of servers may call this at once.
pub fn prepare(address: &Address) -> anyhow::Result<()> {
    let prepare = || {
        let session = connect(address)?;
        if version(&session)? != MIGRATIONS.len() {
            session.begin(UPGRADE_TIME)?;
            upgrade(&session, lock(&session)?)?;
            session.script("COMMIT")?;
        }
        anyhow::Ok(())
    };
    prepare().with_context(|| address.refusal())
}

/// Changes nothing. Fails if this build cannot use the database at all.
pub fn is_current(address: &Address) -> anyhow::Result<bool> {
    let check = || anyhow::Ok(migrations_after(version(&connect(address)?)?)?.is_empty());
    check().with_context(|| address.refusal())
}

/// Runs the migrations and then `work`, and undoes it all.
pub fn rehearse<T>(address: &Address, work: impl FnOnce(Sql) -> Result<T>) -> anyhow::Result<T> {
    let session = connect(address)?;
    session.begin(UPGRADE_TIME)?;
    upgrade(&session, lock(&session)?)?;
    let outcome = work(Sql::Postgres(&session))?;
    session.script("ROLLBACK")?;
    Ok(outcome)
}

/// Blocks other upgrades until the transaction ends. Returns the version, or 0 if there is none.
pub fn lock(session: &Session) -> Result<usize> {
    session.script("SELECT pg_advisory_xact_lock(hashtext('muster'), hashtext(current_schema))")?;
    version(session)
}

pub fn upgrade(session: &Session, version: usize) -> anyhow::Result<()> {
    let known = MIGRATIONS.len();
    for migration in migrations_after(version)? {
        session.script(migration).context("cannot create Muster's tables")?;
    }
    Ok(session.script(&format!("UPDATE muster_format SET version = {known}"))?)
}

fn migrations_after(version: usize) -> anyhow::Result<&'static [&'static str]> {
    let known = MIGRATIONS.len();
    MIGRATIONS.get(version..).with_context(|| {
        format!("it has format {version}, from a newer version; this one reads up to {known}")
    })
}

fn version(session: &Session) -> Result<usize> {
    let sql = Sql::Postgres(session);
    let count = "SELECT count(*) FROM pg_tables
                 WHERE schemaname = current_schema AND tablename = 'muster_format'";
    match sql.number(count, ())? {
        0 => Ok(0),
        _ => Ok(sql.number("SELECT version FROM muster_format", ())? as usize),
    }
}
