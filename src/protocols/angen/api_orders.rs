//! From a request of the HTTP API to a command for the domain.

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use uuid::Uuid;

use crate::domain::{
    BatchedEvent, Command, EventBatch, JsonObject, MatchId, MatchOutcome, Password, Secret,
    ServiceCommand, UserKey,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endpoint {
    RequestToken,
    RenewToken,
    Ping,
    CreateUser,
    CreateMatch,
    UpdateMatch,
    AnonymousEvents,
    ClientEvents,
    MatchEvents,
    Start,
}

pub enum Body {
    Object(JsonObject),
    List(Vec<Box<RawValue>>),
}

/// An object's entries, looked up without reading it again.
struct Fields<'a>(std::collections::BTreeMap<String, &'a RawValue>);

impl Fields<'_> {
    fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.0.get(key)?.get()).ok()
    }
}

impl Endpoint {
    pub fn find(path: &str) -> Option<Self> {
        Some(match path.strip_prefix("/api/")? {
            "request_token" => Self::RequestToken,
            "renew_token" => Self::RenewToken,
            "ping" => Self::Ping,
            "account/create_user" => Self::CreateUser,
            "game/create_match" => Self::CreateMatch,
            "game/update_match" => Self::UpdateMatch,
            "events/simple_anon" | "events/complex_anon" => Self::AnonymousEvents,
            "events/simple_clientapp" | "events/complex_clientapp" => Self::ClientEvents,
            "events/simple_match" | "events/complex_match" => Self::MatchEvents,
            "enfys/start" => Self::Start,
            _ => return None,
        })
    }

    pub fn is_open(self) -> bool {
        matches!(self, Self::RequestToken | Self::AnonymousEvents | Self::Start)
    }

    /// `None` if something that it needs is missing or wrong.
    pub fn translate(self, token: Secret, pairs: JsonObject, body: Body) -> Option<Command> {
        let (all, events) = match &body {
            Body::List(events) => (pairs, Vec::from_iter(events.iter().map(|event| event.get()))),
            Body::Object(object) => (pairs.merged(object), vec![object.text()]),
        };
        let fields = Fields(all.entries());
        let text = |key| fields.get::<String>(key);
        let id = |key| text(key)?.parse::<Uuid>().ok();
        let service = match self {
            Self::RequestToken => {
                let by_id = text("id").map(|_| UserKey::Uuid(id("id").unwrap_or_default()));
                let user = by_id.or(text("email").map(UserKey::Email))?;
                let (password, agent) =
                    (Password::from_plain(&text("password")?), text("user_agent")?);
                return Some(Command::IssueToken { user, password, agent });
            }
            Self::RenewToken => {
                return Some(Command::RenewToken {
                    code: token,
                    renewal: Secret::new(text("renewal")?),
                });
            }
            Self::AnonymousEvents => {
                return Some(Command::RecordAnonymously(batch(&events, None)?));
            }
            Self::Start => return None,
            Self::Ping => ServiceCommand::CheckToken,
            Self::CreateUser => {
                let uuid = if text("id").is_some() { Some(id("id")?) } else { None };
                ServiceCommand::CreatePlaceholder { name: text("name")?, uuid }
            }
            Self::CreateMatch => {
                let has_flags = ["public?", "rated?"].iter().all(|&key| fields.0.contains_key(key));
                has_flags.then_some(ServiceCommand::CreateMatch(all.clone()))?
            }
            Self::UpdateMatch => ServiceCommand::UpdateMatch {
                id: MatchId(id("id")?),
                outcome: outcome(&fields),
                details: all.clone(),
            },
            Self::ClientEvents => ServiceCommand::Record(batch(&events, None)?),
            Self::MatchEvents => {
                ServiceCommand::Record(batch(&events, Some(MatchId(id("match_id")?)))?)
            }
        };
        Some(Command::Service(token, service))
    }
}

fn outcome(fields: &Fields) -> Option<MatchOutcome> {
    if fields.get("ended_normally?") == Some(false) {
        return Some(MatchOutcome::NoContest);
    }
    Some(MatchOutcome::Ranking(vec![fields.get("winning_team")?]))
}

fn batch(events: &[&str], match_id: Option<MatchId>) -> Option<EventBatch> {
    let objects = events.iter().map(|text| serde_json::from_str(text).ok().map(Fields));
    let event = |event: Option<Fields>| {
        let event = event?;
        let id = |key| event.get::<String>(key).map(|text| text.parse().unwrap_or_default());
        Some(BatchedEvent {
            name: event.get("name")?,
            details: event.get("details"),
            anonymous_id: id("hash").unwrap_or_default(),
            about: id("user_id").map(UserKey::Uuid),
            moment: if let Some(id) = match_id { Some((id, event.get("seconds")?)) } else { None },
        })
    };
    // One too many is enough for the batch to be refused.
    let given = objects.filter(|event| event.as_ref().is_none_or(|fields| !fields.0.is_empty()));
    given.take(BatchedEvent::PER_BATCH_MAX + 1).map(event).collect()
}
