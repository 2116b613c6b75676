//! From a request of the HTTP API to a command for the domain.

use serde_json::Value;
use uuid::Uuid;

use crate::domain::{
    BatchedEvent, Command, EventBatch, Json, MatchId, MatchOutcome, Password, Secret,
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
    pub fn translate(self, token: Secret, mut fields: Json, body: Value) -> Option<Command> {
        let events = match body {
            Value::Array(events) => events,
            object => {
                fields.extend(object.as_object()?.clone());
                vec![object]
            }
        };
        let text = |key| Some(fields.get(key)?.as_str()?.to_owned());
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
                let has_flags = ["public?", "rated?"].iter().all(|&key| fields.contains_key(key));
                has_flags.then_some(ServiceCommand::CreateMatch(fields))?
            }
            Self::UpdateMatch => ServiceCommand::UpdateMatch {
                id: MatchId(id("id")?),
                outcome: outcome(&fields),
                details: fields,
            },
            Self::ClientEvents => ServiceCommand::Record(batch(&events, None)?),
            Self::MatchEvents => {
                ServiceCommand::Record(batch(&events, Some(MatchId(id("match_id")?)))?)
            }
        };
        Some(Command::Service(token, service))
    }
}

fn outcome(fields: &Json) -> Option<MatchOutcome> {
    if fields.get("ended_normally?") == Some(&Value::Bool(false)) {
        return Some(MatchOutcome::NoContest);
    }
    Some(MatchOutcome::Ranking(vec![fields.get("winning_team")?.as_i64()?.try_into().ok()?]))
}

fn batch(events: &[Value], match_id: Option<MatchId>) -> Option<EventBatch> {
    let id = |value: &Value| value.as_str().map(|text| text.parse::<Uuid>().unwrap_or_default());
    let event = |event: &Value| {
        Some(BatchedEvent {
            name: event["name"].as_str()?.to_owned(),
            details: event["details"].as_object().cloned(),
            anonymous_id: id(&event["hash"]).unwrap_or_default(),
            about: id(&event["user_id"]).map(UserKey::Uuid),
            moment: if let Some(id) = match_id {
                Some((id, event["seconds"].as_i64()?))
            } else {
                None
            },
        })
    };
    events
        .iter()
        .filter(|event| event.as_object().is_none_or(|fields| !fields.is_empty()))
        .map(event)
        .collect()
}
