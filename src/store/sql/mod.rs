//! Runs queries on either database. Each query is written once, in SQL that both accept, with
//! SQLite's `?` and `?1` for parameters, and 0 and 1 for booleans in columns.

mod error;
mod parameters;
pub mod postgres;
mod row;

use rusqlite::{Connection, params_from_iter};

pub use self::error::{Error, Result};
pub use self::parameters::{Parameters, Value};
use self::postgres::Session;
pub use self::row::{Row, parse_column};

/// A connection to either database, with cached statements. Sibling modules add the queries.
#[derive(Clone, Copy)]
pub enum Sql<'a> {
    Sqlite(&'a Connection),
    Postgres(&'a Session),
}

impl Sql<'_> {
    /// Runs a statement, and returns how many rows it changed.
    pub fn change(self, sql: &str, parameters: impl Parameters) -> Result<usize> {
        parameters.with_values(|values| match self {
            Self::Sqlite(database) => {
                Ok(database.prepare_cached(sql)?.execute(params_from_iter(values))?)
            }
            Self::Postgres(session) => session.query(sql, values, &mut |_| Ok(())),
        })
    }

    /// Runs a statement without waiting for PostgreSQL, so a failure may show only at a later one.
    pub fn run(self, sql: &str, parameters: impl Parameters) -> Result<()> {
        match self {
            Self::Sqlite(_) => self.change(sql, parameters).map(drop),
            Self::Postgres(session) => parameters.with_values(|values| session.send(sql, values)),
        }
    }

    /// Returns the `id` that the new row was given.
    pub fn insert(self, sql: &str, parameters: impl Parameters) -> Result<i64> {
        match self {
            Self::Sqlite(database) => {
                self.run(sql, parameters).map(|()| database.last_insert_rowid())
            }
            Self::Postgres(_) => self.number(&format!("{sql} RETURNING id"), parameters),
        }
    }

    /// Reads the row of a query that returns at most one.
    pub fn first<T>(
        self,
        sql: &str,
        parameters: impl Parameters,
        read: impl FnOnce(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        let (mut read, mut first) = (Some(read), None);
        self.visit(sql, parameters, |row| {
            first = read.take().map(|read| read(row)).transpose()?;
            Ok(false)
        })?;
        Ok(first)
    }

    /// Runs `first` for each set of parameters, pipelined on PostgreSQL.
    pub fn first_of_each<T>(
        self,
        sql: &str,
        each: impl IntoIterator<Item: Parameters>,
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<Vec<Option<T>>> {
        let Self::Postgres(session) = self else {
            return each.into_iter().map(|one| self.first(sql, one, &read)).collect();
        };
        let read = |row: Option<_>| row.map(|row| read(&Row::Postgres(&row))).transpose();
        session.first_of_each(sql, each)?.into_iter().map(read).collect()
    }

    pub fn all<T>(
        self,
        sql: &str,
        parameters: impl Parameters,
        mut read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.visit(sql, parameters, |row| {
            all.push(read(row)?);
            Ok(true)
        })?;
        Ok(all)
    }

    pub fn number(self, sql: &str, parameters: impl Parameters) -> Result<i64> {
        self.first(sql, parameters, |row| row.get(0))?.ok_or(Error::NoRow)
    }

    /// Reads rows with only one in memory at a time. `take` must not query this database.
    pub fn stream(
        self,
        sql: &str,
        parameters: impl Parameters,
        mut take: impl FnMut(&Row) -> Result<()>,
    ) -> Result<()> {
        let Self::Postgres(session) = self else {
            return self.visit(sql, parameters, |row| take(row).map(|()| true));
        };
        let mut take = |row| take(&Row::Postgres(&row));
        parameters.with_values(|values| session.query(sql, values, &mut take)).map(drop)
    }

    /// Passes rows to `take` while it returns true. `take` may run queries of its own.
    fn visit(
        self,
        sql: &str,
        parameters: impl Parameters,
        mut take: impl FnMut(&Row) -> Result<bool>,
    ) -> Result<()> {
        parameters.with_values(|values| self.visit_values(sql, values, &mut take))
    }

    /// Not generic, so that it is compiled once.
    fn visit_values(
        self,
        sql: &str,
        values: &[Value],
        take: &mut dyn FnMut(&Row) -> Result<bool>,
    ) -> Result<()> {
        match self {
            Self::Sqlite(database) => {
                let mut statement = database.prepare_cached(sql)?;
                let mut rows = statement.query(params_from_iter(values))?;
                while let Some(row) = rows.next()?
                    && take(&Row::Sqlite(row))?
                {}
            }
            Self::Postgres(session) => {
                let mut rows = Vec::new();
                session.query(sql, values, &mut |row| {
                    rows.push(row);
                    Ok(())
                })?;
                for row in &rows {
                    if !take(&Row::Postgres(row))? {
                        break;
                    }
                }
            }
        }
        Ok(())
    }
}
