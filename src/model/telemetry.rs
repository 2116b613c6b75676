//! Events that clients report, for the operator to study.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::ids::{MatchId, UserId, UserKey};
use crate::json::{JsonObject, json_bytes};
use crate::refusal::Refusal;
use crate::timestamp::Timestamp;

const NAME_BYTES_MAX: usize = 256;

const DETAILS_BYTES_MAX: usize = 8192;

#[derive(Debug, Serialize, Deserialize)]
pub struct TelemetryEvent {
    pub name: String,
    pub details: Option<JsonObject>,
    pub source: EventSource,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum EventSource {
    /// Needs no login. The client chooses the id.
    Anonymous(Uuid),
    Client,
    /// An event in the caller's match. Only the host may report about another user.
    Match {
        seconds: i64,
        about: Option<UserKey>,
    },
}

pub type EventBatch = Vec<BatchedEvent>;

#[derive(Debug, Serialize, Deserialize)]
pub struct BatchedEvent {
    pub name: String,
    pub details: Option<JsonObject>,
    /// Kept only if the batch is anonymous.
    pub anonymous_id: Uuid,
    /// Only a service, or the match's host, may name another user.
    pub about: Option<UserKey>,
    pub moment: Option<(MatchId, i64)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredEvent {
    pub name: String,
    pub details: Option<JsonObject>,
    pub at: Timestamp,
    pub anonymous_id: Option<Uuid>,
    pub user: Option<UserId>,
    /// The match, and the seconds since its start.
    pub moment: Option<(MatchId, i64)>,
}

impl BatchedEvent {
    pub const PER_BATCH_MAX: usize = 100;
}

impl StoredEvent {
    /// Older events are deleted.
    pub const KEPT_MAX: i64 = 250_000;
    pub const ANONYMOUS_KEPT_MAX: i64 = 25_000;

    pub fn check(&self) -> Result<(), Refusal> {
        Refusal::TooLarge.unless(
            self.name.len() <= NAME_BYTES_MAX && json_bytes(&self.details) <= DETAILS_BYTES_MAX,
        )
    }
}
