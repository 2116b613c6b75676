//! The audit log's entries.

use serde::{Deserialize, Serialize};

use crate::ids::{Person, UserId};
use crate::timestamp::Timestamp;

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

impl AuditEntry {
    pub const PER_PAGE: u32 = 100;
}
