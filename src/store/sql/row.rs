//! Reads the columns of a row from either database.

use rusqlite::types::{FromSql, ValueRef};

use super::postgres::Cell;
use super::{Error, Result};

pub enum Row<'a> {
    Sqlite(&'a rusqlite::Row<'a>),
    Postgres(&'a tokio_postgres::Row),
}

impl Row<'_> {
    pub fn get<T: FromSql>(&self, column: usize) -> Result<T> {
        self.read(column, |value| T::column_result(value))?.map_err(|error| bad(column, &error))
    }

    pub fn read<T>(&self, column: usize, read: impl FnOnce(ValueRef) -> T) -> Result<T> {
        match self {
            Self::Sqlite(row) => Ok(read(row.get_ref(column)?)),
            Self::Postgres(row) => {
                let cell: Cell = row.try_get(column).map_err(|error| bad(column, &error))?;
                Ok(read(cell.value()))
            }
        }
    }

    pub fn column_names(&self) -> Vec<&str> {
        match self {
            Self::Sqlite(row) => row.as_ref().column_names().collect(),
            Self::Postgres(row) => row.columns().iter().map(|column| column.name()).collect(),
        }
    }
}

/// Parses a text column, such as JSON or a match's outcome.
pub fn parse_column<T, E: std::error::Error>(
    row: &Row,
    column: usize,
    parse: impl FnOnce(&str) -> std::result::Result<T, E>,
) -> Result<T> {
    row.read(column, |value| {
        let text = value.as_str().map_err(|error| bad(column, &error))?;
        parse(text).map_err(|error| bad(column, &error))
    })?
}

fn bad(column: usize, error: &dyn std::error::Error) -> Error {
    Error::Invalid(format!("column {column} is malformed: {error}"))
}
