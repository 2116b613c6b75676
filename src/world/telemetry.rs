//! Events that clients report, for the operator to study.

use std::time::{Duration, Instant};

use muster_model::{
    Age, BatchedEvent, Caller, EventBatch, EventSource, Refusal, Reply, ServiceCaller, StoredEvent,
    TelemetryEvent, query,
};
use muster_wire::rate_limit::RateLimit;
use serde::{Deserialize, Serialize};
use serde_with::As;

use crate::context::{DONE, Outcome, reply};
use crate::{lobbies, presence, store};

/// For all accounts together, and again for all anonymous senders. Many addresses could otherwise
/// keep the disk from the results.
const KIBIBYTES: RateLimit = RateLimit::new(10_000, Duration::from_secs(10));

pub trait Scope: lobbies::Scope {
    fn telemetry_mut(&mut self) -> &mut Telemetry;
}

/// When the events so far are paid for: those of accounts, and anonymous ones.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Telemetry(#[serde(with = "As::<[Option<Age>; 2]>")] [Option<Instant>; 2]);

pub fn record(cx: &mut impl Scope, from: Caller, event: TelemetryEvent) -> Outcome {
    let (TelemetryEvent { name, details, source }, at) = (event, cx.clock());
    let mut event = StoredEvent { name, details, at, anonymous_id: None, user: None, moment: None };
    let user = cx.presence().user_behind(from);
    match source {
        EventSource::Anonymous(id) => event.anonymous_id = Some(id),
        EventSource::Client => event.user = Some(user?),
        EventSource::Match { seconds, about } => {
            let user = cx.presence().view(user?);
            let ongoing = user.lobby.and_then(|id| cx.lobbies().ongoing_match(id));
            event.moment = Some((ongoing.ok_or(Refusal::NoOngoingMatch)?.id, seconds));
            event.user = Some(user.person.id);
            if let Some(about) = about {
                Refusal::NotHost.unless(user.is_host)?;
                return presence::find_user(cx, from, about, move |cx, _, other| {
                    save(cx, from, StoredEvent { user: Some(other.id), ..event })
                });
            }
        }
    }
    save(cx, from, event)
}

pub fn record_batch(
    cx: &mut impl Scope,
    from: Caller,
    agent: Option<ServiceCaller>,
    batch: EventBatch,
) -> Outcome {
    Refusal::TooMany.unless(batch.len() <= BatchedEvent::PER_BATCH_MAX)?;
    let (at, count) = (cx.clock(), batch.len() as u32);
    let stored = |BatchedEvent { name, details, anonymous_id, about, moment }| {
        let anonymous_id = Some(anonymous_id);
        (StoredEvent { name, details, at, anonymous_id, user: None, moment }, agent.and(about))
    };
    let events = Vec::from_iter(batch.into_iter().map(stored));
    admit(cx, events.iter().map(|(event, _)| event), agent.is_none())?;
    store::ask(cx, from, query::SaveEvents { agent, events }, move |_, saved| {
        saved.and(reply(Reply::Count(count)))
    })
}

fn save(cx: &mut impl Scope, from: Caller, event: StoredEvent) -> Outcome {
    admit(cx, [&event], event.user.is_none())?;
    store::ask(cx, from, query::SaveEvent(event), |_, ()| DONE)
}

fn admit<'a>(
    cx: &mut impl Scope,
    events: impl IntoIterator<Item = &'a StoredEvent>,
    is_anonymous: bool,
) -> Result<(), Refusal> {
    let (now, mut kibibytes) = (cx.now(), 0);
    for event in events {
        event.check()?;
        kibibytes += 1 + event.details.as_ref().map_or(0, |own| own.text().len() as u32 / 1024);
    }
    let paid_until = cx.telemetry_mut().0[usize::from(is_anonymous)].get_or_insert(now);
    Refusal::Busy.unless(KIBIBYTES.try_take(kibibytes, paid_until, now))
}
