//! Events that clients report, for the operator to study.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::ids::{MatchId, UserId};
use super::input::{Caller, UserKey};
use super::records::Request;
use super::refusal::Refusal;
use super::timestamp::Timestamp;
use super::world::{DONE, Outcome, World};
use super::{Json, json_bytes};

const NAME_BYTES_MAX: usize = 256;
const DETAILS_BYTES_MAX: usize = 8192;

#[derive(Debug, Serialize, Deserialize)]
pub struct TelemetryEvent {
    pub name: String,
    pub details: Option<Json>,
    pub source: EventSource,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum EventSource {
    /// Needs no login. The id is the client's own.
    Anonymous(Uuid),
    Client,
    /// In the caller's match. Only its host may report about another user.
    Match {
        seconds: i64,
        about: Option<UserKey>,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct StoredEvent {
    pub name: String,
    pub details: Option<Json>,
    pub at: Timestamp,
    pub anonymous_id: Option<Uuid>,
    pub user: Option<UserId>,
    /// The match, and the seconds since its start.
    pub moment: Option<(MatchId, i64)>,
}

impl StoredEvent {
    /// Older ones are deleted.
    pub const KEPT_MAX: i64 = 250_000;
    pub const ANONYMOUS_KEPT_MAX: i64 = 25_000;
}

impl World {
    pub(super) fn record(
        &mut self,
        from: Caller,
        TelemetryEvent { name, details, source }: TelemetryEvent,
    ) -> Outcome {
        let mut event = StoredEvent {
            name,
            details,
            at: self.clock,
            anonymous_id: None,
            user: None,
            moment: None,
        };
        let user = self.presence.login_of(from).map(|(user, _)| user);
        match source {
            EventSource::Anonymous(id) => event.anonymous_id = Some(id),
            EventSource::Client => event.user = Some(user?),
            EventSource::Match { seconds, about } => {
                let user = self.presence.user(user?).view.clone();
                let match_id =
                    self.lobbies.ongoing_match(user.lobby).ok_or(Refusal::NoOngoingMatch)?;
                (event.user, event.moment) = (Some(user.person.id), Some((match_id, seconds)));
                if let Some(about) = about {
                    Refusal::NotHost.unless(user.is_host)?;
                    return self.find_user(from, about, move |world, _, other| {
                        world.save_event(from, StoredEvent { user: Some(other.id), ..event })
                    });
                }
            }
        }
        self.save_event(from, event)
    }

    fn save_event(&mut self, from: Caller, event: StoredEvent) -> Outcome {
        let fits =
            event.name.len() <= NAME_BYTES_MAX && json_bytes(&event.details) <= DETAILS_BYTES_MAX;
        Refusal::TooLarge.unless(fits)?;
        self.ask(from, Request::SaveEvent(event), |_, ()| DONE)
    }
}
