//! The audit log's entries.

use serde::{Deserialize, Serialize};

use crate::ids::{Person, UserId};
use crate::timestamp::Timestamp;

/// The target of the lines in the server's log that tell of logins, refusals and disputes.
pub const ACCESS_LOG: &str = "muster::access";

const TEXT_BYTES_MAX: usize = 1024;

/// An audited action. It names users by id, so erasing an account takes its name out of the log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AuditAction {
    pub at: Timestamp,
    /// `None` is the operator.
    pub by: Option<UserId>,
    pub action: String,
    pub subject: Option<UserId>,
    pub details: String,
    pub reason: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct AuditEntry {
    pub id: i64,
    pub record: AuditAction,
    pub by: Option<Person>,
    pub subject: Option<Person>,
}

/// Selects the entries that meet every condition that is set, newest first.
#[derive(Debug, Serialize, Deserialize)]
pub struct AuditQuery {
    pub before: Option<i64>,
    /// This and `subject` are names of accounts.
    pub by: Option<String>,
    pub subject: Option<String>,
    pub action: Option<String>,
}

impl AuditAction {
    /// Cuts details or a reason to the length that the log keeps.
    pub fn shorten(text: &str) -> String {
        text[..text.floor_char_boundary(TEXT_BYTES_MAX)].to_owned()
    }
}

impl AuditEntry {
    pub const PER_PAGE: u32 = 100;
}
