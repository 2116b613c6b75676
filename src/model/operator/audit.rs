//! The record of who changed what.

use serde::{Deserialize, Serialize};

use super::staff::Mandate;
use crate::ids::{ConnectionId, Person, UserId};
use crate::input::Caller;
use crate::records::{Request, Response};
use crate::timestamp::Timestamp;
use crate::world::{Outcome, World};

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

impl Request {
    pub fn without_audit(&self) -> &Self {
        if let Self::Audited(_, request) = self { request } else { self }
    }

    /// Whether it is the write by which an order of staff takes effect.
    fn carries_out_order(&self) -> bool {
        matches!(
            self,
            Self::Moderate { .. }
                | Self::Revoke { .. }
                | Self::ResetDevice { .. }
                | Self::Erase { .. }
                | Self::Rule { .. }
                | Self::VoidMatchesOf { .. }
                | Self::CloseComplaint { .. }
                | Self::BeginSeason { .. }
                | Self::ImportAccounts { .. }
                | Self::ImportRatings { .. }
                | Self::Catalogue { .. }
        )
    }
}

impl Response {
    /// For the answer to a request that carries out an order: whether it has changed nothing.
    pub fn is_refusal(&self) -> bool {
        matches!(
            self,
            Self::Account(None)
                | Self::Flag(false)
                | Self::Hearing((Err(_), _))
                | Self::Imported(Err(_))
        )
    }
}

impl World {
    /// It is logged if the caller's command succeeds, in one transaction with the command's write.
    pub(crate) fn audit(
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

    pub(crate) fn attach_deed(&mut self, caller: ConnectionId, request: Request) -> Request {
        match request.carries_out_order().then(|| self.deeds.remove(&caller)).flatten() {
            Some(deed) => Request::Audited(deed, Box::new(request)),
            None => request,
        }
    }

    /// For a sanction that stores nothing else. It takes effect only once its entry is stored.
    pub(super) fn once_audited(
        &mut self,
        from: Caller,
        then: impl FnOnce(&mut World) -> Outcome + 'static,
    ) -> Outcome {
        match self.deeds.remove(&from.connection) {
            Some(deed) => self.ask(from, Request::Audit(deed), |world, ()| then(world)),
            None => then(self),
        }
    }

    /// Logs a command that had no write to go with, such as a reload, which must work on a full disk.
    pub(crate) fn settle_deed(&mut self, caller: ConnectionId, has_succeeded: bool) {
        if let Some(deed) = self.deeds.remove(&caller).filter(|_| has_succeeded) {
            self.save(Request::Audit(deed));
        }
    }
}
