//! The record of who changed what.

use serde::{Deserialize, Serialize};

use super::staff::Mandate;
use crate::domain::ids::{ConnectionId, Person, UserId};
use crate::domain::input::Caller;
use crate::domain::records::Request;
use crate::domain::timestamp::Timestamp;
use crate::domain::world::World;

const TEXT_BYTES_MAX: usize = 1024;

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

impl World {
    /// It is logged if the caller's command succeeds.
    pub(in crate::domain) fn audit(
        &mut self,
        from: Caller,
        by: &Mandate,
        action: &str,
        subject: Option<UserId>,
        details: String,
    ) {
        let [details, reason] = [&details, &by.reason]
            .map(|text| text[..text.floor_char_boundary(TEXT_BYTES_MAX)].to_owned());
        let (at, by, action) = (self.clock, by.user(), action.to_owned());
        self.deeds.insert(from.connection, Deed { at, by, action, subject, details, reason });
    }

    pub(in crate::domain) fn settle_deed(&mut self, caller: ConnectionId, has_succeeded: bool) {
        if let Some(deed) = self.deeds.remove(&caller).filter(|_| has_succeeded) {
            self.save(Request::Audit(deed));
        }
    }
}
