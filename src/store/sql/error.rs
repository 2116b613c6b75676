//! Classifies database errors by how the store must react to them.

use std::error::Error as _;

use tokio_postgres::error::Severity;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a row that must exist is missing")]
    NoRow,
    /// The request is at fault, and would fail again.
    #[error("{0}")]
    Invalid(String),
    /// The database is at fault, as when its disk is full. It may still serve other requests.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Disconnected(String),
    #[error("PostgreSQL did not answer in time")]
    TimedOut,
    #[error("another server has taken over the database")]
    Fenced,
}

impl Error {
    pub fn is_bad_request(&self) -> bool {
        matches!(self, Self::NoRow | Self::Invalid(_))
    }

    /// Whether the error has made the connection unusable.
    pub fn is_connection_lost(&self) -> bool {
        matches!(self, Self::Disconnected(_) | Self::TimedOut | Self::Fenced)
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            None | Some(rusqlite::ErrorCode::ConstraintViolation) => {
                Self::Invalid(error.to_string())
            }
            Some(_) => Self::Refused(error.to_string()),
        }
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(report) = error.as_db_error() else {
            let cause = error.source().map(|cause| format!(": {cause}"));
            return Self::Disconnected(format!("{error}{}", cause.unwrap_or_default()));
        };
        // The error's details are left out, since they may quote a row.
        let (code, message) = (report.code().code(), report.message().to_owned());
        match code {
            _ if report.parsed_severity() != Some(Severity::Error) => Self::Disconnected(message),
            "57014" => Self::TimedOut,
            // The server is now a standby, or `pass_fence` refused. Reconnecting shows which.
            "25006" | "MU001" => Self::Disconnected(message),
            // Bad data, a broken constraint, and a value that is too large.
            _ if matches!(code.get(..2), Some("22" | "23" | "54")) => Self::Invalid(message),
            _ => Self::Refused(message),
        }
    }
}
