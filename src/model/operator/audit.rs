//! The record of who changed what.

use serde::{Deserialize, Serialize};

use crate::ids::{Person, UserId};
use crate::timestamp::Timestamp;

/// People are held by id, so that erasing an account also takes its name out of the log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Deed {
    pub at: Timestamp,
    /// With none, the operator.
    pub by: Option<UserId>,
    pub action: String,
    pub subject: Option<UserId>,
    pub details: String,
    pub reason: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct AuditEntry {
    pub id: i64,
    pub deed: Deed,
    pub by: Option<Person>,
    pub subject: Option<Person>,
}

impl AuditEntry {
    pub const PER_PAGE: u32 = 100;
}
