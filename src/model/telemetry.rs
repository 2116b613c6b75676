//! Events that clients report, for the operator to study.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::allowance::Allowance;
use super::ids::{MatchId, UserId};
use super::input::{Caller, UserKey};
use super::output::Reply;
use super::records::Request;
use super::refusal::Refusal;
use super::services::Agent;
use super::timestamp::Timestamp;
use super::world::{DONE, Outcome, World};
use super::{JsonObject, json_bytes};

/// For all accounts together, and again for all anonymous senders.
const KIBIBYTES: Allowance = Allowance(10_000, Duration::from_secs(10));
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
    /// Needs no login. The id is the client's own.
    Anonymous(Uuid),
    Client,
    /// In the caller's match. Only its host may report about another user.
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
    /// Older ones are deleted.
    pub const KEPT_MAX: i64 = 250_000;
    pub const ANONYMOUS_KEPT_MAX: i64 = 25_000;

    fn check(&self) -> Result<(), Refusal> {
        Refusal::TooLarge.unless(
            self.name.len() <= NAME_BYTES_MAX && json_bytes(&self.details) <= DETAILS_BYTES_MAX,
        )
    }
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
        let user = self.presence.user_behind(from);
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

    pub(super) fn record_batch(
        &mut self,
        from: Caller,
        agent: Option<Agent>,
        batch: EventBatch,
    ) -> Outcome {
        Refusal::TooMany.unless(batch.len() <= BatchedEvent::PER_BATCH_MAX)?;
        let events = Vec::from_iter(batch.into_iter().map(
            |BatchedEvent { name, details, anonymous_id, about, moment }| {
                let event = StoredEvent {
                    name,
                    details,
                    at: self.clock,
                    anonymous_id: Some(anonymous_id),
                    user: None,
                    moment,
                };
                (event, about.filter(|_| agent.is_some()))
            },
        ));
        events.iter().try_for_each(|(event, _)| event.check())?;
        self.spend_on_events(events.iter().map(|(event, _)| event), agent.is_none())?;
        let count = events.len() as u32;
        self.ask(from, Request::SaveEvents(agent, events), move |_, saved: Result<(), Refusal>| {
            saved.map(|()| Reply::Count(count).into())
        })
    }

    fn save_event(&mut self, from: Caller, event: StoredEvent) -> Outcome {
        event.check()?;
        self.spend_on_events([&event].into_iter(), event.user.is_none())?;
        self.ask(from, Request::SaveEvent(event), |_, ()| DONE)
    }

    /// Many addresses together could otherwise keep the disk from the results.
    fn spend_on_events<'a>(
        &mut self,
        events: impl Iterator<Item = &'a StoredEvent>,
        is_anonymous: bool,
    ) -> Result<(), Refusal> {
        let paid_until = &mut self.events_paid_until[usize::from(is_anonymous)];
        let kibibytes = events.map(|event| {
            1 + event.details.as_ref().map_or(0, |own| own.text().len() as u32 / 1024)
        });
        KIBIBYTES.spend_many(kibibytes.sum(), paid_until, self.now).or(Err(Refusal::Busy))
    }
}
