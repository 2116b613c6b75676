//! Turns a request to the HTTP API into a command for the world.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use uuid::Uuid;

use muster_model::{
    BatchedEvent, Command, EventBatch, Game, JsonObject, MatchId, MatchOutcome, Password, Secret,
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

pub enum Body<'a> {
    Object(JsonObject),
    List(Vec<&'a RawValue>),
}

/// A JSON object's entries, indexed once for repeated look-ups.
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

    /// `None` if a required field is missing or wrong.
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
                let renewal = Secret::new(text("renewal")?);
                return Some(Command::RenewToken { code: token, renewal });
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
                has_flags.then_some(ServiceCommand::CreateMatch(Game::Angen, all.clone()))?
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

/// A field of the wrong type counts as missing.
#[derive(Deserialize)]
struct GivenEvent<'a> {
    name: String,
    #[serde(borrow)]
    details: Option<&'a RawValue>,
    hash: Option<&'a RawValue>,
    user_id: Option<&'a RawValue>,
    seconds: Option<&'a RawValue>,
}

fn batch(events: &[&str], match_id: Option<MatchId>) -> Option<EventBatch> {
    fn read<T: DeserializeOwned>(field: Option<&RawValue>) -> Option<T> {
        serde_json::from_str(field?.get()).ok()
    }
    let event = |text: &&str| {
        let event: GivenEvent = serde_json::from_str(text).ok()?;
        let id = |field| read::<String>(field).map(|text| text.parse().unwrap_or_default());
        Some(BatchedEvent {
            name: event.name,
            details: read(event.details),
            anonymous_id: id(event.hash).unwrap_or_default(),
            about: id(event.user_id).map(UserKey::Uuid),
            moment: if let Some(id) = match_id { Some((id, read(event.seconds)?)) } else { None },
        })
    };
    let is_empty = |text: &str| text.strip_prefix('{').is_some_and(|rest| rest.trim_start() == "}");
    // One event beyond the limit is enough for the world to refuse the batch.
    let given = events.iter().filter(|text| !is_empty(text));
    given.take(BatchedEvent::PER_BATCH_MAX + 1).map(event).collect()
}
