//! Copies an SQLite database into PostgreSQL.

use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, ensure};
use rusqlite::Connection;
use rusqlite::types::{Value as Stored, ValueRef};

use super::schema;
use crate::store::sql::postgres::Address;
use crate::store::sql::{Error, Result, Row, Sql, Value};
use crate::store::sqlite::{self, DATABASE_FILE};
use muster_model::Secret;

const STATEMENT_TIME: Duration = Duration::from_hours(1);
const ROWS_PER_INSERT: usize = 64;

struct Table {
    name: String,
    /// Each column's name, and a null of its type.
    columns: Vec<(String, Value<'static>)>,
    key: Vec<String>,
}

/// Copies and compares every row in one transaction. Returns each table's row count.
pub fn migrate(data_dir: &Path, url: &Secret) -> anyhow::Result<Vec<(String, u64)>> {
    let (address, original) = (Address::new(url)?, data_dir.join(DATABASE_FILE));
    original.metadata().with_context(|| format!("cannot find {}", original.display()))?;
    let _lock = sqlite::lock_directory(data_dir)?;
    // Work on a copy, since opening the original would replay its log and upgrade its format.
    let scratch = tempfile::tempdir()?;
    copy_database(data_dir, scratch.path())
        .with_context(|| format!("cannot copy {} (see TMPDIR)", original.display()))?;
    let source = sqlite::open_copy(scratch.path())
        .with_context(|| format!("cannot read a copy of {}", original.display()))?;

    let session = schema::connect(&address).with_context(|| address.refusal())?;
    session.begin(STATEMENT_TIME)?;
    // Reading SQLite may take long between two statements.
    session.script("SET LOCAL idle_in_transaction_session_timeout = '1h'")?;
    ensure!(schema::lock(&session)? == 0, "{address} is not empty: Muster has used it already");
    schema::upgrade(&session, 0).with_context(|| address.refusal())?;
    let (tables, target) = (tables(Sql::Sqlite(&source))?, Sql::Postgres(&session));
    target.run("DELETE FROM probes", ())?;
    let mut counts = Vec::new();
    for table in tables {
        let copied = table.copy(&source, target).and_then(|()| table.compare(&source, target));
        let count = copied.with_context(|| format!("nothing was moved: table {}", table.name))?;
        session.script(&format!("ANALYZE {}", table.name))?;
        counts.push((table.name, count));
    }
    session.script("COMMIT").context(
        "the commit was not confirmed; run this again, and if the database is not empty, the copy is whole",
    )?;
    Ok(counts)
}

fn copy_database(from: &Path, to: &Path) -> std::io::Result<()> {
    let copy = |name: &str| std::fs::copy(from.join(name), to.join(name));
    copy(DATABASE_FILE)?;
    match copy(&format!("{DATABASE_FILE}-wal")) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        _ => Ok(()),
    }
}

/// The tables in order of creation, so that each comes after the tables that it refers to.
fn tables(source: Sql) -> Result<Vec<Table>> {
    let read_column = |row: &Row| {
        let null = match &*row.get::<String>(1)? {
            "INTEGER" => Value::Integer(None),
            "REAL" => Value::Real(None),
            "TEXT" => Value::Text(None),
            _ => Value::Blob(None),
        };
        Ok((row.get(0)?, null))
    };
    let names = "SELECT name FROM sqlite_schema
                 WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY rowid";
    source.all(names, (), |row| {
        let name: String = row.get(0)?;
        let columns = "SELECT name, type FROM pragma_table_info(?) ORDER BY cid";
        let key = "SELECT name FROM pragma_table_info(?) WHERE pk > 0 ORDER BY pk";
        Ok(Table {
            columns: source.all(columns, [&name], read_column)?,
            key: source.all(key, [&name], |row| row.get(0))?,
            name,
        })
    })
}

impl Table {
    fn column_list(&self) -> String {
        Vec::from_iter(self.columns.iter().map(|column| &*column.0)).join(", ")
    }

    fn select(&self) -> String {
        let order = if self.key.is_empty() { self.column_list() } else { self.key.join(", ") };
        format!("SELECT {} FROM {} ORDER BY {order}", self.column_list(), self.name)
    }

    fn copy(&self, source: &Connection, target: Sql) -> Result<()> {
        let (mut batch, width) = (Vec::new(), self.columns.len());
        Sql::Sqlite(source).stream(&self.select(), (), |row| {
            for column in 0..width {
                batch.push(row.get(column)?);
            }
            if batch.len() == width * ROWS_PER_INSERT {
                self.insert(&std::mem::take(&mut batch), target)?;
            }
            Ok(())
        })?;
        batch.chunks(width).try_for_each(|row| self.insert(row, target))?;
        self.continue_ids(Sql::Sqlite(source), target)
    }

    fn insert(&self, cells: &[Stored], target: Sql) -> Result<()> {
        let nulls = self.columns.iter().map(|column| column.1).cycle();
        let values = Vec::from_iter(cells.iter().zip(nulls).map(|(cell, null)| match cell {
            Stored::Null => null,
            Stored::Integer(number) => Value::Integer(Some(*number)),
            Stored::Real(number) => Value::Real(Some(*number)),
            Stored::Text(text) => Value::Text(Some(text)),
            Stored::Blob(bytes) => Value::Blob(Some(bytes)),
        }));
        let row = format!("({})", vec!["?"; self.columns.len()].join(", "));
        let rows = vec![row; cells.len() / self.columns.len()].join(", ");
        let sql = format!("INSERT INTO {} ({}) VALUES {rows}", self.name, self.column_list());
        target.run(&sql, &values[..])
    }

    /// Advances PostgreSQL's sequence past every id that SQLite would not reuse.
    fn continue_ids(&self, source: Sql, target: Sql) -> Result<()> {
        if self.key != ["id"] || !matches!(self.columns[0].1, Value::Integer(_)) {
            return Ok(());
        }
        let sql = format!(
            "SELECT coalesce((SELECT seq FROM sqlite_sequence WHERE name = ?), max(id), 0) FROM {}",
            self.name
        );
        let next = source.number(&sql, [&self.name])? + 1;
        target.run("SELECT setval(pg_get_serial_sequence(?, 'id'), ?, false)", (&self.name, next))
    }

    fn compare(&self, source: &Connection, target: Sql) -> Result<u64> {
        let mut statement = source.prepare(&self.select())?;
        let (mut originals, mut count) = (statement.query([])?, 0);
        let differs = |row: u64| Error::Invalid(format!("row {row} of the copy differs"));
        target.stream(&self.select(), (), |copy| {
            count += 1;
            let original = originals.next()?.ok_or_else(|| differs(count))?;
            for column in 0..self.columns.len() {
                let expected: ValueRef = original.get_ref(column)?;
                if !copy.read(column, |found| found == expected)? {
                    return Err(differs(count));
                }
            }
            Ok(())
        })?;
        originals.next()?.map_or(Ok(count), |_| Err(differs(count + 1)))
    }
}
